"""Which missions have which metadata. Each pair is stored as a hash, so a row has one size and holds no text."""

from collections.abc import Iterable
from hashlib import sha256

import orjson
import sqlalchemy as sql

from missionlog.domain.mission.metadata import Pair, pairs_of
from missionlog.domain.mission.state.mission import Mission
from missionlog.projections.views.view import Row, ViewTable, metadata
from missionlog.store.log.streams import Stream
from missionlog.store.tables.schema import Id

table = sql.Table(
    "missionlog_view_metadata",
    metadata,
    sql.Column("stream", Id, primary_key=True),
    sql.Column("pair", Id, primary_key=True),
    sql.Column("workspace", Id, nullable=False),
    sql.Index("missionlog_view_metadata_by_pair", "workspace", "pair", "stream"),
)


def rows(stream: Stream, since: int) -> list[Row]:
    mission = stream.state
    if since or not isinstance(mission, Mission):  # metadata is set at the start, and never changes
        return []
    pairs = pairs_of(mission.spec.metadata)
    return [{"stream": stream.id, "pair": _hash(pair), "workspace": mission.workspace} for pair in pairs]


VIEW = ViewTable(table, rows)


def has_all(stream: sql.Column[str], workspace: str, pairs: Iterable[Pair]) -> list[sql.ColumnElement[bool]]:
    of_workspace = sql.select(table.c.stream).where(table.c.workspace == workspace)
    return [stream.in_(of_workspace.where(table.c.pair == _hash(pair))) for pair in pairs]


def _hash(pair: Pair) -> str:
    return sha256(orjson.dumps(pair)).hexdigest()[:32]
