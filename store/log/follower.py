"""Following the log: wake on a commit here or elsewhere, and poll as a fallback."""

import asyncio
from contextlib import suppress

from missionlog.store.errors import Unavailable
from missionlog.store.log.database import Database


class Follower:
    """Knows the head of the log. Any number of readers wait on it, and then read in batches."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.head = 0
        self._moved = asyncio.Event()
        self._own = range(0)  # the positions after which this process wrote the next event, in its latest unbroken run

    def advance(self, head: int) -> None:
        if head > self.head:
            self.head = head
            self._moved.set()
            self._moved.clear()

    def wrote(self, count: int, head: int) -> None:
        """This process has committed the `count` events up to `head`."""
        self._own = range(self._own.start if head - count == self._own.stop else head - count, head)
        self.advance(head)

    def past_own(self, position: int) -> int:
        """For a reader that has already been told of this process's own commits."""
        return self._own.stop if position in self._own else position

    async def beyond(self, position: int) -> int:
        """Wait until the log holds an event after `position`, and give its head."""
        while self.head <= position:
            await self._moved.wait()
        return self.head

    async def run(self) -> None:
        heard = asyncio.Event()
        async with asyncio.TaskGroup() as group:
            group.create_task(self._database.recorder.listen(heard.set))
            while True:
                with suppress(Unavailable):  # the listener calls again when the database is back
                    self.advance(await self._database.head())
                await heard.wait()
                heard.clear()
