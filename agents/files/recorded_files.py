"""A mission's files on this host, kept in step with the log. Jobs and requests both go through here."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, ParamSpec, TypeVar

from immutables import Map

from missionlog.agents.files import folders
from missionlog.agents.files.copies import PrivateCopy
from missionlog.agents.files.journal import Merge
from missionlog.agents.files.merging import MergePlan
from missionlog.agents.files.mission_files import MissionFiles
from missionlog.agents.files.pool import FilePool
from missionlog.agents.files.transfer import Transfer
from missionlog.commands.handlers import files as handlers
from missionlog.commands.messages.files import RecordChanges, RecordMerge, WithdrawMerge
from missionlog.commands.messages.jobs import LeaseProof
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.writer import Writer
from missionlog.domain.mission.events import MergeCause
from missionlog.domain.mission.files.changes import FileChange, latest
from missionlog.domain.mission.rules.files import DirectoryChanged
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.structs import replace
from missionlog.projections.queries.file_history import FileHistory, file_history
from missionlog.store.log.streams import mission_stream

P = ParamSpec("P")
T = TypeVar("T")
Submit = Callable[[Callable[[Tx], Any]], Awaitable[Any]]  # commits a command, in the name of a job or of a person
# A merge holds a thread while it waits for the log. Merges can fill their pool, so what they wait for has another.
_for_merges_under_way = FilePool(threads=4, share=1)


class MergeOrigin(NamedTuple):
    """On whose account a merge is made."""

    cause: MergeCause
    submit: Submit
    task: int | None = None
    proof: LeaseProof | None = None


class RecordedFiles:
    """Make one with `open`."""

    def __init__(
        self, writer: Writer, pool: FilePool, mission: Mission, on_disk: MissionFiles, directory: Path
    ) -> None:
        self._writer, self._pool, self.directory, self.on_disk = writer, pool, directory, on_disk
        self._stream = mission_stream(mission.workspace, mission.id)
        self._is_in_log = mission.has_directory_in_log
        self.transfer = Transfer(writer.database, self._stream, on_disk.contents, pool)

    @classmethod
    async def open(
        cls,
        writer: Writer,
        pool: FilePool,
        data: Path,
        mission: Mission,
        directory: Path,
        protected: Iterable[Path] = (),
    ) -> "RecordedFiles":
        """A directory that is in the log is made, or brought up to date."""
        stream = mission_stream(mission.workspace, mission.id)
        on_disk = await pool.run_quick(stream, MissionFiles, data, mission.workspace, mission.id, directory, protected)
        files = cls(writer, pool, mission, on_disk, directory)
        await files.restore_directory()
        return files

    async def run(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """For what blocks, as every method of `on_disk` does."""
        return await self._pool.run(self._stream, work, *args, **kwargs)

    async def run_quick(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._pool.run_quick(self._stream, work, *args, **kwargs)

    async def fetched(self, history: FileHistory) -> list[FileChange]:
        """The changes, once their contents are on this host."""
        await self.transfer.fetch(history.changes, history.pieces)
        return history.changes

    async def restore_directory(self) -> int | None:
        """Bring a directory that is wholly in the log up to date on this host. Gives the version that it is at."""
        if not self._is_in_log:
            return None
        mission: Mission = (await self._writer.repository.get(self._stream)).state
        wanted, have = mission.files.directory_changed_at, await self.run_quick(self.on_disk.restored_version)
        if (have is None or have < wanted) and not mission.lifecycle.purged:
            changes = await self.fetched((await self.history(mission, after=have or 0)).of_directory())
            if have and not all(mission.files.merges.values()):
                changes += await self._without_withdrawn(mission)
            await self.run(self.on_disk.restore, changes, wanted)
        return wanted

    async def _without_withdrawn(self, mission: Mission) -> list[FileChange]:
        """What mends a directory that was made from the log between another host's merge and its withdrawal."""
        merges = mission.files.merges
        as_if_all_stood = replace(mission, files=replace(mission.files, merges=Map(dict.fromkeys(merges, True))))
        history = await self.history(as_if_all_stood)
        withdrawn = FileHistory([step for step in history.steps if step.merge and not merges[step.merge]])
        wanted = latest((await self.history(mission)).of_directory().changes)
        changes = [FileChange(path=path, after=wanted.get(path)) for path in latest(withdrawn.changes)]
        await self.transfer.fetch(changes, history.pieces)
        return changes

    async def history(self, mission: Mission, after: int = 0) -> FileHistory:
        return await file_history(self._writer.repository, mission, after)

    async def record(self, command: RecordChanges, submit: Submit) -> None:
        """`command.stored` comes from `transfer.store`."""
        mission = await submit(lambda tx: handlers.record_changes(tx, command))
        if command.in_place:
            self._note_made_here(mission)

    async def merge(
        self, changes: Sequence[FileChange], origin: MergeOrigin, copy: PrivateCopy | None = None
    ) -> MergePlan:
        return await self._carry_out(origin, lambda log: self.on_disk.merge(changes, log, copy))

    async def undo(self, merged: Sequence[FileChange], origin: MergeOrigin) -> MergePlan:
        return await self._carry_out(origin, lambda log: self.on_disk.undo(merged, log))

    async def _carry_out(self, origin: MergeOrigin, merge: Callable[["_MergeLog"], MergePlan]) -> MergePlan:
        while True:
            log = _MergeLog(self._writer, partial(self._record, origin, await self.restore_directory()))
            try:
                return await self.run(merge, log)
            except DirectoryChanged:
                continue

    async def _record(self, origin: MergeOrigin, planned_at: int | None, merge: Merge) -> None:
        stored = await self.transfer.store(merge.changes, _for_merges_under_way)
        command = RecordMerge(self._stream, merge.id, origin.cause, stored, origin.proof, origin.task, planned_at)
        self._note_made_here(await origin.submit(lambda tx: handlers.record_merge(tx, command)))

    def _note_made_here(self, mission: Mission) -> None:
        """So that a change which was made on this host is not written again, over later work."""
        if self._is_in_log:
            self.on_disk.note_restored(mission.files.directory_changed_at)


async def recover_merges(writer: Writer, pool: FilePool, data: Path) -> None:
    """Finish or drop each merge that a crash cut short."""
    await pool.run("", folders.recover, data, _MergeLog(writer, None))


class _MergeLog:
    """The log as a merge sees it from its thread."""

    def __init__(self, writer: Writer, record: Callable[[Merge], Coroutine[Any, Any, None]] | None) -> None:
        self._writer, self._record, self._loop = writer, record, asyncio.get_running_loop()

    def record(self, merge: Merge) -> None:
        assert self._record
        self._wait_for(self._record(merge))

    def withdraw(self, merge: Merge) -> None:
        async def withdraw() -> None:
            command = WithdrawMerge(mission_stream(merge.workspace, merge.mission), merge.id)
            await self._writer.submit(lambda tx: handlers.withdraw_merge(tx, command))

        self._wait_for(withdraw())

    def is_recorded(self, merge: Merge) -> bool:
        stream = self._wait_for(self._writer.repository.get(mission_stream(merge.workspace, merge.mission)))
        return bool(stream.state and stream.state.files.merges.get(merge.id))

    def _wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


class LogBeforeStart(_MergeLog):
    """For a merge that the mission's first commit will record. The merges of other missions are met as usual."""

    def __init__(self, writer: Writer, mission_id: str) -> None:
        super().__init__(writer, None)
        self._mission_id = mission_id

    def record(self, merge: Merge) -> None:
        pass

    def withdraw(self, merge: Merge) -> None:
        if merge.mission != self._mission_id:
            super().withdraw(merge)
