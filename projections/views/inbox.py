"""The operator's inbox: stall warnings, and each time that a mission began to wait for a person."""

import sqlalchemy as sql

from missionlog.contracts.models import Notification, Page
from missionlog.domain.mission import feed
from missionlog.domain.mission.state.mission import Mission
from missionlog.projections.queries.paging import newest_first, next_cursor
from missionlog.projections.views.view import Row, View, metadata, microseconds
from missionlog.store.log.database import Database
from missionlog.store.log.streams import Stream
from missionlog.store.tables.schema import Id

table = sql.Table(
    "missionlog_view_inbox",
    metadata,
    sql.Column("stream", Id, primary_key=True),
    sql.Column("id", Id, primary_key=True),
    sql.Column("workspace", Id, nullable=False),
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
            found.append({**place, "row": row.model_dump_json()})
    return found


VIEW = View(table, rows)


async def page(database: Database, workspace: str, cursor: str | None, limit: int) -> Page[Notification]:
    query = sql.select(table.c.row).where(table.c.workspace == workspace)
    found = await database.query(newest_first(query, table.c.at, table.c.id, cursor, limit))
    items = [Notification.model_validate_json(row.row) for row in found[:limit]]
    return Page(items=items, next_cursor=next_cursor(found, limit))
