"""An event is only a wake-up: it names a mission, and the listeners ask that mission's state what is due.

So duplicates and restarts are harmless, whether the wake-ups come from the log or from Kafka.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence

from missionlog.commands.handlers import jobs
from missionlog.commands.runtime.writer import Writer
from missionlog.consumers.jobs.parking import Parking
from missionlog.consumers.jobs.timers import Timers
from missionlog.domain.mission.rules.due import Lane
from missionlog.projections.maintenance.projector import Projector
from missionlog.projections.views import due_jobs
from missionlog.store.log.follower import Follower
from missionlog.store.log.repository import STREAMS_A_QUERY
from missionlog.store.log.streams import Stream, has_jobs

Listener = Callable[[Stream, list[Lane]], None]  # it is shown a stream, and the jobs that are due in it
FOLLOW_PAUSE_S = 0.01  # so that a busy neighbour's commits are read in batches


class Wakeups:
    def __init__(
        self,
        writer: Writer,
        parking: Parking,
        timers: Timers,
        listeners: Sequence[Listener],
        scope: set[str] | None = None,
    ) -> None:
        """With a `scope`, only those streams are woken."""
        self._writer, self._database, self._repository = writer, writer.database, writer.repository
        self._parking, self._timers = parking, timers
        self._listeners, self._scope = listeners, scope
        self._position: int | None = None
        self._reading = asyncio.Lock()

    def _wants(self, stream_id: str) -> bool:
        in_scope = self._scope is None or stream_id in self._scope
        return in_scope and has_jobs(stream_id) and stream_id not in self._parking.parked

    def note(self, stream: Stream) -> None:
        if stream.state is not None and self._wants(stream.id):
            try:
                now = self._writer.clock()
                self._timers.note(stream, now)
                due = jobs.lanes_due(stream.state, now)
                for listener in self._listeners:
                    listener(stream, due)
            except Exception as error:
                self._parking.report(stream.id, error)

    async def wake(self, versions: Mapping[str, int]) -> None:
        """`versions` says how far each stream is known to have come."""
        wanted = [item for item in versions.items() if self._wants(item[0])]
        for start in range(0, len(wanted), STREAMS_A_QUERY):
            loaded = await self._repository.at_least(dict(wanted[start : start + STREAMS_A_QUERY]))
            for stream in loaded.streams.values():
                self.note(stream)
            for stream_id, fault in loaded.faults.items():
                self._parking.report(stream_id, fault)

    async def recover(self, projector: Projector, is_ours: Callable[[str], bool] = lambda stream: True) -> int:
        """Take up all that is owed, as after a start or a rebalance. Gives the position that this covers."""
        position = await projector.catch_up()
        owed = [row for row in await due_jobs.everything(self._database) if is_ours(row.stream)]
        for row in owed:
            if row.kind == due_jobs.TIMER and self._wants(row.stream):
                self._timers.arm(row.stream, row.due_at)  # a mission that only waits need not be loaded
        await self.wake({row.stream: row.version for row in owed if row.kind != due_jobs.TIMER})
        return position

    async def catch_up(self, projector: Projector) -> None:
        """Wake all that has changed in the log up to now."""
        async with self._reading:
            if self._position is None:
                self._position = await (self.recover(projector) if self._scope is None else self._database.head())
            while True:
                changes = await self._database.changes(self._position)
                await self.wake(changes.versions)
                self._position = changes.position
                if changes.at_head:
                    return

    async def follow(self, follower: Follower, projector: Projector) -> None:
        await self.catch_up(projector)
        while True:
            await asyncio.sleep(FOLLOW_PAUSE_S)
            await follower.beyond(self._position or 0)
            self._position = follower.past_own(self._position or 0)  # the writer has shown those to the listeners
            if self._position < follower.head:
                await self.catch_up(projector)
