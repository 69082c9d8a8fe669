"""Writes a merge into a directory, whole or not at all.

The order is: the journal, the log, the files, and the journal's removal. So a journal that is found after a crash
belongs to a merge that has touched nothing if the log lacks it, and otherwise to one that can be finished.
"""

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from hashlib import sha256
from itertools import groupby, islice
from pathlib import Path
from typing import Protocol

from filelock import FileLock

from missionlog.agents.files.contents import Contents, FilesError
from missionlog.agents.files.disk import GONE, Disk, Unrecordable, unless_gone
from missionlog.agents.files.index import stamp_of
from missionlog.agents.secrets.known import Secrets
from missionlog.domain.mission.files import paths
from missionlog.domain.mission.files.changes import FileChange, inverse, is_directory, is_file
from missionlog.domain.shared.fields import Value

WRITES_AT_ONCE = 32  # each holds two descriptors
SMALL_BYTES = 2**20


class Merge(Value):
    id: str
    workspace: str
    mission: str
    changes: tuple[FileChange, ...]  # to the directory, one for each path


class MergeLog(Protocol):
    """Each method blocks until the log has answered. The last two may be asked about any mission's merge."""

    def record(self, merge: Merge) -> None:
        """Stores the contents and the event. Nothing is written to the directory unless this returns."""

    def withdraw(self, merge: Merge) -> None:
        """Records that the merge did not happen after all. It may be called twice for one merge."""

    def is_recorded(self, merge: Merge) -> bool:
        """Whether it was recorded, and not withdrawn."""


class _JournalEntry(Value):
    directory: str  # these two are the bytes of a path, in hex
    contents: str
    merge: Merge


class _Outdated(Exception):
    """Somebody has changed a file since the plan."""


class Journal:
    """One directory's. Hold `lock()` from the plan to the end of `carry_out`."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._progress = file.with_suffix(".progress")  # it has one byte for each step that is done

    @classmethod
    def of(cls, data: Path, directory: Path) -> "Journal":
        (data / "merges").mkdir(mode=0o700, parents=True, exist_ok=True)
        return cls(data / "merges" / f"{sha256(bytes(directory)).hexdigest()[:32]}.json")

    @classmethod
    def unfinished(cls, data: Path) -> list["Journal"]:
        return [cls(file) for file in data.glob("merges/*.json")]

    def lock(self) -> FileLock:
        """It keeps out other threads and other processes. It cannot be taken twice."""
        return FileLock(self._file.with_suffix(".lock"))

    def carry_out(self, merge: Merge, disk: Disk, log: MergeLog) -> bool:
        """False if a file was edited since the plan. Then the directory is as it was, and the merge is withdrawn."""
        entry = _JournalEntry(directory=bytes(disk.root).hex(), contents=bytes(disk.contents.folder).hex(), merge=merge)
        self._progress.write_bytes(b"")
        with self._file.with_suffix(".partial").open("w", encoding="utf-8") as file:
            file.write(entry.model_dump_json())
            file.flush()
            os.fsync(file)
        os.replace(file.name, self._file)
        _sync(Disk(self._file.parent, disk.contents), "")
        log.record(merge)
        return self._finish(entry, log)

    def recover(self, log: MergeLog) -> None:
        if entry := self._entry():
            if not log.is_recorded(entry.merge):
                return self._remove()
            with suppress(FilesError):  # it has been withdrawn
                self._finish(entry, log)
        return None

    def forget(self, workspace: str, mission: str) -> None:
        if (entry := self._entry()) and (entry.merge.workspace, entry.merge.mission) == (workspace, mission):
            self._remove()

    def _finish(self, entry: _JournalEntry, log: MergeLog) -> bool:
        directory, contents = (Path(os.fsdecode(bytes.fromhex(each))) for each in (entry.directory, entry.contents))
        partial = f".missionlog-{entry.merge.id}"
        disk = Disk(directory, Contents(contents), partial, secrets=Secrets(contents, directory))
        steps = _steps(entry.merge.changes)
        folders = {paths.split(step.path)[0] for step in steps}
        path, failure = "", None
        with self._progress.open("ab", buffering=0) as progress:
            try:
                for folder in folders:
                    disk.remove_partial(folder)
                for batch in _batches(steps[progress.tell() :]):
                    with ExitStack() as ahead:
                        small = {step.path: step.after for step in batch if step.after and _is_small_write(step)}
                        with suppress(OSError, FilesError):  # the step that is at fault meets it again, and names it
                            ahead.enter_context(disk.drafts(small))
                        for step in batch:
                            path = step.path
                            _take(disk, step)
                            progress.write(b".")
            except (_Outdated, OSError, FilesError) as error:
                failure = error
                progress.truncate(0)
                for step in inverse(steps):
                    with suppress(_Outdated, OSError, FilesError):  # it was not reached, or is the person's by now
                        _take(disk, step)
        for folder in folders:
            _sync(disk, folder)
        if failure:
            log.withdraw(entry.merge)
        self._remove()
        if failure and not isinstance(failure, _Outdated):
            cause = failure.strerror if isinstance(failure, OSError) else failure
            raise FilesError(f"{path} could not be written, so nothing was changed: {cause}") from failure
        return failure is None

    def _entry(self) -> _JournalEntry | None:
        with suppress(FileNotFoundError):
            return _JournalEntry.model_validate_json(self._file.read_bytes())
        return None

    def _remove(self) -> None:
        self._file.unlink()
        self._progress.unlink(missing_ok=True)


def _steps(changes: Sequence[FileChange]) -> list[FileChange]:
    """Each is one call to the system. Removals come first, innermost first, to make room for the rest."""
    removals, writes = [], []
    for change in sorted(changes, key=lambda change: change.path):
        if change.before and (not change.after or is_directory(change.before) != is_directory(change.after)):
            removals.append(FileChange(path=change.path, before=change.before))
            change = FileChange(path=change.path, after=change.after)
        if change.after:
            writes.append(change)
    return removals[::-1] + writes


def _is_small_write(step: FileChange) -> bool:
    return is_file(step.after) and step.after.size <= SMALL_BYTES


def _batches(steps: Sequence[FileChange]) -> Iterator[list[FileChange]]:
    """Small files are batched only with each other, so the steps that make their folders have been taken."""
    for _, run in groupby(steps, key=_is_small_write):
        while batch := list(islice(run, WRITES_AT_ONCE)):
            yield batch


def _take(disk: Disk, step: FileChange) -> None:
    def stamp() -> int | None:
        status = disk.status(step.path)
        return stamp_of(status) if status else None

    def must_be_untouched() -> None:
        if stamp() != seen:
            raise _Outdated

    try:
        seen, current = stamp(), disk.version(step.path)
        if current == step.after:
            return
        if current != step.before:
            raise _Outdated
        if step.after:
            disk.write(step.path, step.after, must_be_untouched)
        else:
            must_be_untouched()
            disk.remove(step.path)
    except Unrecordable:
        raise _Outdated from None
    except OSError as error:
        if error.errno in (*GONE, errno.ENOTEMPTY):
            raise _Outdated from None
        raise


def _sync(disk: Disk, folder: str) -> None:
    with suppress(PermissionError), unless_gone(), disk.folder(folder) as descriptor:
        os.fsync(descriptor)
