"""The safety net under the wake-ups: it finds work that is well overdue, and counts it."""

import asyncio
from datetime import timedelta

from missionlog.commands.runtime.writer import Writer
from missionlog.consumers.jobs.dispatcher import Dispatcher
from missionlog.consumers.jobs.timers import Timers
from missionlog.consumers.jobs.wakeups import Wakeups
from missionlog.projections.maintenance.projector import Projector
from missionlog.projections.views import due_jobs


class Sweeper:
    def __init__(
        self, writer: Writer, projector: Projector, wakeups: Wakeups, dispatcher: Dispatcher, timers: Timers
    ) -> None:
        self._writer, self._projector, self._wakeups = writer, projector, wakeups
        self._dispatcher, self._timers = dispatcher, timers
        self.recovered = 0

    async def run(self, overdue_s: float) -> None:
        while True:
            await asyncio.sleep(overdue_s)
            await self.sweep(overdue_s)

    async def sweep(self, overdue_s: float) -> None:
        await self._projector.catch_up()
        kinds = {lane.kind for pool in self._dispatcher.pools for lane in pool.executors}
        before = self._writer.clock() - timedelta(0, overdue_s)
        missed = {}
        for row in await due_jobs.overdue(self._writer.database, kinds, before):
            if row.kind == due_jobs.TIMER:
                if not self._timers.is_armed(row.stream):
                    self._timers.arm(row.stream, row.due_at)
            elif not self._dispatcher.is_queued(row.stream):
                missed[row.stream] = row.version
        await self._wakeups.wake(missed)
        self.recovered += sum(map(self._dispatcher.is_queued, missed))
