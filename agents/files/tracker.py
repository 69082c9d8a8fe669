"""Finds what has changed in a tree since the last look, and keeps the content of all that it sees."""

import os
import stat
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from missionlog.agents.files.contents import FilesError
from missionlog.agents.files.disk import Disk, Unrecordable, names_in, unless_gone
from missionlog.agents.files.index import UNKNOWN, TreeIndex, stamp_of
from missionlog.agents.files.layout import Layout
from missionlog.agents.files.watcher import Watcher
from missionlog.domain.mission.files import paths
from missionlog.domain.mission.files.changes import FileChange, Reason, Unrecorded, inverse, is_directory, net

# For each folder, the names to read again. None stands for a comparison of stamps, there and all the way down.
Wanted = Mapping[str, set[str] | None]


def seconds_until_settled(ctime_ns: int) -> float:
    """File times move in ticks, so a second edit in the same tick would leave the same stamp."""
    tick = 0.02 if ctime_ns % 10**9 else 2.0
    return min(tick, max(0.0, ctime_ns / 1e9 + tick - time.time()))


class Tracker:
    """Its methods may be called from any thread."""

    def __init__(self, disk: Disk, layout: Layout, index: Path, *, watch: bool) -> None:
        self.disk, self.layout, self.index = disk, layout, TreeIndex(index)
        self.lock = threading.RLock()
        self._watcher = Watcher() if watch else None
        self._has_seen_all = False
        self._root = 0  # its inode at the last look

    def changes(self, only: Iterable[str] | None = None, *, thorough: bool = False) -> list[FileChange]:
        """What has changed since the last call, by path. Each change is given once, so record it or reopen the tree.

        With `only`, just those paths are looked at. `thorough` looks at every file, and so also finds the writes that
        the kernel does not announce: through a memory map that is still open, or a hard link that is gone again.
        """
        found: list[FileChange] = []
        with self._looking(is_partial=only is not None) as is_watched:
            wanted = self._touched(is_watched and not thorough) if only is None else self._leading_to(only)
            self._look(wanted, found.append)
            found = net(found)
            self.index.add_reported(found)
        return found

    def snapshot(self) -> None:
        """Takes the tree as it is now, so that what has changed so far is never given out."""
        with self._looking(is_partial=False) as is_watched:
            self._look(self._touched(is_watched), None)

    def resume(self, recorded: Sequence[FileChange]) -> bool:
        """Arranges for what was given out but never recorded to be found again.

        False if `recorded` is not what this tree gave out up to some point, as when another host has gone on meanwhile.
        """
        reported, wanted = self.index.reported(), net(recorded)
        # How the recorded changes differ from each shorter and shorter start of the reported ones.
        surplus: dict[str, list[FileChange]] = {}
        for change in net([*inverse(wanted), *reported]):
            surplus.setdefault(change.path, []).append(change)
        with self.lock, self.index.transaction:
            unrecorded = []
            while surplus and reported:
                unrecorded.append(change := reported.pop())
                if rest := net([*surplus.pop(change.path, []), *inverse([change])]):
                    surplus[change.path] = rest
            if surplus:
                return False
            for change in unrecorded:
                self.index.put(change.path, change.before)
            self.index.set_reported(wanted)
        self._has_seen_all = False
        return True

    def forget_reported(self) -> None:
        """All that was given out has been recorded, so `resume` counts from here."""
        with self.lock, self.index.transaction:
            self.index.set_reported([])

    def unrecorded(self) -> list[Unrecorded]:
        """What was left out at the last look."""
        with self.lock:
            return self.index.unrecorded()

    def close(self) -> None:
        with self.lock:
            self.index.close()
            if self._watcher:
                self._watcher.close()

    @contextmanager
    def _looking(self, *, is_partial: bool) -> Iterator[bool]:
        """Gives whether the watcher covers all since the last look. A look that fails uses up its news for nothing."""
        with self.lock:
            self.disk.root.mkdir(exist_ok=True)  # if a command has removed it, all that it held was deleted
            if not os.access(self.disk.root, os.R_OK | os.X_OK):
                raise FilesError("the working directory cannot be read; put its permissions back (chmod u+rwx .)")
            root, self._root = self._root, self.disk.root.stat().st_ino
            had_seen_all, self._has_seen_all = self._has_seen_all and root == self._root, False
            with self.index.transaction:
                yield had_seen_all
            self._has_seen_all = had_seen_all or not is_partial

    def _touched(self, is_watched: bool) -> Wanted:
        touched = self._watcher.touched() if self._watcher else None
        return touched if is_watched and touched is not None else {"": None}

    def _leading_to(self, only: Iterable[str]) -> Wanted:
        wanted: dict[str, set[str]] = {}
        for path in map(paths.valid_path, only):
            outermost_new = next((each for each in paths.parents(path) if not is_directory(self.index.get(each))), path)
            folder, name = paths.split(outermost_new)
            wanted.setdefault(folder, set()).add(name)
        return wanted

    def _look(self, wanted: Wanted, report: Callable[[FileChange], None] | None) -> None:
        waiting = sorted(wanted.items(), reverse=True)
        has_hard_link = False
        while waiting:
            folder, names = waiting.pop()
            if names is not None and folder and not is_directory(self.index.get(folder)):
                continue
            # A folder that has just gone, or been closed, is dealt with as an entry of its parent.
            with suppress(PermissionError), unless_gone(), self.disk.folder(folder) as descriptor:
                stamps, unrecorded = {}, self.index.unrecorded_in(folder)
                if names is None:
                    if self._watcher:
                        self._watcher.watch(folder, descriptor)
                    stamps = self.index.stamps(folder)
                for name in {*names_in(descriptor), *stamps, *unrecorded} if names is None else names:
                    status = _status(descriptor, name)
                    if status and stamps.get(name) == stamp_of(status) and name not in unrecorded:
                        is_folder = stat.S_ISDIR(status.st_mode)
                    else:
                        if name in unrecorded:
                            self.index.set_unrecorded(paths.join(folder, name), None)
                        is_folder = self._read(descriptor, paths.join(folder, name), status, report)
                    if is_folder:
                        waiting.append((paths.join(folder, name), None))
                    elif names and status and stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
                        has_hard_link = True
        if has_hard_link:  # the file's other names have changed too, unannounced
            self._look({"": None}, report)

    def _read(
        self, folder: int, path: str, status: os.stat_result | None, report: Callable[[FileChange], None] | None
    ) -> bool:
        """Brings one entry of the index up to date, and says whether it is a folder to look into."""
        before, after = self.index.get(path), None
        reason: Reason | None = None
        stamp = stamp_of(status) if status and not seconds_until_settled(status.st_ctime_ns) else UNKNOWN
        if status:
            is_folder = stat.S_ISDIR(status.st_mode)
            is_new = before is None or is_directory(before) != is_folder
            reason = self.layout.reason(self.disk, path, is_folder=is_folder, is_new=is_new)
            try:
                if not reason:
                    after = self.disk.read(folder, path, status)
            except Unrecordable as error:
                reason = error.reason
            except OSError as error:
                if (now := _status(folder, paths.split(path)[1])) and stamp_of(now) == stamp_of(status):
                    raise FilesError(f"{path} could not be recorded: {error.strerror}") from error
                return False  # it is being replaced, and the next look will see with what
            if reason:
                self.index.set_unrecorded(path, reason)
                if not is_new and reason != "special":
                    return False  # it is still there, so it must not be merged as a deletion
        if before is None and after is None:
            return False
        gone = self.index.empty_folder(path) if is_directory(before) and not is_directory(after) else []
        self.index.put(path, after, stamp, status.st_mtime_ns if status else 0)
        if report and before != after:
            for change in [*gone, FileChange(path=path, before=before, after=after)]:
                report(change)
        return is_directory(after)


def _status(folder: int, name: str) -> os.stat_result | None:
    try:
        return os.lstat(name if name.isascii() else paths.to_bytes(name), dir_fd=folder)
    except FileNotFoundError:
        return None
