"""Timers derive from state, so they survive restarts: leases, waits, nudges and the evaluation interval."""

import asyncio
import heapq
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from operator import attrgetter

from missionlog.commands.handlers import jobs
from missionlog.commands.runtime.writer import Writer
from missionlog.consumers.jobs.parking import Parking
from missionlog.domain.mission.rules.due import lease_ends
from missionlog.store.errors import Unavailable
from missionlog.store.log.streams import Stream
from missionlog.store.tables import heartbeats

TICK_S = 0.05
LONGEST_SLEEP_S = 0.25  # the clock may leap, as when a laptop wakes
RINGS_AT_ONCE = 500
HELD_UP_S = 0.2
AFTER_OUTAGE_S = 1.5
_HOLDER = attrgetter("holder")


class Timers:
    def __init__(self, writer: Writer, commands: jobs.Jobs, parking: Parking, is_dead: Callable[[str], bool]) -> None:
        """`is_dead` knows of holders that have certainly died, whose leases need not be waited out."""
        self._writer, self._commands, self._parking, self._is_dead = writer, commands, parking, is_dead
        self._noted: dict[str, tuple[Stream, datetime]] = {}
        self._alarms: dict[str, datetime] = {}
        self._heap: list[tuple[datetime, str]] = []
        self._renewals: dict[str, dict[str, datetime]] = {}
        self._met_outage = False
        self._ringing = asyncio.Lock()
        self._news = asyncio.Event()  # a stream was noted, or an alarm set
        self.spared: Callable[[], set[str]] = set  # this process's own leases, whose holder is plainly alive
        self.expired_leases = 0

    def note(self, stream: Stream, now: datetime) -> None:
        """Finding its alarm looks at every lease, so that is done once a tick, for the newest state."""
        if stream.id not in self._noted or stream.version >= self._noted[stream.id][0].version:
            self._noted[stream.id] = stream, now
            self._news.set()

    def _set_alarms(self) -> None:
        noted, self._noted = self._noted, {}
        for stream, noted_at in noted.values():
            try:
                self._set_alarm(stream, noted_at)  # a later time would miss a job that has become due since
            except Exception as error:
                self._parking.report(stream.id, error)

    def _set_alarm(self, stream: Stream, now: datetime) -> None:
        at = jobs.next_alarm(stream.state, now, self._renewals.get(stream.id, {}))
        if at is None:
            self._alarms.pop(stream.id, None)
            self._renewals.pop(stream.id, None)
        else:
            orphaned = any(map(self._is_dead, set(map(_HOLDER, stream.state.leases.values()))))
            self.arm(stream.id, now if orphaned else at)

    def arm(self, stream_id: str, at: datetime) -> None:
        """An alarm only ever moves earlier. One that rings too early finds nothing to do, and is set again."""
        if stream_id not in self._alarms or at < self._alarms[stream_id]:
            self._alarms[stream_id] = at
            heapq.heappush(self._heap, (at, stream_id))
            self._news.set()

    def is_armed(self, stream_id: str) -> bool:
        return stream_id in self._alarms or stream_id in self._noted

    async def run(self) -> None:
        while True:
            self._news.clear()
            await asyncio.sleep(0 if await self.ring_due() == RINGS_AT_ONCE else TICK_S)
            await self._until_news_or_an_alarm()

    async def _until_news_or_an_alarm(self) -> None:
        left_s = (self._heap[0][0] - self._writer.clock()).total_seconds() if self._heap else LONGEST_SLEEP_S
        with suppress(TimeoutError):
            async with asyncio.timeout(min(left_s, LONGEST_SLEEP_S)):
                await self._news.wait()

    async def ring_due(self) -> int:
        """Waits for any alarms that are ringing already. Gives the number that it rang itself."""
        async with self._ringing:
            self._set_alarms()
            now, rung = self._writer.clock(), list[str]()
            while self._heap and self._heap[0][0] <= now and len(rung) < RINGS_AT_ONCE:
                at, stream_id = heapq.heappop(self._heap)
                if self._alarms.get(stream_id) == at:
                    del self._alarms[stream_id]
                    rung.append(stream_id)
            try:
                await self._ring(rung)
            except Unavailable:
                self._met_outage = True
                for stream_id in rung:
                    self.arm(stream_id, now)
                raise
            return len(rung)

    async def _let_holders_go_first(self, began: float) -> None:
        """While the database refused calls or held them up, no holder could renew a lease or hand it back.

        A lease that ran out meanwhile would cost an attempt, so they get a moment once a write has gone through.
        """
        await heartbeats.renew(self._writer.database, {"trial": self._writer.clock()})
        if self._met_outage or time.monotonic() - began > HELD_UP_S:
            await asyncio.sleep(AFTER_OUTAGE_S)
        self._met_outage = False

    async def _read_renewals(self, streams: Mapping[str, Stream], now: datetime) -> None:
        leases = {name: [lease.hash for lease in stream.state.leases.values()] for name, stream in streams.items()}
        hashes = [lease for held in leases.values() for lease in held]
        renewed = await heartbeats.renewals(self._writer.database, hashes)
        soon = now + timedelta(seconds=AFTER_OUTAGE_S)
        for lease in self.spared().intersection(hashes) if hashes else ():
            renewed[lease] = max(renewed.get(lease, soon), soon)
        for name, held in leases.items():
            self._renewals[name] = {lease: renewed[lease] for lease in held if lease in renewed}

    def _has_lapsed_lease(self, stream: Stream, now: datetime) -> bool:
        return any(lease_ends(lease, self._renewals[stream.id]) <= now for lease in stream.state.leases.values())

    async def _ring(self, stream_ids: list[str]) -> None:
        began = time.monotonic()
        now = self._writer.clock()  # before the heartbeats are read, so that none is judged by a later time
        streams, faults = await self._writer.repository.refresh(stream_ids)
        streams = {name: stream for name, stream in streams.items() if not stream.is_erased}
        await self._read_renewals(streams, now)
        if any(self._has_lapsed_lease(stream, now) for stream in streams.values()):
            await self._let_holders_go_first(began)
            await self._read_renewals(streams, now)
        # The writer shows each stream to `note` afterwards, which sets the next alarm.
        answers = await asyncio.gather(*(self._tick(name, now) for name in streams), return_exceptions=True)
        for name, answer in (*zip(streams, answers, strict=True), *faults.items()):
            if isinstance(answer, Unavailable):
                self._met_outage = True
                self.arm(name, now)
            elif isinstance(answer, Exception):
                self._parking.report(name, answer)
            elif isinstance(answer, int):
                self.expired_leases += answer

    def _tick(self, stream_id: str, as_of: datetime) -> asyncio.Future[int]:
        renewals = self._renewals[stream_id]
        return self._writer.submit(lambda tx: self._commands.tick(tx, stream_id, as_of, renewals, self._is_dead))
