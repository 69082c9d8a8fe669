"""Keeps the views up with the log. Any process may do so, as rows and position move in one transaction."""

import asyncio
import logging
from collections.abc import Iterable, Mapping

import sqlalchemy as sql

from missionlog.projections.views import (
    approvals,
    conversation_list,
    daily_spend,
    due_jobs,
    inbox,
    metadata_index,
    mission_list,
)
from missionlog.projections.views.view import VIEWS_VERSION, Row, ViewTable, metadata
from missionlog.store.log.database import Database
from missionlog.store.log.follower import Follower
from missionlog.store.log.repository import Repository
from missionlog.store.log.streams import Stream, has_jobs
from missionlog.store.tables.schema import cursors

VIEWS = (
    mission_list.VIEW,
    due_jobs.VIEW,
    approvals.VIEW,
    inbox.VIEW,
    metadata_index.VIEW,
    daily_spend.VIEW,
    conversation_list.VIEW,
)
CURSOR = f"views-{VIEWS_VERSION}"
EVENTS_A_BATCH = 10_000
# A reader brings the views up to date itself, so between reads each changed row is written only this often.
PAUSE_S = 0.5

log = logging.getLogger(__name__)
_POSITION = sql.select(cursors.c.position).where(cursors.c.name == CURSOR)


def set_up(database: Database) -> None:
    """Create the views, dropping any that another version made."""
    with database.changing_schema() as connection:
        if connection.scalar(_POSITION) is None:
            connection.execute(sql.delete(cursors).where(cursors.c.name.startswith("views-")))
            metadata.drop_all(connection)
            metadata.create_all(connection)
            connection.execute(sql.insert(cursors).values(name=CURSOR, position=0))


class Projector:
    def __init__(self, database: Database, repository: Repository) -> None:
        self._database, self._repository = database, repository
        self._writing = asyncio.Lock()
        self.position = 0  # the stored one is never behind this

    async def run(self, follower: Follower) -> None:
        while True:
            await follower.beyond(await self.catch_up())
            await asyncio.sleep(PAUSE_S)

    async def stored_position(self) -> int:
        position: int = (await self._database.query(_POSITION))[0][0]
        return position

    async def catch_up(self) -> int:
        """When this returns, the views show everything that was committed before the call."""
        head = await self._database.head()
        while self.position < head:
            async with self._writing:
                if self.position < head:
                    await self._advance()
        return self.position

    async def _advance(self) -> None:
        start = self.position or await self.stored_position()
        changes = await self._database.changes(start, EVENTS_A_BATCH)
        versions = {stream: version for stream, version in changes.versions.items() if has_jobs(stream)}
        streams, faults = await self._repository.at_least(versions)
        for stream_id, fault in faults.items():
            log.error("the views of %s stay as they were until a rebuild: %s", stream_id, fault)

        def write(connection: sql.Connection) -> int:
            moved = sql.update(cursors).where((cursors.c.name == CURSOR) & (cursors.c.position == start))
            if not connection.execute(moved.values(position=changes.position)).rowcount:
                return connection.scalar(_POSITION) or 0  # another process was quicker
            erased = [stream.id for stream in streams.values() if stream.is_erased]
            for view in VIEWS:
                self._write(connection, view, _changed_rows(view, streams.values(), changes.before))
                if erased:
                    connection.execute(sql.delete(view.table).where(view.table.c.stream.in_(erased)))
            return changes.position

        self.position = await self._database.transaction(write)

    def _write(self, connection: sql.Connection, view: ViewTable, changed: dict[str, list[Row]]) -> None:
        if view.loses_rows and changed:
            connection.execute(sql.delete(view.table).where(self._database.is_among(view.table.c.stream, changed)))
        if rows := [row for of_stream in changed.values() for row in of_stream]:
            self._database.upsert_all(connection, view.table, rows)


def _changed_rows(view: ViewTable, streams: Iterable[Stream], before: Mapping[str, int]) -> dict[str, list[Row]]:
    changed = {}
    for stream in streams:
        try:
            changed[stream.id] = view.rows(stream, before[stream.id])
        except Exception:  # one mission must not hold up every workspace's lists
            log.exception("the rows of %s in %s stay as they were until a rebuild", stream.id, view.table.name)
    return changed
