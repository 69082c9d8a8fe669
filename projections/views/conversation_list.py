"""A workspace's conversations."""

import sqlalchemy as sql

from missionlog.contracts.models import ConversationView, Page
from missionlog.domain.conversation.conversation import Conversation
from missionlog.domain.shared.errors import NotFound
from missionlog.projections.queries.paging import in_order, next_cursor
from missionlog.projections.views.view import Row, ViewTable, metadata, microseconds
from missionlog.store.log.database import Database
from missionlog.store.log.streams import Stream, subject_of, workspace_of
from missionlog.store.tables.schema import Id

table = sql.Table(
    "missionlog_view_conversations",
    metadata,
    sql.Column("stream", Id, primary_key=True),
    sql.Column("workspace", Id, nullable=False),
    sql.Column("updated_at", sql.BigInteger, nullable=False),
    sql.Column("row", sql.Text, nullable=False),
    sql.Index("missionlog_view_conversations_by_time", "workspace", "updated_at", "stream"),
)


def show(stream: Stream) -> ConversationView:
    state, name = stream.state, subject_of(stream.id)
    if not isinstance(state, Conversation) or state.updated_at is None:
        raise NotFound(f"no conversation {name!r}")
    return ConversationView(
        name=name, title=state.title, agent=state.agent, mission_id=state.mission_id, updated_at=state.updated_at
    )


def rows(stream: Stream, since: int) -> list[Row]:
    if not isinstance(stream.state, Conversation):
        return []
    row = show(stream)
    place = {"stream": stream.id, "workspace": workspace_of(stream.id), "updated_at": microseconds(row.updated_at)}
    return [{**place, "row": row.model_dump_json()}]


VIEW = ViewTable(table, rows)


async def page(database: Database, workspace: str, cursor: str | None, limit: int) -> Page[ConversationView]:
    query = sql.select(table.c.row).where(table.c.workspace == workspace)
    found = await database.query(in_order(query, table.c.updated_at, table.c.stream, cursor, limit))
    items = [ConversationView.model_validate_json(row.row) for row in found[:limit]]
    return Page(items=items, next_cursor=next_cursor(found, limit))
