"""A mission whose handling keeps failing is set aside, so that it holds up no other."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

import sqlalchemy as sql
from cachetools import TTLCache

from missionlog.commands.runtime.writer import Clock
from missionlog.store.log.database import Database
from missionlog.store.log.repository import UNKNOWN_VERSION
from missionlog.store.log.streams import workspace_of
from missionlog.store.tables.schema import parked

TRIES = 3
RETRY_S = 1.0

log = logging.getLogger(__name__)


class Parking:
    """Its table is not in the log, because the fault may be that the mission's events cannot be read."""

    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._clock = database, clock
        self.parked: set[str] = set()
        self._failures: TTLCache[str, int] = TTLCache(100_000, ttl=60)
        self._failed: dict[str, str] = {}
        self._to_retry: set[str] = set()  # kept here, as an outage starts `run` again

    def report(self, stream: str, error: Exception) -> None:
        log.error("handling %s failed", stream, exc_info=error)
        self._failed[stream] = f"{type(error).__name__}: {error}".replace("\0", "")[:2000]

    async def run(self, wake: Callable[[Mapping[str, int]], Awaitable[None]]) -> None:
        await self._read_table()
        while True:
            await asyncio.sleep(RETRY_S)
            for stream in list(self._failed):
                self._failures[stream] = self._failures.get(stream, 0) + 1
                if self._failures[stream] < TRIES:
                    self._to_retry.add(stream)
                else:
                    await self._park(stream)
                del self._failed[stream]
            if self.parked:
                await self._read_table()
            await wake(dict.fromkeys(self._to_retry, UNKNOWN_VERSION))
            self._to_retry.clear()

    async def _park(self, stream: str) -> None:
        row = {"stream": stream, "workspace": workspace_of(stream), "parked_at": self._clock().timestamp()}
        insert = self._database.insert(parked).values(**row, error=self._failed[stream])
        await self._database.execute(insert.on_conflict_do_nothing())
        self.parked.add(stream)
        del self._failures[stream]

    async def _read_table(self) -> None:
        listed = {stream for (stream,) in await self._database.query(sql.select(parked.c.stream))}
        self._to_retry |= self.parked - listed
        self.parked = listed


async def list_parked(database: Database, workspace: str) -> Sequence[Any]:
    return await database.query(sql.select(parked).where(parked.c.workspace == workspace).order_by(parked.c.stream))


async def unpark(database: Database, stream: str) -> bool:
    """Each process that has parked it notices within a second, and tries again."""
    return await database.execute(sql.delete(parked).where(parked.c.stream == stream)) > 0
