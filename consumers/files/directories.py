"""The missions' directories on this host, as requests use them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from missionlog.agents.environment import programs, scratch
from missionlog.agents.environment.copying import copy_for_fork
from missionlog.agents.files import folders, placing
from missionlog.agents.files.contents import FilesError
from missionlog.agents.files.disk import Disk
from missionlog.agents.files.mission_files import MissionFiles
from missionlog.agents.files.pool import for_requests
from missionlog.agents.files.recorded_files import LogBeforeStart, RecordedFiles
from missionlog.agents.files.transfer import Transfer
from missionlog.commands.handlers.directories import NewMission, TakenOver
from missionlog.commands.handlers.missions import MISSION_ID
from missionlog.commands.runtime.writer import Writer
from missionlog.consumers.jobs.volumes import Volume
from missionlog.domain.mission import events as e
from missionlog.domain.mission.files.changes import FileChange, earliest
from missionlog.domain.mission.rules import files as rules
from missionlog.domain.mission.rules.files import StoredChanges
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Conflict
from missionlog.projections.queries.file_history import FileHistory, FileStep, file_history
from missionlog.store.errors import Undecodable
from missionlog.store.log.streams import mission_stream, subject_of, workspace_of


class HostDirectories:
    """It is what the commands know as `Directories`."""

    def __init__(self, writer: Writer, data: Path, volume: Volume) -> None:
        self._writer, self._data, self._volume = writer, data, volume

    def path_of(self, mission: Mission) -> Path:
        return self._volume.path_of(mission)

    async def open(self, mission: Mission) -> RecordedFiles:
        directory = self.path_of(mission)
        protected = await for_requests.run(mission.id, programs.installed_in, directory)
        return await RecordedFiles.open(self._writer, for_requests, self._data, mission, directory, protected)

    async def own_changes(self, mission: Mission) -> list[FileChange]:
        return (await file_history(self._writer.repository, mission)).standing().changes

    async def place(self, new: NewMission, directory: Path, given: StoredChanges) -> StoredChanges:
        files, log = await self._files_of(new, directory, given), LogBeforeStart(self._writer, new.id)
        try:
            placed = await for_requests.run(new.id, placing.place, files, directory, given.changes, log)
        except FilesError as error:
            raise Conflict(f"files: {error}") from None
        new.if_refused.push_async_callback(for_requests.run, new.id, files.undo, placed, log)
        return given._replace(changes=placed)

    async def make(self, new: NewMission, given: StoredChanges) -> Path:
        directory = self._own_path(new.id)
        await for_requests.run(new.id, (await self._files_of(new, directory, given)).restore, given.changes)
        return directory

    async def _files_of(self, new: NewMission, directory: Path, given: StoredChanges) -> MissionFiles:
        protected = await for_requests.run(new.id, programs.installed_in, directory)
        files = await for_requests.run(new.id, MissionFiles, self._data, new.workspace, new.id, directory, protected)
        transfer = Transfer(self._writer.database, new.stream, files.contents, for_requests)
        await transfer.fetch(given.changes, given.pieces)
        return files

    async def take_over(self, new: NewMission, earlier: Mission, version: int) -> TakenOver:
        """The log is enough for a directory that is in it. A copy is better, as it also has what is not recorded."""
        is_in_log = earlier.has_directory_in_log and not (
            earlier.lifecycle.purged and earlier.files.directory_changed_at
        )
        is_copied = await self._copy(new, earlier, is_needed=not is_in_log)
        now: Mission = (await self._writer.repository.get(mission_stream(earlier.workspace, earlier.id))).state
        if is_in_log and is_copied and len(now.work.granted) > len(earlier.work.granted):  # a job has begun meanwhile
            await self.remove(new.workspace, new.id)
            is_copied = False
        # It is read after the copy was made, so it has every merge that the copy has.
        kept, later = _split(await file_history(self._writer.repository, now), now, version)
        if later.steps and earlier.lifecycle.purged:
            raise Conflict("the mission was purged, so its files cannot be had as they were then; fork it as it is now")
        if later.steps and is_copied:
            await self._take_back(now, later, self._own_path(new.id))
        merges = [rules.repeated(step.event, f"{now.id}-{step.version}") for step in kept]
        if is_in_log:
            return TakenOver(self._volume.own_directory(new.id) if is_copied else None, merges)
        directory = e.Directory(volume=self._volume.name, path=str(self._own_path(new.id)))
        return TakenOver(directory, [] if earlier.lifecycle.purged else merges)

    async def _copy(self, new: NewMission, earlier: Mission, is_needed: bool) -> bool:
        source, is_here = self.path_of(earlier), bool(earlier.directory and self._volume.holds(earlier.directory))
        if not (is_here and await for_requests.run(earlier.id, source.is_dir)):
            if is_needed and earlier.has_directory_in_log:
                raise Conflict("the mission was purged, and its directory is not on this server's volume")
            if is_needed and earlier.spec.workdir:
                raise Conflict(f"the mission's directory {source} is gone, so it cannot be copied")
            return False
        if not is_needed:
            if earlier.jobs_touching_files:  # the copy would have work that the log lacks
                return False
            await self.open(earlier)  # which brings it up to date
        try:
            await for_requests.run(earlier.id, copy_for_fork, source, self._own_path(new.id), self._data)
        except (OSError, RecursionError) as error:
            raise Conflict(f"the mission's directory cannot be copied: {error}") from None
        return True

    async def _take_back(self, mission: Mission, later: FileHistory, copy: Path) -> None:
        files, wanted = await self.open(mission), earliest(later.changes)
        await files.transfer.fetch([FileChange(path=path, after=was) for path, was in wanted.items()], later.pieces)
        await files.run(Disk(copy, files.on_disk.contents, secrets=files.on_disk.secrets).force, wanted)

    async def remove(self, workspace: str, mission_id: str, keep: e.Directory | None = None) -> None:
        await for_requests.run(mission_id, self._remove, workspace, mission_id, keep)

    def _remove(self, workspace: str, mission_id: str, keep: e.Directory | None) -> None:
        folders.purge(self._data, workspace, mission_id)
        for diff in (self._data / "runs" / mission_id).glob("changes.*"):  # which the command line saves
            diff.unlink(missing_ok=True)
        own = self._own_path(mission_id)
        is_kept = keep and (not keep.is_in_log or self._volume.holds(keep) or self._volume.has_in_data_directory(keep))
        if not is_kept and own.exists():
            programs.remove_tree(own)

    async def remove_erased(self, stream: str, directories: Sequence[str]) -> None:
        await for_requests.run(subject_of(stream), self._remove_erased, stream, directories)

    def _remove_erased(self, stream: str, directories: Sequence[str]) -> None:
        """Only places in the data directory that are named after a mission, so never a directory of the user's."""
        workspace, mission_id = workspace_of(stream), subject_of(stream)
        if not all(re.fullmatch(MISSION_ID, name) for name in (mission_id, *directories)):
            raise Undecodable(f"the erasure of {stream} names a directory that is no mission's")
        folders.purge(self._data, workspace, mission_id)
        scratch.remove_abandoned(self._data)
        places = [
            folders.folder_of(self._data, workspace, mission_id),
            self._data / "runs" / mission_id,
            *self._data.glob(f"worktrees/{mission_id}-*"),  # the experiments of 0.2.0
            *map(self._own_path, directories),
        ]
        for place in filter(os.path.lexists, places):
            programs.remove_tree(place)
            if os.path.lexists(place):
                raise Conflict(f"the mission is erased, but {place} could not be removed; mend that, and ask again")

    def _own_path(self, mission_id: str) -> Path:
        return Path(self._volume.own_directory(mission_id).path)


def _split(history: FileHistory, mission: Mission, version: int) -> tuple[Sequence[FileStep], FileHistory]:
    """The changes to the directory up to the version, and those after it. What was one commit stays together."""
    steps = history.of_directory().steps
    count = sum(step.version <= version or step.time == mission.created_at for step in steps)
    while 0 < count < len(steps) and _is_rest_of(steps[count - 1], steps[count]):
        count += 1
    return steps[:count], FileHistory(steps[count:])


def _is_rest_of(step: FileStep, following: FileStep) -> bool:
    return (following.version, following.time, following.event.task) == (step.version + 1, step.time, step.event.task)
