"""One reader of the log for all the subscribers of a process.

A subscriber is only a position. It takes what follows from a window of recent events or, once it has fallen out of
that, from pages of history, which are shared too. So nothing queues up for a slow one, and nothing is dropped.
"""

import asyncio
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import attrgetter

from cachetools import LRUCache

from missionlog.api.streaming.segments import EventSpan
from missionlog.domain.mission.events import MissionErased
from missionlog.domain.workspace.workspace import TokenRevoked, WorkspaceErased
from missionlog.store.errors import Unavailable
from missionlog.store.log.database import Database
from missionlog.store.log.follower import Follower
from missionlog.store.log.stored import LoggedEvent
from missionlog.store.log.streams import workspace_of

WINDOW_BYTES = 8 * 2**20
HISTORY_BYTES = 8 * 2**20
EVENTS_A_READ = 1000
TICK_S = 5
# Waking a subscriber costs the same for one event as for a hundred, so a crowd gets larger batches.
PAUSE_S = 0.002
PAUSE_A_SUBSCRIBER_S = 0.0004
# While the log moves, all subscribers together have an allowance, which is about half of a core.
WRITES_A_SECOND = 10_000
BYTES_A_SECOND = 3 * 2**30
BURST_S = 0.1
QUIET_S = 0.5  # longer than the pause between two reads for a crowd
_ERASURES = (MissionErased.__name__, WorkspaceErased.__name__)


def _no_pages() -> LRUCache[int, EventSpan]:
    return LRUCache(HISTORY_BYTES, lambda page: min(page.size, HISTORY_BYTES))


class Broadcast:
    def __init__(self, database: Database, follower: Follower, closing: asyncio.Event) -> None:
        self._database, self._follower, self._closing = database, follower, closing
        self.subscribers = 0
        self.position = 0  # how far the reader has come
        self.revocations: Counter[str] = Counter()  # by workspace
        self._window: list[EventSpan] = []
        self._window_size = 0
        self._history = _no_pages()
        self._reading_history = asyncio.Lock()
        self._allowed_at = self._moved_at = 0.0
        self._woken = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []

    @contextmanager
    def joined(self, head: int) -> Iterator[None]:
        """The reader runs from the first subscriber's arrival until the last has left."""
        self._follower.advance(head)
        if not self.subscribers:
            self.position = head
            self._tasks = [asyncio.create_task(self._read()), asyncio.create_task(self._tick())]
        self.subscribers += 1
        try:
            yield
        finally:
            self.subscribers -= 1
            if not self.subscribers:
                for task in self._tasks:
                    task.cancel()
                self._forget()

    def _forget(self) -> None:
        """A page that is being read goes into the cache that is dropped here."""
        self._window, self._window_size = [], 0
        self._history = _no_pages()

    async def news(self) -> None:
        """Wait for more events, for the server to close, or at most for a tick."""
        await self._woken.wait()

    async def turn(self, size: int) -> None:
        """Wait for the right to write this many bytes. Past the allowance, subscribers trail and missions go on."""
        now, cost_s = time.monotonic(), 1 / WRITES_A_SECOND + size / BYTES_A_SECOND
        is_quiet = now - self._moved_at > QUIET_S
        self._allowed_at = now if is_quiet else max(self._allowed_at, now - BURST_S) + cost_s
        await asyncio.sleep(max(0, self._allowed_at - now))

    async def span_after(self, position: int) -> EventSpan:
        """The span that goes on from a position, which must be short of `self.position`."""
        if self._window and position >= self._window[0].after:
            return self._window[bisect_right(self._window, position, key=attrgetter("end"))]
        start = position - position % EVENTS_A_READ  # so that subscribers at different positions share pages
        stop = min(start + EVENTS_A_READ, self.position)
        page = await self._page(start, stop)
        return page if page.end > position else await self._page(position, stop)

    async def _page(self, after: int, stop: int) -> EventSpan:
        """It ends short of `stop` if its events are large or the log was shorter, and beyond it in a gap."""
        if page := self._history.get(after):
            return page
        async with self._reading_history:
            history = self._history
            if (page := history.get(after)) is None:
                events, end = await self._database.read(after, EVENTS_A_READ, stop)
                if not events:
                    end = min(await self._database.skip_gap(end), self.position)
                page = history[after] = EventSpan(after, end, events)
            return page

    async def _read(self) -> None:
        while True:
            head, size = await self._follower.beyond(self.position), 0
            try:
                while self.position < head and size <= WINDOW_BYTES // 2:
                    size += self._add(*await self._database.read(self.position, EVENTS_A_READ, head))
            except Unavailable:
                await asyncio.sleep(0.5)
            self._wake()
            if self.position >= head:
                await asyncio.sleep(PAUSE_S + PAUSE_A_SUBSCRIBER_S * self.subscribers)

    def _add(self, events: Sequence[LoggedEvent], end: int) -> int:
        self.revocations.update(workspace_of(str(e.originator_id)) for e in events if e.topic == TokenRevoked.__name__)
        if any(stored.topic in _ERASURES for stored in events):
            self._forget()
        span = EventSpan(self.position, end, events)
        self._window.append(span)
        self._window_size += span.size
        while self._window_size > WINDOW_BYTES and len(self._window) > 1:
            self._window_size -= self._window.pop(0).size
        self.position, self._moved_at = span.end, time.monotonic()
        return span.size

    async def _tick(self) -> None:
        while not self._closing.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), TICK_S)
            self._wake()

    def _wake(self) -> None:
        self._woken.set()
        self._woken.clear()
