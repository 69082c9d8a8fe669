"""What all processes together have used of a workspace's requests and stored bytes."""

import sqlalchemy as sql

from missionlog.domain.shared.erasure import EventErased
from missionlog.store.log.database import Database
from missionlog.store.log.streams import workspace_stream
from missionlog.store.log.walk import events
from missionlog.store.tables.schema import blobs, request_counts

CLOCK_SKEW_S = 5  # a process that is further behind than this has had its clock set back
_KINDS_WITH_CONTENT = ("mission", "session", "conversation", "schedule", "upload")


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
    """Its events, and the blobs of its files, uploads, transcripts and artifacts. What an erasure leaves is free."""

    def size(content: sql.ColumnElement[bytes], owner: sql.ColumnElement[str]) -> sql.ScalarSelect[int]:
        # "0" follows "/"
        ranges = [(owner > f"{kind}/{workspace}/") & (owner < f"{kind}/{workspace}0") for kind in _KINDS_WITH_CONTENT]
        chosen = sql.or_(owner == workspace_stream(workspace), *ranges)
        return sql.select(sql.func.sum(sql.func.length(content))).where(chosen).scalar_subquery()

    of_events = size(events.c.state, events.c.originator_id).where(events.c.topic != EventErased.__name__)
    query = sql.select(of_events, size(blobs.c.content, blobs.c.owner))
    [sizes] = await database.query(query)
    return sum(int(each or 0) for each in sizes)
