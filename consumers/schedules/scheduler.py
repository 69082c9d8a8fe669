"""Watches the clock for the schedules. Each process that serves the API does so, and none leads."""

import asyncio
import logging
from collections.abc import Sequence
from datetime import datetime

from missionlog.commands.handlers.schedules import ScheduleCommands
from missionlog.commands.runtime.writer import Writer
from missionlog.domain.workspace.schedules import Schedule, ScheduleAdded, ScheduleResumed
from missionlog.store.errors import Unavailable
from missionlog.store.log import walk
from missionlog.store.log.follower import Follower
from missionlog.store.log.streams import Stream, workspace_of

TICK_S = 1.0
AFTER_A_FAULT_S = 60
_SETS_A_TIME = (ScheduleAdded.__name__, ScheduleResumed.__name__)

log = logging.getLogger(__name__)


class Scheduler:
    def __init__(self, writer: Writer, commands: ScheduleCommands) -> None:
        self._writer, self._commands = writer, commands
        self._alarms: dict[str, datetime] = {}  # by a workspace's stream of schedules; none is later than it should be
        self._firing: dict[str, asyncio.Task[None]] = {}  # by schedule, as one may take long to look at its directory

    async def run(self, follower: Follower) -> None:
        database = self._writer.database
        position = await database.head()
        await self._look_at(await database.streams("schedule/"))
        try:
            while True:
                await asyncio.sleep(TICK_S)
                head, now = follower.head, self._writer.clock()
                streams = {stream for stream, at in self._alarms.items() if at <= now}
                if head > position:
                    streams.update(await walk.streams_with(database, _SETS_A_TIME, position, head))
                    position = head
                await self._look_at(sorted(streams))
        finally:
            for task in self._firing.values():
                task.cancel()

    async def _look_at(self, stream_ids: Sequence[str]) -> None:
        streams, faults = await self._writer.repository.refresh(stream_ids)
        for stream_id, fault in faults.items():
            log.error("the schedules of %s cannot be read: %s", stream_id, fault)
            self._alarms.pop(stream_id, None)
        for stream in streams.values():
            self._note(stream)

    def _note(self, stream: Stream) -> None:
        running = {name: schedule for name, schedule in (stream.state or {}).items() if schedule.next_at}
        self._alarms.pop(stream.id, None)
        if running:
            self._alarms[stream.id] = min(schedule.next_at for schedule in running.values())
        for name, schedule in running.items():
            if schedule.is_due(self._writer.clock()) and name not in self._firing:
                self._firing[name] = asyncio.create_task(self._fire(workspace_of(stream.id), schedule))

    async def _fire(self, workspace: str, schedule: Schedule) -> None:
        """If this fails, the schedule is still due, and is tried again."""
        try:
            await self._commands.fire(workspace, schedule)
        except Unavailable as error:
            log.warning("%s", error)
        except Exception:
            log.exception("schedule %s of %s could not fire", schedule.added.id, workspace)
            await asyncio.sleep(AFTER_A_FAULT_S)
        finally:
            del self._firing[schedule.added.id]
