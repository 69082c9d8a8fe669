"""One process at a time does a named piece of work, and another takes over when it dies or freezes.

    await Leadership(database, "relay").run(work)

The lead is a row that expires, and not a lock, because a frozen process would keep a lock. So a leader that thaws
may overlap its successor for a moment: `work` must be safe to do twice, and move its cursor only forwards.
"""

import asyncio
import secrets
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

import sqlalchemy as sql

from missionlog.store.errors import Unavailable
from missionlog.store.log.database import Database
from missionlog.store.tables.schema import Id

TERM_S = 5.0
RENEWALS_A_TERM = 5

leaders = sql.Table(
    "missionlog_leaders",
    sql.MetaData(),
    sql.Column("name", Id, primary_key=True),
    sql.Column("holder", Id, nullable=False),
    sql.Column("expires_at", sql.Double, nullable=False),
)


class Leadership:
    def __init__(self, database: Database, name: str, term_s: float = TERM_S) -> None:
        """`term_s` is how long a leader that has gone silent is waited for."""
        self._database, self._name, self._term_s = database, name, term_s
        self._holder = secrets.token_hex(8)
        self.is_leader = False

    async def run(self, work: Callable[[], Coroutine[Any, Any, object]]) -> None:
        """Run `work` whenever this process leads, and cancel it when the lead is lost.

        This ends as `work` does, or with `Unavailable`. However it ends, the lead is free at once.
        """
        await self._database.run(self._database.create_tables, leaders.metadata)
        try:
            while True:
                if not await self._claim():
                    await asyncio.sleep(self._term_s / RENEWALS_A_TERM)
                elif await self._lead(work):
                    return
        finally:
            ours = (leaders.c.name == self._name) & (leaders.c.holder == self._holder)
            with suppress(Unavailable, TimeoutError):  # then the term runs out instead
                async with asyncio.timeout(self._term_s / RENEWALS_A_TERM):
                    await self._database.execute_alone(sql.delete(leaders).where(ours))

    async def _lead(self, work: Callable[[], Coroutine[Any, Any, object]]) -> bool:
        """Says whether the work came to its end."""
        working = asyncio.create_task(work())
        self.is_leader = True
        try:
            while True:
                await asyncio.wait([working], timeout=self._term_s / RENEWALS_A_TERM)
                if working.done():
                    working.result()
                    return True
                if not await self._claim():
                    return False
        finally:
            self.is_leader = False
            working.cancel()
            await asyncio.gather(working, return_exceptions=True)

    async def _claim(self) -> bool:
        """Take the lead if it is free, or renew it."""
        # Hosts' clocks differ, so PostgreSQL's decides. An SQLite file is on one host.
        shared = self._database.engine.dialect.name == "postgresql"
        now: Any = sql.cast(sql.extract("epoch", sql.func.now()), sql.Double) if shared else time.time()
        term = {"holder": self._holder, "expires_at": now + self._term_s}
        may_take = (leaders.c.holder == self._holder) | (leaders.c.expires_at < now)
        insert = self._database.insert(leaders).values(name=self._name, **term)
        with suppress(TimeoutError):
            async with asyncio.timeout(self._term_s):
                upsert = insert.on_conflict_do_update(index_elements=["name"], set_=term, where=may_take)
                return await self._database.execute_alone(upsert) > 0
        return False
