"""A task's private copy of the mission's directory. Until its first write, the task reads the directory itself."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from missionlog.agents.files.contents import FilesError
from missionlog.agents.files.copies import PrivateCopy
from missionlog.agents.files.experiment_refs import ExperimentRefs
from missionlog.agents.files.recorded_files import MergeOrigin, RecordedFiles
from missionlog.agents.job import Job
from missionlog.agents.tools.confined import View
from missionlog.agents.tools.seen import Seen
from missionlog.agents.workplaces import views
from missionlog.agents.workplaces.base import CallName, Workplace, interrupted_call, open_files, to_the_end
from missionlog.commands.handlers import files as handlers
from missionlog.commands.messages.files import RecordChanges, RecordConflicts
from missionlog.domain.mission.events import FilesMerged
from missionlog.domain.mission.files.changes import FileChange, FileConflict, FileVersion, earliest, inverse, net
from missionlog.domain.shared.errors import Refusal
from missionlog.projections.queries.file_history import FileHistory

MOST_TOLD = 20  # of the things that cannot be recorded, at a time


class PrivateWorkplace(Workplace):
    """Where no path can be bound (`is_bound`), commands see the copy where it really lies."""

    files: RecordedFiles

    def __init__(self, job: Job, data: Path, *, is_bound: bool) -> None:
        directory = job.directory.resolve()
        super().__init__(View(directory, views.shown_at(job), directory), is_writable=False)
        self._job, self._data, self._is_bound = job, data, is_bound
        self._owner = job.id
        self._copy: PrivateCopy | None = None
        self._outside: dict[Path, Path] = {}
        self._unsaved: list[FileChange] = []  # found, and not yet in the log
        self._told: set[str] = set()
        self._is_given_up = False

    async def open(self) -> None:
        job = self._job
        self.files = await open_files(job, self._data)
        self.secrets = self.files.on_disk.secrets
        self.seen = Seen(self.files.on_disk.contents, job)
        await self._read_history()
        if job.mission.spec.research:
            self.commit = await self.files.run(ExperimentRefs(self._data, job.mission).start_of, job)
        has_copy = await self.files.run_quick(self.files.on_disk.has_copy, self._owner)
        if self.commit or self.recorded or has_copy:
            await self.before_writing()

    async def _read_history(self) -> None:
        job, number = self._job, self._job.task.number
        if not (first := job.mission.files.first_of_task.get(number)):
            return
        await to_the_end(self.files.merge([], self._origin))  # which settles a merge that a crash cut short
        history = await self.files.history(await job.latest(), first - 1)
        steps = [step for step in history.steps if step.event.task == number]
        merges = [step.version for step in steps if isinstance(step.event, FilesMerged) and step.event.cause == "task"]
        if merges:
            self._owner = f"{job.id} after {merges[-1]}"  # the copy that was merged must not be taken for unsaved work
            steps = [step for step in steps if step.version > merges[-1]]
        self.recorded = await self.files.fetched(FileHistory(steps).of_task(number))

    async def before_writing(self) -> None:
        if not self._copy:
            await to_the_end(self._make_copy())

    async def _make_copy(self) -> None:
        base = {} if self.commit or self.recorded else await self._as_the_task_knows_it()

        def make() -> None:
            self._copy = self.files.on_disk.open_copy(self._owner, self.recorded, commit=self.commit, base=base)
            self._outside = views.furnish(self._copy, self._job, self.commit, is_bound=self._is_bound)
            self._show()
            self._unsaved = self._copy.changes()
            self._told = {each.path for each in self._copy.unrecorded()}

        await self.files.run(make)
        self.seen, self.is_writable = None, True
        if self._unsaved:
            await self._save(await interrupted_call(self._job))

    async def _as_the_task_knows_it(self) -> dict[str, FileVersion | None]:
        """The copy starts from this, so that what others changed meanwhile is merged, and not written over."""
        assert self.seen
        mission, began = await self._job.latest(), self._job.lease.version
        since: list[FileChange] = []
        if mission.files.directory_changed_at > began:
            await self.files.restore_directory()
            since = await self.files.fetched((await self.files.history(mission, began)).of_directory())
        await self.seen.recall()
        return earliest(since) | self.seen.versions

    async def before_sandbox(self) -> None:
        await to_the_end(self.files.run(self._show))

    def show_installed(self, environments: Mapping[str, Path]) -> None:
        assert self._copy
        self._copy.show_installed(environments)
        self._show()

    def _show(self) -> None:
        assert self._copy
        self.view = views.view_of(self._copy, self._job, self._outside, is_bound=self._is_bound)

    async def record(self, only: Iterable[str] | None = None, *, thorough: bool = False) -> list[str]:
        return await to_the_end(self._record(self._copy, only, thorough)) if self._copy else []

    async def _record(self, copy: PrivateCopy, only: Iterable[str] | None, thorough: bool) -> list[str]:
        def look() -> list[str]:
            self._unsaved += copy.changes(only, thorough=thorough)
            new = [each for each in copy.unrecorded() if each.path not in self._told]
            self._told.update(each.path for each in new)
            return [f"{each}. It will not reach the mission's directory." for each in new[:MOST_TOLD]]

        news = await self.files.run(look)
        await self._save(self.call)
        return news

    async def _save(self, call: CallName) -> None:
        if self._unsaved:
            stored = await self.files.transfer.store(self._unsaved)
            await self.files.record(RecordChanges(self._job.proof, stored, call.id, call.tool), self._job.commit)
            self.recorded, self._unsaved = [*self.recorded, *self._unsaved], []

    @property
    def _origin(self) -> MergeOrigin:
        return MergeOrigin("task", self._job.commit, self._job.task.number, self._job.proof)

    async def merge(self) -> list[FileConflict]:
        """An experiment's changes become a commit instead."""
        return await to_the_end(self._merge(self._copy)) if self._copy and not self.commit else []

    async def _merge(self, copy: PrivateCopy) -> list[FileConflict]:
        conflicts = (await self.files.merge(self.recorded, self._origin, copy)).conflicts if self.recorded else []
        if conflicts:
            command = RecordConflicts(self._job.proof, tuple(conflicts))
            await self._job.commit(lambda tx: handlers.record_conflicts(tx, command))
        else:
            await self.files.run(copy.keep_environments)
            self.give_up()
        return conflicts

    async def catch_up(self, *, keep_work: bool) -> None:
        await to_the_end(self._catch_up(keep_work))

    async def _catch_up(self, keep_work: bool) -> None:
        copy, on_disk = self._copy, self.files.on_disk
        assert copy
        rebased, _ = await self.files.run(on_disk.rebase, copy, self.recorded if keep_work else [])
        try:
            self._unsaved = [*inverse(net(self.recorded)), *rebased]
            await self._save(CallName())
            await self.files.run(on_disk.refill, copy, rebased)
        except BaseException:  # the copy no longer agrees with the log, so nothing more of it may be recorded
            self._copy, self.is_writable = None, False
            copy.close()
            raise
        await self.files.run(self._show)

    def give_up(self) -> None:
        self._is_given_up = True

    async def close(self) -> None:
        if self._copy:
            await to_the_end(self._close(self._copy))

    async def _close(self, copy: PrivateCopy) -> None:
        def close() -> None:
            lease = self._job.mission.leases.get(self._job.id)
            if self._is_given_up or (lease and lease.interrupted):
                copy.slot.set_owner(None)
            copy.close()

        try:
            if not self._is_given_up:
                with suppress(Refusal, FilesError):  # the copy is kept, so the next attempt finds these changes
                    await self._record(copy, None, thorough=True)
                self._job.mission = await self._job.latest()
        finally:
            await self.files.run(close)
