"""Puts the files that a mission is given into a person's directory."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from missionlog.agents.files.contents import FilesError
from missionlog.agents.files.disk import Disk, Unrecordable
from missionlog.agents.files.journal import MergeLog
from missionlog.agents.files.mission_files import MissionFiles
from missionlog.domain.mission.files.changes import FileChange, inverse, is_directory, is_file


def place(files: MissionFiles, directory: Path, given: Sequence[FileChange], log: MergeLog) -> list[FileChange]:
    """All or nothing. Gives the changes to record, in which a file that was there already is its own `before`."""
    changes = _against(Disk(directory, files.contents), given)
    if conflicts := files.undo(inverse(changes), log).conflicts:  # unlike a merge, an undo allows conflict markers
        raise FilesError(str(conflicts[0]))
    return changes


def _against(disk: Disk, given: Sequence[FileChange]) -> list[FileChange]:
    changes = []
    for change in given:
        with suppress(Unrecordable):
            found = disk.version(change.path)
            if found is None:
                changes.append(change)
                continue
            if is_directory(found) and is_directory(change.after):
                continue
            if is_file(found) and is_file(change.after) and found.sha256 == change.after.sha256:
                changes.append(FileChange(path=change.path, before=found, after=found))
                continue
        raise FilesError(f"{change.path!r} is in {disk.root} already, and differs; move it away, or give another path")
    return changes
