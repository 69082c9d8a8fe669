"""What all processes together have used of a workspace's requests and stored bytes."""

from typing import Any

import sqlalchemy as sql

from missionlog.store.log.database import Database
from missionlog.store.log.streams import workspace_stream
from missionlog.store.log.walk import events
from missionlog.store.tables.schema import blobs, request_counts

CLOCK_SKEW_S = 5  # a process that is further behind than this has had its clock set back
_KINDS_WITH_CONTENT = ("mission", "session", "conversation", "upload", "schedule")
_LEFT_BY_ERASURES = ("EventErased", "MissionErased", "MessagesErased")


async def take_requests(database: Database, workspace: str, second: int, wanted: int, limit: int) -> int:
    """Gives how many of them the limit still allows in that second."""
    row = request_counts.c
    is_same = row.second.between(second, second + CLOCK_SKEW_S)
    changes = {
        "second": sql.case((is_same, row.second), else_=second),
        "taken": sql.case((is_same, row.taken + wanted), else_=wanted),
    }
    insert = database.insert(request_counts).values(workspace=workspace, second=second, taken=wanted)
    upsert = insert.on_conflict_do_update(index_elements=["workspace"], set_=changes).returning(row.taken)

    def take() -> int:
        # With no transaction, in which a process could freeze and keep the row from the others.
        with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            taken: int = connection.execute(upsert).scalar_one()
        return max(0, min(wanted, limit - (taken - wanted)))

    return await database.run(take)


async def stored_bytes(database: Database, workspace: str) -> int:
    """Its events, and the blobs of its files, uploads, transcripts and artifacts.

    What an erasure leaves is not counted, since the workspace could never free it.
    """

    def size(content: sql.ColumnElement[bytes], owner: sql.ColumnElement[str]) -> sql.Select[Any]:
        # "0" follows "/"
        ranges = [(owner > f"{kind}/{workspace}/") & (owner < f"{kind}/{workspace}0") for kind in _KINDS_WITH_CONTENT]
        chosen = sql.or_(owner == workspace_stream(workspace), *ranges)
        return sql.select(sql.func.sum(sql.func.length(content))).where(chosen)

    in_events = size(events.c.state, events.c.originator_id).where(events.c.topic.not_in(_LEFT_BY_ERASURES))
    query = sql.select(in_events.scalar_subquery(), size(blobs.c.content, blobs.c.owner).scalar_subquery())
    [sizes] = await database.query(query)
    return sum(int(each or 0) for each in sizes)
