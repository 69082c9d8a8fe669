"""Records what is changed in a mission's directory itself. The mission's tasks in this process share one recorder."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from missionlog.agents.files.contents import FilesError
from missionlog.agents.files.recorded_files import RecordedFiles, Submit
from missionlog.agents.files.tracker import Tracker
from missionlog.agents.job import Job
from missionlog.agents.workplaces.base import CallName, open_files
from missionlog.commands.messages.files import RecordChanges
from missionlog.commands.messages.jobs import LeaseProof
from missionlog.domain.mission.files.changes import FileChange, Unrecorded, latest
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Conflict
from missionlog.store.errors import raise_if_host_fault
from missionlog.store.log.streams import mission_stream

LINGER_S = 1.0  # the next task often follows at once, and would have to look at every file again
POLL_S = 0.02

log = logging.getLogger(__name__)


async def acquire(lock: FileLock) -> None:
    """Without holding up a thread."""
    while not lock.is_locked:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            await asyncio.sleep(POLL_S)


class DirectoryRecorder:
    """Each job at work has a mark on the disk, so other processes know of it, and a crash leaves it standing.

    While no mark stands, whatever changes is the person's doing, and is not recorded.
    """

    files: RecordedFiles
    folder: Path

    def __init__(self, data: Path) -> None:
        self._data = data
        self._is_open = False
        self._one_at_a_time = asyncio.Lock()
        self._tracker: Tracker | None = None
        self.fault: str | None = None  # why the directory cannot be recorded

    async def open(self, job: Job) -> None:
        async with self._one_at_a_time:
            if not self._is_open:
                self.use(await open_files(job, self._data))

    def use(self, files: RecordedFiles) -> None:
        self.files, self.folder, self._is_open = files, files.on_disk.in_place_folder(), True

    def unfinished(self) -> set[str]:
        """The jobs that are at work, or whose last changes are not on the record."""
        return {mark.stem for mark in self.folder.glob("*.job")}

    async def begin(self, job: Job) -> None:
        async with self._locked(job.mission):
            if not self.unfinished():
                await self.files.restore_directory()
                if not self.fault:
                    await self.files.run((await self._opened(job.mission)).snapshot)
            if not self.fault:
                (self.folder / f"{job.id}.job").touch()

    async def record(
        self,
        job: Job,
        call: CallName,
        only: Iterable[str] | None = None,
        *,
        thorough: bool = False,
        is_last: bool = False,
        has_turn: bool = False,
    ) -> list[FileChange]:
        changes: list[FileChange] = []
        async with self._locked(job.mission):
            if self.fault:
                return []
            tracker = await self._opened(job.mission)
            changes = await self.files.run(tracker.changes, only, thorough=thorough)
            others = self.unfinished() - {job.id} if changes or is_last else set()
            mission = await job.latest() if changes or others else job.mission
            if changes:
                is_the_tasks = not others and (has_turn or _has_run_alone(job, mission))
                stored = await self.files.transfer.store(changes)
                command = RecordChanges(job.proof, stored, call.id, call.tool, True, is_the_tasks)
                await self.files.record(command, job.commit)
                await self.files.run(tracker.forget_reported)
            if is_last:
                for ended in {job.id} | (others if has_turn else others.difference(mission.leases)):
                    (self.folder / f"{ended}.job").unlink(missing_ok=True)
        return changes

    async def record_abandoned(self, mission: Mission, submit: Submit) -> None:
        """What jobs that were killed have left, when no job of the mission is at work to record it."""
        async with self._locked(mission):
            if jobs := self.unfinished().difference(mission.work.leases):
                tracker = await self._opened(mission)
                if changes := await self.files.run(tracker.changes):
                    proof = LeaseProof(mission_stream(mission.workspace, mission.id), min(jobs), "")
                    stored = await self.files.transfer.store(changes)
                    await self.files.record(RecordChanges(proof, stored, None, None, True, len(jobs) == 1), submit)
                    await self.files.run(tracker.forget_reported)
                for job in jobs:
                    (self.folder / f"{job}.job").unlink(missing_ok=True)
        self.close()

    async def unrecorded(self) -> list[Unrecorded]:
        return await self.files.run(self._tracker.unrecorded) if self._tracker else []

    async def _opened(self, mission: Mission) -> Tracker:
        if not self._tracker:
            self._tracker = tracker = await self.files.run(self.files.on_disk.track_in_place)
            if reported := await self.files.run(tracker.index.reported):  # a crash came before or after their commit
                logged = latest((await self.files.history(mission)).of_directory().changes)
                was_recorded = all(logged.get(change.path, change.before) == change.after for change in reported)
                await self.files.run(tracker.resume, reported if was_recorded else [])
                await self.files.run(tracker.forget_reported)
        return self._tracker

    @asynccontextmanager
    async def _locked(self, mission: Mission) -> AsyncIterator[None]:
        """A directory that cannot be recorded must not stop the user's own commands."""
        lock = FileLock(self.folder / "lock", thread_local=False)
        async with self._one_at_a_time:
            await acquire(lock)
            try:
                yield
            except (FilesError, Conflict) as error:
                self.close()
                raise_if_host_fault(error.__cause__ or error)
                self.fault = str(error)
                log.warning("the files of mission %s are not recorded, as %s", mission.id, error)
            except BaseException:  # opening it again finds what was given out and not recorded
                self.close()
                raise
            finally:
                lock.release()

    def close(self) -> None:
        tracker, self._tracker = self._tracker, None
        if tracker:
            with suppress(RuntimeError):  # the process is ending
                asyncio.get_running_loop().run_in_executor(None, tracker.close)


def _has_run_alone(job: Job, now: Mission) -> bool:
    return job.claimed.jobs_touching_files == [job.id] and len(now.work.granted) == len(job.claimed.work.granted)


class Recorders:
    """One for each mission that has a task at work in place."""

    def __init__(self, data: Path) -> None:
        self._data = data
        self._open: dict[str, DirectoryRecorder] = {}
        self._users: Counter[str] = Counter()

    def take(self, job: Job) -> DirectoryRecorder:
        self._users[job.stream] += 1
        return self._open.setdefault(job.stream, DirectoryRecorder(self._data))

    def give_back(self, job: Job) -> None:
        asyncio.get_running_loop().call_later(LINGER_S, self._drop_user, job.stream)

    def _drop_user(self, stream: str) -> None:
        self._users -= Counter([stream])
        if stream not in self._users:
            self._open.pop(stream).close()
