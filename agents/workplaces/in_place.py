"""Work in the mission's directory itself: side by side for the user's own commands, and in turns beside a model."""

import asyncio
import time
from collections.abc import Iterable

from filelock import FileLock

from missionlog.agents.files.contents import FilesError
from missionlog.agents.job import Job
from missionlog.agents.tools.confined import View
from missionlog.agents.tools.seen import Seen
from missionlog.agents.workplaces.base import CallName, Workplace, interrupted_call, to_the_end
from missionlog.agents.workplaces.recorder import DirectoryRecorder, Recorders, acquire
from missionlog.domain.mission.outcomes import Wait

TURN_WAIT_S = 30  # after this, a task that waits for its turn gives its slot up for a moment


class NotItsTurn(Exception):
    def __init__(self, wait: Wait) -> None:
        self.wait = wait


class SharedWorkplace(Workplace):
    """Its changes are looked for when the task ends, and bear the task's name if it ran alone."""

    _recorder: DirectoryRecorder

    def __init__(self, job: Job, recorders: Recorders) -> None:
        super().__init__(View.of(job.directory), is_writable=False)
        self._job, self._recorders = job, recorders
        self._is_open = False

    async def open(self) -> None:
        self._recorder, self._is_open = self._recorders.take(self._job), True
        await self._recorder.open(self._job)
        self.secrets = self._recorder.files.on_disk.secrets

    async def before_writing(self) -> None:
        if not self.is_writable:
            await to_the_end(self._begin())

    async def _begin(self) -> None:
        await self._recorder.begin(self._job)
        self.is_writable = True

    async def close(self) -> None:
        try:
            if self.is_writable:
                await to_the_end(self._end())
        finally:
            if self._is_open:
                self._recorders.give_back(self._job)

    async def _end(self) -> None:
        await self._recorder.record(self._job, self.call, is_last=True)


class TurnTakingWorkplace(SharedWorkplace):
    """A task has the turn from its first write until its job ends or is set aside, so nobody waits for a waiter."""

    def __init__(self, job: Job, recorders: Recorders) -> None:
        super().__init__(job, recorders)
        self._turn: FileLock | None = None
        self._told: set[str] | None = None

    async def open(self) -> None:
        await super().open()
        self.seen = Seen(self._recorder.files.on_disk.contents, self._job)

    async def before_writing(self) -> None:
        if self.is_writable:
            return
        job, began = self._job, time.monotonic()
        self._turn = FileLock(self._recorder.folder / "turn", thread_local=False)
        try:
            async with asyncio.timeout(min(TURN_WAIT_S, (job.lease.deadline - job.now()).total_seconds() / 4)):
                await acquire(self._turn)
        except TimeoutError:
            reason = "its turn to change the files, which another task has"
            raise NotItsTurn(Wait(reason=reason, until=job.now(), waited_s=time.monotonic() - began)) from None
        await super().before_writing()

    async def _begin(self) -> None:
        assert self.seen
        await self.seen.recall()
        if self._recorder.unfinished():  # all that they left would otherwise count as this task's next call's
            call = await interrupted_call(self._job) if self._recorder.unfinished() == {self._job.id} else CallName()
            self.seen.follow(await self._recorder.record(self._job, call, is_last=True, has_turn=True))
        await super()._begin()
        self._told = {each.path for each in await self._recorder.unrecorded()}

    async def record(self, only: Iterable[str] | None = None, *, thorough: bool = False) -> list[str]:
        return await to_the_end(self._record(only, thorough)) if self.is_writable else []

    async def _record(self, only: Iterable[str] | None, thorough: bool) -> list[str]:
        assert self.seen and self._told is not None
        changes = await self._recorder.record(self._job, self.call, only, thorough=thorough, has_turn=True)
        if self._recorder.fault:
            raise FilesError(self._recorder.fault)
        overwritten = self.seen.follow(changes) if only is None else []
        new = [each for each in await self._recorder.unrecorded() if each.path not in self._told]
        self._told.update(each.path for each in new)
        return [
            *(f"Conflict: somebody else changed {path} after you read it. Keep their edit." for path in overwritten),
            *(f"{each}, so it cannot be undone." for each in new if each.reason != "cache"),
        ]

    async def _end(self) -> None:
        await self._recorder.record(self._job, self.call, is_last=True, has_turn=True)

    async def close(self) -> None:
        try:
            await super().close()
        finally:
            if self._turn:
                self._turn.release()
