"""A private copy of a mission's directory. It lies in a slot, which the mission's tasks use one after another."""

import os
import shutil
import stat
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, unquote

from missionlog.agents.environment import programs
from missionlog.agents.environment.copying import copy_directory
from missionlog.agents.files.disk import PLAIN_DIRECTORY, Disk, Unrecordable, from_os, to_os, unless_gone
from missionlog.agents.files.index import TreeIndex, stamp_of
from missionlog.agents.files.layout import READ_ONLY, Layout, exceeds, is_environment
from missionlog.agents.files.slots import Slot
from missionlog.agents.files.tracker import Tracker, seconds_until_settled
from missionlog.agents.secrets import covers
from missionlog.domain.mission.files import paths
from missionlog.domain.mission.files.changes import FileChange, FileVersion, Unrecorded, is_directory

MAX_COPIED_OUTPUT = (20_000, 2**30)  # entries and bytes in a folder of build output; a larger one starts absent


@dataclass(frozen=True)
class Bind:
    """A sandbox shows `source` at `target`."""

    source: Path
    target: Path
    writable: bool


class PrivateCopy:
    """`MissionFiles` opens it. Its methods may be called from any thread, also while commands run in it."""

    def __init__(
        self,
        slot: Slot,
        directory: Disk,
        layout: Layout,
        left_out: list[Unrecorded],
        owner: str | None,
        data: str | None,
    ):
        """`data` is the path of missionlog's data directory, if that lies in the directory."""
        self._data = data
        self.slot, self.owner, self.path = slot, owner, slot.folder / "tree"
        self._left_out = left_out  # of the directory
        self._directory, self._environments = directory, slot.folder.parent.parent / "environments"
        self._built = slot.folder.parent.parent / "built"
        self._held_out_mark = slot.folder / "held-out"
        self._borrowed: Mapping[str, Path] = {}
        self._installed: Mapping[str, Path] = {}
        self._taken: set[str] = set()  # environments that lie in the copy itself
        self._is_new = not self.path.exists()
        self.path.mkdir(exist_ok=True)
        self.path.chmod(0o755)
        assert directory.secrets
        self.secrets = directory.secrets
        self._disk = Disk(self.path, directory.contents, secrets=self.secrets, on_secret="withhold copies")
        self.tracker = Tracker(self._disk, layout, slot.folder / "index", watch=owner is not None)
        self._index = self.tracker.index

    def changes(self, only: Iterable[str] | None = None, *, thorough: bool = False) -> list[FileChange]:
        """See `Tracker.changes`."""
        return self.tracker.changes(only, thorough=thorough)

    def unrecorded(self) -> list[Unrecorded]:
        """What is in the copy, as of the last `changes`, that no merge will carry. Caches are not worth a mention."""
        mounted = {*self._mounted(), self._data}
        found = self.tracker.unrecorded()
        return [each for each in found if each.reason != "cache" and each.path not in mounted]

    def binds(self) -> list[Bind]:
        """The copy at the directory's own path, and then what is shown inside it.

        Call it just before a sandbox starts, while nothing runs in the copy. It makes the mount points, and leaves out
        any that is a link or lies behind one.
        """
        found = [Bind(self.path, self._directory.root, writable=True)]
        with self.tracker.lock:
            for path, bind in sorted(self._mounted().items()):
                with suppress(PermissionError), unless_gone():
                    if self._make_mount_point(path, stat.S_IFMT(bind.source.lstat().st_mode)):
                        found += [bind, *self._covers_inside(path, bind)]
        return found

    def data_to_hide(self) -> list[Bind]:
        """As `binds`, for a data directory in the directory. A sandbox covers it, and shows a job's folders in it."""
        with self.tracker.lock, suppress(PermissionError), unless_gone():
            if self._data and self._make_mount_point(self._data, stat.S_IFDIR):
                return [Bind(place := self._directory.place(self._data), place, writable=False)]
        return []

    def _covers_inside(self, path: str, bind: Bind) -> list[Bind]:
        """Stand-ins for the secrets in a folder of the person's that is shown as it is."""
        reason = next((each.reason for each in self._left_out if each.path == path), None)
        if reason not in ("repository", "data", "environment") or bind.source != bind.target:
            return []
        inside = covers.covers_inside(self.secrets, to_os(path), bind.source, is_deep=reason != "environment")
        return [Bind(cover, bind.target / inner, writable=False) for inner, cover in inside.items()]

    @cached_property
    def _stand_ins(self) -> dict[str, Path]:
        """What is shown at the path of each file with secrets: the file itself only if the mission has opened it."""
        places = {each.path: self._directory.place(each.path) for each in self._left_out if each.reason == "secret"}
        return {path: covers.cover_for(self.secrets, to_os(path), place) or place for path, place in places.items()}

    def links(self) -> list[Bind]:
        """In place of `binds`, where no path can be bound: what would be shown inside the copy is linked in."""
        found = []
        with self.tracker.lock:
            for path, bind in sorted(self._mounted().items()):
                if not self._index.get(path):
                    self.tracker.layout.fixed.setdefault(path, "environment")  # or the link would be recorded
                    with suppress(PermissionError), unless_gone(), self._disk.writable_parent(path) as (folder, name):
                        with suppress(FileExistsError):
                            os.symlink(bind.source, name, dir_fd=folder)
                        if self._disk.place(path).is_symlink():
                            found.append(bind)
        return found

    def borrow(self, places: Mapping[str, Path]) -> None:
        """These are shown read-only at their paths in the copy, too."""
        self._borrowed = places

    def show_installed(self, environments: Mapping[str, Path]) -> None:
        """What `setup` has installed is shown read-only, in place of whatever else has its path."""
        self._installed = environments

    def take_environments(self) -> None:
        """Copies the environments in, so that an installer can change or replace them. Those of tasks are left out."""
        for path, bind in self._mounted().items():
            if is_environment(bind.source) and not self._index.get(path) and not self._disk.place(path).is_symlink():
                self._taken.add(path)
                self._disk.discard(path)
                if bind.source.parent != self._environments:
                    with self._disk.writable_parent(path):
                        programs.copy_tree(bind.source, self._disk.place(path))
                    for cover in self._covers_inside(path, bind):
                        place = self.path / cover.target.relative_to(self._directory.root)
                        place.unlink()
                        shutil.copy(cover.source, place)

    def shows_what_tasks_installed(self) -> bool:
        return any(self._environments.glob("*"))

    def is_recorded(self, place: Path) -> bool:
        return self._index.get(from_os(place.relative_to(self.path))) is not None

    def keep_built(self, folders: Iterable[Path]) -> None:
        """Moves build output out, for the mission's later copies to start from."""
        self._built.mkdir(exist_ok=True)
        for folder in folders:
            with suppress(OSError):  # it lay inside another, or one has been kept already
                folder.rename(self._built / quote(from_os(folder.relative_to(self.path)), safe=""))

    def keep_environments(self, target: Path | None = None) -> None:
        """Moves new `node_modules` and the like to where the mission's later copies see them. End the sandbox first."""
        target = target or self._environments
        target.mkdir(exist_ok=True)
        for each in self.unrecorded():
            if each.reason == "environment":
                with suppress(OSError), self._disk.writable_parent(each.path) as (folder, name):  # unless it has one
                    os.rename(name, target / quote(each.path, safe=""), src_dir_fd=folder)

    def close(self) -> None:
        """A task's copy stays as it is for that task, until `MissionFiles.release`."""
        self.tracker.close()
        self.slot.lock.release()

    def clear(self) -> None:
        """Finds out what the last user left, and removes what is unrecorded. Only a task inherits build output."""
        self.tracker.snapshot()
        inherits = self.owner is not None and not self._held_out_mark.exists()
        with self._index.transaction:
            for each in self._index.unrecorded():
                if each.reason != "output" or not inherits:
                    self._discard(each.path)
        self._held_out_mark.unlink(missing_ok=True)

    def withhold_output(self) -> None:
        """Call it before held-out tests run here. What is built from them must not be left for a task."""
        self._held_out_mark.touch()

    def fill(self, source: TreeIndex, instead: Mapping[str, FileVersion | None]) -> None:
        """Makes the recorded files those of `source`, apart from the paths in `instead`."""
        with self.tracker.lock, self._index.transaction:
            for path, version, mtime_ns in self._index.differences(source):
                # An old mtime would hide the change from a build that has already run here.
                self._put(path, version, mtime_ns if self._is_new else None)
            self._is_new = False
            for path, version in sorted(instead.items()):
                for parent in paths.parents(path) if version else ():
                    if not is_directory(self._index.get(parent)):
                        self._put(parent, PLAIN_DIRECTORY)
                if self._index.get(path) != version:
                    self._put(path, version)
        os.utime(self.slot.folder)
        time.sleep(seconds_until_settled(self.slot.folder.stat().st_ctime_ns))  # then the new stamps can be trusted

    def copy_output(self, data: Path) -> None:
        """So that the first build is not a cold one. Nothing may be running in the copy."""
        for kept in self._built.glob("*"):
            path = unquote(kept.name)
            parent = paths.split(path)[0]
            if not self._disk.status(path) and (not parent or is_directory(self._index.get(parent))):
                programs.copy_tree(kept, self._disk.place(path))
        for path in (each.path for each in self._left_out if each.reason == "output"):
            source, parent = self._directory.place(path), paths.split(path)[0]
            if self._disk.status(path) or (parent and not is_directory(self._index.get(parent))):
                continue
            try:
                version, status = self._directory.version(path), self._directory.status(path)
                if is_directory(version) and not exceeds(source, *MAX_COPIED_OUTPUT):
                    copy_directory(source, self._disk.place(path), skipped=data)
                    covers.cover_in_copy(self.secrets, to_os(path), self._disk.place(path))
                elif version and status and not is_directory(version):
                    with self._disk.writable_parent(path) as (folder, name):
                        self._disk.create(folder, name, version, mtime_ns=status.st_mtime_ns)
            except (OSError, Unrecordable):
                self._disk.discard(path)  # the build makes it again

    def new_place_of(self, directory: TreeIndex, version: FileVersion) -> str | None:
        """The directory's one file with this content that the copy lacks. An older twin is another file."""
        with self.tracker.lock:
            new = [path for path in directory.with_content(version.sha256) if not self._index.get(path)]
        return new[0] if len(new) == 1 else None

    def _put(self, path: str, version: FileVersion | None, mtime_ns: int | None = None) -> None:
        if not self._is_new and not (is_directory(version) and is_directory(self._index.get(path))):
            self._discard(path)
        if version:
            with self._disk.writable_parent(path) as (folder, name):
                self._disk.create(folder, name, version, mtime_ns=mtime_ns)
                self._index.put(path, version, stamp_of(os.lstat(name, dir_fd=folder)))

    def _discard(self, path: str) -> None:
        self._disk.discard(path)
        self._index.empty_folder(path)
        self._index.put(path, None)
        self._index.set_unrecorded(path, None)

    def _mounted(self) -> dict[str, Bind]:
        root = self._directory
        kept = {unquote(place.name): place for place in self._environments.glob("*")}
        found = {path: Bind(place, root.place(path), writable=self.owner is not None) for path, place in kept.items()}
        for each in self._left_out:
            if each.reason in READ_ONLY and root.status(each.path):
                place = root.place(each.path)
                found[each.path] = Bind(self._stand_ins.get(each.path, place), place, writable=False)
        for path, place in {**self._borrowed, **self._installed}.items():
            found[path] = Bind(place, root.place(path), writable=False)
        return {path: bind for path, bind in found.items() if path not in self._taken}

    def _make_mount_point(self, path: str, kind: int) -> bool:
        """It has no permissions, so it is not recorded as an empty file if a command moves its folder."""
        if kind not in (stat.S_IFDIR, stat.S_IFREG) or self._index.get(path):
            return False
        with self._disk.writable_parent(path) as (folder, name):
            with suppress(FileExistsError):
                if kind == stat.S_IFDIR:
                    os.mkdir(name, 0, dir_fd=folder)
                else:
                    os.close(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0, dir_fd=folder))
            return stat.S_IFMT(os.lstat(name, dir_fd=folder).st_mode) == kind
