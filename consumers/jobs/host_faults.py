"""A mission whose job met a fault of this host is held back here, until the host is well again.

Only this process holds it, so one on a healthy host takes the job at once. No event is written while it waits.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cachetools import TTLCache

from missionlog.agents.environment import health
from missionlog.agents.job import Job
from missionlog.commands.handlers.consequences import change
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.writer import Writer
from missionlog.domain.mission.rules import delays
from missionlog.store.errors import HostFault, host_fault_in
from missionlog.store.log.repository import UNKNOWN_VERSION

CHECK_S = 1.0
# A mission may itself cause the fault on each try, on a host that is well between tries. So the pauses grow.
PAUSES_S = (0, 5, 30, 120, 600)
FORGET_S = 3600


class HeldMission(NamedTuple):
    place: Path  # a directory on a disk that must have room, as the data directory's must
    not_before: datetime


class HostFaults:
    def __init__(self, writer: Writer, data: Path) -> None:
        self._writer, self._data = writer, data
        self.held: dict[str, HeldMission] = {}  # by stream
        self._faults_met: TTLCache[str, int] = TTLCache(100_000, ttl=FORGET_S)
        self._lasting: str | None = None  # what still held a mission at the last look

    def hold(self, job: Job, fault: HostFault) -> None:
        stream, now = job.stream, self._writer.clock()
        if stream in self.held:  # another of its jobs has met the same fault
            not_before = self.held[stream].not_before
        else:
            earlier = self._faults_met.get(stream, 0)
            self._faults_met[stream] = earlier + 1
            not_before = now + timedelta(seconds=PAUSES_S[min(earlier, len(PAUSES_S) - 1)])
        directory = Path(job.mission.directory.path) if job.mission.directory else self._data
        self.held[stream] = HeldMission(fault.place or directory, not_before)
        self._lasting = str(fault)

    async def present(self) -> str | None:
        """What is wrong with the host now, if anything."""
        return self._lasting or await _fault_of(self._must_be_able_to_serve)

    def _must_be_able_to_serve(self) -> None:
        health.must_have_room([self._data])
        health.must_have_descriptors()

    async def run(self, wake: Callable[[Mapping[str, int]], Awaitable[None]]) -> None:
        while True:
            await asyncio.sleep(CHECK_S)
            if self.held:
                await self._release_those_that_can_go_on(wake)

    async def _release_those_that_can_go_on(self, wake: Callable[[Mapping[str, int]], Awaitable[None]]) -> None:
        held = dict(self.held)
        of_host = await _fault_of(lambda: health.must_be_well([self._data]))
        streams, _ = await self._writer.repository.refresh(list(held))
        lasting = None
        for stream, hold in held.items():
            mission = streams[stream].state if stream in streams else None
            has_ended = not mission or mission.ending  # its own disk no longer matters
            fault = of_host or (None if has_ended else await _fault_of(partial(health.must_have_room, [hold.place])))
            lasting = lasting or fault
            if not fault and hold.not_before <= self._writer.clock():
                await self._writer.submit(partial(_end_delay, stream))
                del self.held[stream]
                await wake({stream: UNKNOWN_VERSION})
        self._lasting = lasting


def _end_delay(stream: str, tx: Tx) -> None:
    change(tx, stream, lambda mission: delays.end(mission, "host"))


async def _fault_of(test: Callable[[], None]) -> str | None:
    try:
        await asyncio.to_thread(test)
    except Exception as error:
        if fault := host_fault_in(error):
            return str(fault)
        raise
    return None
