"""The operator's inbox: stall warnings, and each time that a mission began to wait for a person."""

import sqlalchemy as sql

from missionlog.contracts.models import Notification, Page
from missionlog.domain.mission import feed
from missionlog.domain.mission.state.mission import Mission
from missionlog.projections.queries.paging import Order, in_order, next_cursor
from missionlog.projections.views import mission_list
from missionlog.projections.views.view import Row, ViewTable, metadata, microseconds
from missionlog.store.log.database import Database
from missionlog.store.log.streams import Stream
from missionlog.store.tables.schema import Id

table = sql.Table(
    "missionlog_view_inbox",
    metadata,
    sql.Column("stream", Id, primary_key=True),
    sql.Column("id", Id, primary_key=True),
    sql.Column("workspace", Id, nullable=False),
    sql.Column("kind", Id, nullable=False),
    sql.Column("at", sql.BigInteger, nullable=False),
    sql.Column("row", sql.Text, nullable=False),
    sql.Index("missionlog_view_inbox_by_time", "workspace", "at"),
)


def rows(stream: Stream, since: int) -> list[Row]:
    mission = stream.state
    if not isinstance(mission, Mission):
        return []
    found = []
    for version, alert in mission.lifecycle.alerts.items():
        if version > since and (notice := feed.notice(alert.event)):
            name = f"{mission.id}.{version:010d}"
            row = Notification(
                id=name, mission_id=mission.id, mission_title=mission.title, time=alert.at, **notice._asdict()
            )
            place = {"stream": stream.id, "id": name, "workspace": mission.workspace, "at": microseconds(alert.at)}
            found.append({**place, "kind": notice.kind, "row": row.model_dump_json()})
    return found


VIEW = ViewTable(table, rows)


async def page(
    database: Database,
    workspace: str,
    cursor: str | None,
    limit: int,
    order: Order = "newest",
    kind: feed.NoticeKind | None = None,
    only_active: bool = False,
) -> Page[Notification]:
    query = sql.select(table.c.row).where(table.c.workspace == workspace)
    if kind:
        query = query.where(table.c.kind == kind)
    if only_active:
        missions = mission_list.table.c
        active = sql.select(missions.stream).where((missions.workspace == workspace) & (missions.active == sql.true()))
        query = query.where(table.c.stream.in_(active))
    found = await database.query(in_order(query, table.c.at, table.c.id, cursor, limit, order))
    items = [Notification.model_validate_json(row.row) for row in found[:limit]]
    return Page(items=items, next_cursor=next_cursor(found, limit))
