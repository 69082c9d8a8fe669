"""What an erasure does to the tables, inside its one transaction. All of it blocks."""

from collections.abc import Collection, Sequence
from itertools import groupby
from operator import itemgetter

import sqlalchemy as sql

from missionlog.domain.shared.erasure import EventErased
from missionlog.store.log import snapshots
from missionlog.store.log.cloudevent import PUBLIC_KINDS
from missionlog.store.log.database import Database
from missionlog.store.log.recorder import EventRow
from missionlog.store.log.streams import kind_of
from missionlog.store.log.walk import events, position_in, under
from missionlog.store.tables import endpoints
from missionlog.store.tables.schema import blobs, parked, uploads

_REPLACE = (
    sql.update(events)
    .where(events.c.originator_id == sql.bindparam("stream"), events.c.originator_version == sql.bindparam("version"))
    .values(topic=sql.bindparam("name"), state=sql.bindparam("replacement"))
)


def replace_events(database: Database, connection: sql.Connection, rows: Sequence[EventRow]) -> None:
    """Also deletes what was made from those events: snapshots, deliveries, and the text of a fault."""
    if rows:
        keys = ("stream", "version", "name", "replacement")
        connection.execute(_REPLACE, [dict(zip(keys, row, strict=True)) for row in rows])
    streams = [{"name": stream} for stream, _ in groupby(rows, itemgetter(0))]
    for table in (snapshots.table, parked) if streams else ():
        connection.execute(sql.delete(table).where(table.c.stream == sql.bindparam("name")), streams)
    for stream in (each["name"] for each in streams if kind_of(each["name"]) in PUBLIC_KINDS):
        is_erased = (events.c.originator_id == stream) & (events.c.topic == EventErased.__name__)
        positions = sql.select(position_in(database)).select_from(events).where(is_erased)
        connection.execute(sql.delete(endpoints.deliveries).where(endpoints.deliveries.c.position.in_(positions)))


def delete_blobs(connection: sql.Connection, owner: str) -> None:
    """Those of the owner, and of all whose names go on from its name after a slash."""
    for table in (blobs, uploads):
        connection.execute(sql.delete(table).where((table.c.owner == owner) | under(table.c.owner, owner)))


def delete_uploads(connection: sql.Connection, workspace: str, file_ids: Collection[str]) -> None:
    for name in {f"{workspace}/{file_id}" for file_id in file_ids}:
        for owner in connection.scalars(sql.select(uploads.c.owner).where(uploads.c.name == name)).all():
            delete_blobs(connection, owner)


def delete_endpoints(connection: sql.Connection, workspace: str) -> None:
    for (endpoint_id,) in connection.execute(
        sql.select(endpoints.table.c.id).where(endpoints.table.c.workspace == workspace)
    ).all():
        endpoints.remove(connection, endpoint_id)
