"""Plans a three-way merge of changes into a tree as it is now. It writes nothing but contents."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from itertools import groupby, zip_longest
from typing import Protocol

from missionlog.agents.files.contents import Contents
from missionlog.agents.files.disk import PLAIN_DIRECTORY, Unrecordable
from missionlog.agents.files.ignores import MAX_RULES_BYTES
from missionlog.domain.mission.files import paths
from missionlog.domain.mission.files.changes import (
    ConflictKind,
    FileChange,
    FileConflict,
    FileVersion,
    is_directory,
    is_file,
    net,
)
from missionlog.domain.mission.files.lines import MAX_COMPARED_BYTES, text_lines
from missionlog.domain.mission.files.text_merge import count_markers, merge_lines

ASIDE = ".missionlog-conflict"  # ends the name of a task's version that could not be merged by lines
_RULES = (".gitignore", ".gitattributes", ".gitmodules")

# Where the other side has moved a file, unedited, if that is known.
MovedTo = Callable[[FileVersion], str | None]


class Tree(Protocol):
    def version(self, path: str) -> FileVersion | None: ...

    def names(self, path: str) -> list[str]: ...


@dataclass(frozen=True)
class MergePlan:
    """With conflicts there are no `changes`. Then `marked_up` is what a worker needs in its copy to resolve them."""

    changes: list[FileChange] = field(default_factory=list)
    conflicts: list[FileConflict] = field(default_factory=list)
    marked_up: list[FileChange] = field(default_factory=list)


def plan_merge(
    tree: Tree,
    contents: Contents,
    changes: Sequence[FileChange],
    *,
    moved_to: MovedTo | None = None,
    is_agents: bool = False,
) -> MergePlan:
    """An agent's changes may bring no conflict markers and make no repository. An undo may put back either."""
    merger = _Merger(tree, contents)
    by_path = [list(steps) for _, steps in groupby(net(changes), key=lambda change: change.path)]
    for steps in zip_longest(*by_path):  # the first change of each path, then any second one
        for change in merger.follow_renames([change for change in steps if change], moved_to):
            merger.merge(change)
    merger.keep_folders_in_use()
    merger.add_parents()
    if is_agents and not merger.conflicts:
        merger.find_markers()
        merger.find_repositories()
        merger.find_endless_rules()
    conflicts = [FileConflict(path=path, kind=kind) for path, kind in sorted(merger.conflicts.items())]
    return MergePlan([], conflicts, merger.changes()) if conflicts else MergePlan(merger.changes())


class _Merger:
    def __init__(self, tree: Tree, contents: Contents) -> None:
        self._tree, self._contents = tree, contents
        self._found: dict[str, FileVersion | None] = {}
        self._unrecordable: set[str] = set()
        self._result: dict[str, FileVersion | None] = {}
        self.conflicts: dict[str, ConflictKind] = {}

    def changes(self) -> list[FileChange]:
        return net(FileChange(path=path, before=self._now(path), after=after) for path, after in self._result.items())

    def follow_renames(self, changes: list[FileChange], moved_to: MovedTo | None) -> Iterator[FileChange]:
        """The changes, arranged so that an edit on one side follows a file that the other side only moved."""
        changed = {change.path for change in changes}
        removed: dict[str, list[FileChange]] = {}
        added: dict[str, list[FileChange]] = {}
        for change in changes:
            if is_file(change.before) and change.after is None:
                removed.setdefault(change.before.sha256, []).append(change)
            elif is_file(change.after) and change.before is None:
                added.setdefault(change.after.sha256, []).append(change)
            elif moved_to and is_file(change.before) and is_file(change.after) and not self._get(change.path):
                moved = moved_to(change.before) if change.before.size else None
                yield change.model_copy(update={"path": moved}) if moved and moved not in changed else change
            else:
                yield change
        for sha256 in sorted({*removed, *added}):
            sources, targets = removed.get(sha256, []), added.get(sha256, [])
            if len(sources) == len(targets) == 1:
                source, target = sources[0], targets[0]
                was, edited = source.before, self._get(source.path)
                if was and was.size and is_file(edited) and edited != was and not self._get(target.path):
                    self._result[source.path], self._result[target.path] = was, edited
                    targets = [target.model_copy(update={"before": was})]
            yield from (*sources, *targets)

    def merge(self, change: FileChange) -> None:
        path, base, changed, current = change.path, change.before, change.after, self._get(change.path)
        if path in self._unrecordable:
            self._set_aside(path, "unrecorded", changed)
        elif current in (base, changed):
            self._result[path] = changed
        elif current is None or changed is None:
            if is_directory(current or changed) != is_directory(base):  # both sides took away what was there
                self._result[path] = current or changed
            elif not is_directory(changed):  # new permissions are no reason to bring a directory back
                self._set_aside(path, "delete/edit", changed)
        elif current.kind != changed.kind:
            self._set_aside(
                path, "file/directory" if "directory" in (current.kind, changed.kind) else "binary", changed
            )
        else:
            self._merge_alike(path, base if base and base.kind == current.kind else None, current, changed)

    def _merge_alike(self, path: str, base: FileVersion | None, current: FileVersion, changed: FileVersion) -> None:
        mode = changed.mode if base and base.mode == current.mode else current.mode
        if mode != changed.mode and not (base and base.mode == changed.mode):
            self.conflicts[path] = "mode"
        if changed.sha256 in (current.sha256, base and base.sha256):
            merged = current
        elif base and base.sha256 == current.sha256:
            merged = changed
        else:
            base_lines = text_lines(self._contents.read(base)) if base else []
            current_lines, changed_lines = (text_lines(self._contents.read(side)) for side in (current, changed))
            if current.kind == "link" or base_lines is None or current_lines is None or changed_lines is None:
                return self._set_aside(path, "binary", changed)
            text, is_clean = merge_lines(base_lines, current_lines, changed_lines)
            if not is_clean:
                if len(text) > MAX_COMPARED_BYTES // 2:  # it must stay small enough to be searched for markers
                    return self._set_aside(path, "binary", changed)
                self.conflicts[path] = "content"
            merged = self._contents.add(BytesIO(text))
        self._result[path] = merged.model_copy(update={"mode": mode})
        return None

    def keep_folders_in_use(self) -> None:
        """A directory stays while it holds something that the changes do not remove."""
        for path in sorted(self._result, reverse=True):
            if is_directory(self._now(path)) and not is_directory(self._result[path]):
                inside = (paths.join(path, name) for name in self._tree.names(path))
                if any(self._result.get(each, True) for each in inside) and (replacement := self._result.pop(path)):
                    self._set_aside(path, "file/directory", replacement)

    def add_parents(self) -> None:
        waiting = sorted(path for path, version in self._result.items() if version)
        while waiting:
            path = waiting.pop()
            for parent in paths.parents(path):
                if is_directory(self._get(parent)):
                    continue
                if self._get(parent) is None and parent not in self._unrecordable:
                    self._result[parent] = self._now(parent) if is_directory(self._now(parent)) else PLAIN_DIRECTORY
                    continue
                self.conflicts.setdefault(parent, "unrecorded" if parent in self._unrecordable else "file/directory")
                waiting.append(moved := _aside(parent) + path.removeprefix(parent))
                self._result[moved] = self._result.pop(path, None)
                break

    def find_markers(self) -> None:
        for change in self.changes():
            before, after = (self._contents.read(side) or b"" for side in (change.before, change.after))
            if count_markers(after) > count_markers(before) or (change.path.endswith(ASIDE) and not change.before):
                self.conflicts[change.path] = "markers"

    def find_repositories(self) -> None:
        def is_bare(folder: str, look: Callable[[str], FileVersion | None]) -> bool:
            return paths.is_bare_repository(lambda name: look(paths.join(folder, name)))

        for folder in {paths.split(path)[0] for path in self._result}:
            if is_bare(folder, self._get) and not is_bare(folder, self._now):
                self.conflicts[folder or "."] = "repository"

    def find_endless_rules(self) -> None:
        for change in self.changes():
            is_endless = change.after and (change.after.kind == "link" or change.after.size > MAX_RULES_BYTES)
            if is_endless and paths.split(change.path)[1] in _RULES:
                self.conflicts[change.path] = "rules"

    def _set_aside(self, path: str, kind: ConflictKind, changed: FileVersion | None) -> None:
        """The tree's own version stays. The other one is put beside it."""
        self.conflicts[path] = kind
        if changed:
            self._result[_aside(path)] = changed

    def _get(self, path: str) -> FileVersion | None:
        return self._result[path] if path in self._result else self._now(path)

    def _now(self, path: str) -> FileVersion | None:
        if path not in self._found:
            try:
                self._found[path] = self._tree.version(path)
            except Unrecordable:
                self._found[path] = None
                self._unrecordable.add(path)
        return self._found[path]


def _aside(path: str) -> str:
    folder, name = paths.split(path)
    while len(paths.to_bytes(name + ASIDE)) > paths.MAX_NAME_BYTES:
        name = name[1:]
    return paths.join(folder, name + ASIDE)
