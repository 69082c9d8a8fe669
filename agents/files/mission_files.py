"""One mission's files on this host: the way in to this package. Every call blocks, so run it in a thread.

    files = MissionFiles(data, workspace, mission, directory)
    copy = files.open_copy(task, recorded)       # start a sandbox with copy.binds()
    recorded += copy.changes()                   # after each call that can write; store these in the log
    plan = files.merge(recorded, log, copy)      # with plan.conflicts: rebase, record, and refill
    copy.close(); files.release(task)

Changes that come from the log need their contents here first: `add` what `files.contents.missing(changes)` names.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import unquote
from uuid import uuid4

from missionlog.agents.environment import programs
from missionlog.agents.files import commits, git
from missionlog.agents.files.contents import ContentMissing, Contents, FilesError
from missionlog.agents.files.copies import PrivateCopy
from missionlog.agents.files.disk import Disk, from_os
from missionlog.agents.files.folders import folder_of, note_of
from missionlog.agents.files.index import TreeIndex
from missionlog.agents.files.journal import Journal, Merge, MergeLog
from missionlog.agents.files.layout import Layout, must_fit, settled_in
from missionlog.agents.files.merging import MergePlan, plan_merge
from missionlog.agents.files.slots import Slot
from missionlog.agents.files.tracker import Tracker
from missionlog.agents.secrets.known import SEAL_BYTES, Secrets
from missionlog.domain.mission.files import paths
from missionlog.domain.mission.files.changes import (
    FileChange,
    FileConflict,
    FileVersion,
    Unrecorded,
    hashes,
    inverse,
    latest,
    net,
)

MERGE_ATTEMPTS = 3


class MissionFiles:
    """It holds nothing open, and is cheap to make. `protected` are further places that agents may only read."""

    def __init__(self, data: Path, workspace: str, mission: str, directory: Path, protected: Iterable[Path] = ()):
        self._data, self._workspace, self._mission = data.resolve(), workspace, mission
        self._folder = folder_of(data, workspace, mission)
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.contents = Contents(self._folder / "contents")
        self.contents.folder.mkdir(exist_ok=True)
        self.secrets = Secrets(self.contents.folder, directory.resolve())
        self._disk = Disk(self.secrets.directory, self.contents, secrets=self.secrets)
        self._for_agents = Disk(self._disk.root, self.contents, secrets=self.secrets, on_secret="withhold")
        self._protected = [self._data, *(place.resolve() for place in protected)]
        self._journal = Journal.of(self._data, self._disk.root)
        self._settled: Layout | None = None
        if self._disk.root == self._data:
            raise FilesError(f"{directory} is missionlog's own data directory, so no mission can work in it")

    def note_in_use(self) -> None:
        """So that what a job leaves here is found, and cleared, once the mission has settled."""
        note = note_of(self._data, self._workspace, self._mission)
        note.parent.mkdir(mode=0o700, exist_ok=True)
        note.write_text(json.dumps([self._workspace, self._mission, str(self._disk.root)]), encoding="utf-8")

    def clear(self, changes: Sequence[FileChange]) -> None:
        """For a settled mission: removes its copies, and all contents but those of `changes`, which may be in use."""
        parts = [self._folder / name for name in ("copies", "environments", "tools", "built", "in-place", "guests")]
        with self._journal.lock():
            for part in filter(Path.exists, [*parts, *self._folder.glob("snapshot*")]):
                programs.remove_tree(part)
            self.contents.keep_only(hashes(changes))
            if self.secrets.folder.exists() and not any(
                side and side.size == SEAL_BYTES for c in changes for side in (c.before, c.after)
            ):
                programs.remove_tree(self.secrets.folder)  # no undo will need them
        note_of(self._data, self._workspace, self._mission).unlink(missing_ok=True)

    def find_secrets(self, opened: Sequence[str]) -> None:
        """Before anything is shown to an agent. `opened` is the mission's `sandbox.read`."""
        self.secrets.opened = opened
        self.secrets.learn_opened()
        with suppress(FilesError):  # the first write says what is wrong
            self._layout()

    def snapshot(self) -> list[Unrecorded]:
        """Reads the directory, and gives what is left out. Optional: it takes the slow first look ahead of need."""
        with self._journal.lock(), closing(self._tracker(self._folder / "snapshot")) as tracker:
            tracker.snapshot()
            data = self._in_directory(self._data)
            return [each for each in tracker.unrecorded() if each.path != data]

    def read_only(self) -> list[Unrecorded]:
        """As the mission first found the directory."""
        found, data = self._layout().read_only, self._in_directory(self._data)
        return [Unrecorded(path=path, reason=reason) for path, reason in found.items() if path != data]

    def versions(self, is_wanted: Callable[[str], bool], commit: str | None = None) -> dict[str, FileVersion | None]:
        """Of some of the files in the directory as it is now, or in a git commit."""
        self.snapshot()
        with self._source(commit) as index:
            return {path: index.get(path) for path in list(index.files()) if is_wanted(path)}

    def open_copy(
        self,
        owner: str,
        recorded: Sequence[FileChange] = (),
        *,
        commit: str | None = None,
        base: Mapping[str, FileVersion | None] = {},
    ) -> PrivateCopy:
        """The task's copy as it was left or, failing that, the directory (or a git commit) with its recorded changes.

        In a new copy, the paths in `base` start as given there, and changes to them count from that.
        Call `changes()` on it at once: that gives what a crash kept from being recorded, and starts the watching.
        """
        return self._open(owner, net(recorded), latest(net(recorded)), commit, base)

    def kept_environments(self) -> list[str]:
        """The paths of the tool environments that tasks have installed, which later copies are shown."""
        return sorted(unquote(place.name) for place in self._folder.glob("environments/*"))

    def has_copy(self, owner: str) -> bool:
        return any(slot.owner() == owner for slot in Slot.all_in(self._folder / "copies"))

    def throwaway_copy(self, put_back: Mapping[str, FileVersion | None] = {}, commit: str | None = None) -> PrivateCopy:
        """The directory (or a git commit), with some paths as given. It inherits nothing that was run before."""
        return self._open(None, [], {paths.valid_path(path): version for path, version in put_back.items()}, commit, {})

    def in_place_folder(self) -> Path:
        """For the locks and marks of those who work in the directory itself."""
        (self._folder / "in-place").mkdir(exist_ok=True)
        return self._folder / "in-place"

    def track_in_place(self) -> Tracker:
        """It goes on from the last look of any earlier one. Its `snapshot()` passes over what has changed since."""
        with self._journal.lock():
            index = self.in_place_folder() / "index"
            return Tracker(self._disk, self._layout_for(index), index, watch=True)

    def release(self, owner: str) -> None:
        """The task is over, so its copy may be reused."""
        for slot in Slot.all_in(self._folder / "copies"):
            if slot.owner() == owner:
                slot.set_owner(None)

    def merge(self, changes: Sequence[FileChange], log: MergeLog, copy: PrivateCopy | None = None) -> MergePlan:
        """Merges the changes into the directory, unless the plan that it gives has conflicts.

        `log.record` is not called if nothing would change. Given the task's copy, an edit follows a moved file.
        """
        return self._merge(changes, log, copy, is_agents=True)

    def undo(self, merged: Sequence[FileChange], log: MergeLog) -> MergePlan:
        """Takes back changes that were made to the directory, given oldest first. To redo, undo what this gives."""
        return self._merge(inverse(merged), log, None, is_agents=False)

    def rebase(self, copy: PrivateCopy, recorded: Sequence[FileChange]) -> tuple[list[FileChange], list[FileConflict]]:
        """The task's work as changes to the directory as it is now, with each conflict marked up.

        Record these in place of the task's changes so far, and then `refill` the copy, or else close it.
        """
        self.snapshot()
        with self._journal.lock():
            plan = self._plan(recorded, copy, is_agents=True)
        copy.slot.set_owner(None)  # if what follows is cut short, the copy is made again from the log
        return plan.marked_up or plan.changes, plan.conflicts

    def refill(self, copy: PrivateCopy, rebased: list[FileChange]) -> None:
        with copy.tracker.lock, closing(TreeIndex(self._folder / "snapshot")) as source:
            copy.fill(source, latest(rebased))
            copy.slot.begin(copy.tracker, copy.owner, rebased)

    def restore(self, merged: Sequence[FileChange], version: int = 0) -> None:
        """Makes each path what the changes last made it, whatever is there. Only for a directory that missionlog made.

        Give all of the changes, not their net sum, so that a file which came and went is removed. It can be repeated.
        """
        wanted = latest(merged)
        self.contents.must_have(wanted.values())
        with self._journal.lock():
            if self.restored_version() is None:
                self.note_restored(0)
            self._disk.root.mkdir(parents=True, exist_ok=True)
            if not version or version > (self.restored_version() or 0):  # or a merge here has overtaken this
                self._disk.force(wanted)
                self.note_restored(version)

    def restored_version(self) -> int | None:
        """The mission's version that the directory is up to date with. None if it has to be made from the start."""
        with suppress(FileNotFoundError, ValueError):  # a power cut can leave the file empty
            return int((self._folder / "version").read_text()) if self._disk.root.is_dir() else None
        return None

    def note_restored(self, version: int) -> None:
        draft = self._folder / f"version-{uuid4().hex}"
        draft.write_text(str(version))
        draft.replace(self._folder / "version")

    def commit(
        self,
        merged: Sequence[FileChange],
        message: str,
        branch: str | None = None,
        environment: Mapping[str, str] = os.environ,
    ) -> commits.Committed:
        """One commit of these changes on top of HEAD. With `branch` it goes on that new branch, and HEAD stays.

        `environment` is searched for git's variables that name the author. No hook is run, and nothing is signed.
        """
        try:
            with self._journal.lock():
                return commits.commit(self._disk, merged, message, branch, environment)
        except git.GitError as error:
            raise FilesError(str(error)) from error

    def git_tree(self, parent: str, changes: Sequence[FileChange]) -> str:
        """For an experiment: the id of the git tree that is the commit `parent` with these changes."""
        return commits.tree_with(self._disk, parent, changes)

    def _merge(
        self, changes: Sequence[FileChange], log: MergeLog, copy: PrivateCopy | None, *, is_agents: bool
    ) -> MergePlan:
        with self._journal.lock():
            self._journal.recover(log)
            for _ in range(MERGE_ATTEMPTS):
                plan = self._plan(changes, copy, is_agents=is_agents)
                merge = Merge(
                    id=uuid4().hex, workspace=self._workspace, mission=self._mission, changes=(*plan.changes,)
                )
                if not plan.changes or self._journal.carry_out(merge, self._disk, log):
                    return plan
        raise FilesError("something else keeps changing the same files, so nothing was merged")

    def _plan(self, changes: Sequence[FileChange], copy: PrivateCopy | None, *, is_agents: bool) -> MergePlan:
        self.contents.must_have(side for change in net(changes) for side in (change.before, change.after))
        closed = set(map(self._in_directory, self._protected))
        for change in changes:
            if closed.intersection([*paths.parents(change.path), change.path]):
                raise FilesError(f"{change.path} is among missionlog's own files, which a mission may not change")
        tree = self._for_agents if is_agents else self._disk
        plan = partial(plan_merge, tree, self.contents, changes, is_agents=is_agents)
        first = plan()
        if not copy or all(conflict.kind != "delete/edit" for conflict in first.conflicts):
            return first
        with closing(self._tracker(self._folder / "snapshot")) as tracker:  # what seems deleted may have been moved
            tracker.snapshot()
            return plan(moved_to=partial(copy.new_place_of, tracker.index))

    def _open(
        self,
        owner: str | None,
        recorded: list[FileChange],
        instead: dict[str, FileVersion | None],
        commit: str | None,
        base: Mapping[str, FileVersion | None],
    ) -> PrivateCopy:
        self.contents.must_have(instead.values())
        left_out, slot = self.snapshot(), Slot.take(self._folder / "copies", owner)
        with ExitStack() as on_error:
            on_error.callback(slot.lock.release)
            on_error.callback(slot.empty_unless_owned)  # what is half made must not stand in the next attempt's way
            copy = PrivateCopy(slot, self._for_agents, self._layout(), left_out, owner, self._in_directory(self._data))
            on_error.callback(copy.tracker.close)
            if not (slot.is_intact() and copy.tracker.resume(recorded)):
                slot.set_owner(None)
                copy.clear()
                with self._source(commit) as source:
                    copy.fill(source, self._usable(base, left_out) | instead)
                if commit is None:
                    copy.copy_output(self._data)
                slot.begin(copy.tracker, owner, recorded)
            on_error.pop_all()
        return copy

    def _usable(
        self, versions: Mapping[str, FileVersion | None], left_out: list[Unrecorded]
    ) -> dict[str, FileVersion | None]:
        """Those that are of recorded paths, and whose contents are here."""
        closed = {each.path for each in left_out}
        return {
            path: version
            for path, version in versions.items()
            if closed.isdisjoint([*paths.parents(path), path])
            and not self.contents.missing([FileChange(path=path, after=version)])
        }

    @contextmanager
    def _source(self, commit: str | None) -> Iterator[TreeIndex]:
        if commit is None:
            with closing(TreeIndex(self._folder / "snapshot")) as index:
                try:
                    yield index
                except ContentMissing:  # the next snapshot reads it again
                    with index.transaction:
                        index.forget_stamps()
                    raise
        else:
            with commits.index_of(self._disk, commit) as index:
                yield index

    def _tracker(self, index: Path) -> Tracker:
        return Tracker(self._for_agents, self._layout_for(index), index, watch=False)

    def _layout_for(self, index: Path) -> Layout:
        if not index.exists():
            must_fit(self._disk, self._layout())
        return self._layout()

    def _layout(self) -> Layout:
        if not self._disk.root.is_dir():
            raise FilesError(f"the directory {self._disk.root} does not exist")
        self._settled = self._settled or settled_in(self._folder / "layout.json", self._disk, self._protected)
        return self._settled

    def _in_directory(self, place: Path) -> str | None:
        return from_os(place.relative_to(self._disk.root)) if self._disk.root in place.parents else None
