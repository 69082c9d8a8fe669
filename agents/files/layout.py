"""Which parts of a directory are recorded. It is settled once for a mission, so editing a .gitignore hides nothing."""

import json
import os
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from uuid import uuid4

from pydantic import BaseModel

from missionlog.agents.files import git, ignores
from missionlog.agents.files.contents import FilesError
from missionlog.agents.files.disk import Disk, from_os, to_os
from missionlog.domain.mission.files import paths
from missionlog.domain.mission.files.changes import MAX_FILE_BYTES, Reason

MAX_IGNORED = (2_000, 32 * 2**20)  # entries and bytes in one ignored file or folder that is still recorded
MAX_RECORDED = (1_000_000, 20 * 2**30)
READ_ONLY: tuple[Reason, ...] = ("repository", "environment", "data", "large", "unreadable", "protected", "secret")

_ENVIRONMENTS = {"node_modules", ".venv", ".pixi", ".pnpm-store", "bower_components"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".gradle"}
# These could be source, so they are output only where git ignores them, or beside the file of the tool that makes them.
_OUTPUT = {"target", "build", "_build", ".build", "dist", "out", "obj", "coverage", "htmlcov"}
_OUTPUT |= {".cache", ".next", ".nuxt", ".turbo", ".parcel-cache", ".svelte-kit"}
_MADE_BY = {"target": ("Cargo.toml", "pom.xml"), "build": ("build.gradle", "build.gradle.kts")}
_NOTABLE = _ENVIRONMENTS | _CACHES | _OUTPUT


class Layout(BaseModel):
    fixed: dict[str, Reason] = {}  # what the survey left out
    tracked: set[str] = set()  # what git tracks in folders that are otherwise left out, and the way down to it
    rules: str = ""  # git's ignore rules, as JSON
    read_only: dict[str, Reason] = {}  # what the survey came across, to tell agents of

    def reason(self, disk: Disk, path: str, *, is_folder: bool, is_new: bool) -> Reason | None:
        """Why the path is left out, given that its folder is not. A folder that is recorded stays so."""
        folder, name = paths.split(path)
        if paths.is_git(name):
            return "repository"
        if path in self.fixed:
            return self.fixed[path]
        if not is_folder and is_new and path in self._above_protected:
            return "protected"  # a link here would lead git to other hooks
        if not is_new or path in self.tracked:
            return None
        if (len(path) if path.isascii() else len(paths.to_bytes(path))) > paths.MAX_PATH_BYTES:
            return "large"
        if folder in self.tracked:
            for parent in paths.parents(path):
                if reason := self._reason_by_name(disk, parent):
                    return reason
        if not is_folder:
            return None
        return self._reason_by_name(disk, path) or _reason_by_marks(disk, path)

    def _reason_by_name(self, disk: Disk, path: str) -> Reason | None:
        folder, name = paths.split(path)
        if name in _ENVIRONMENTS:
            return "environment"
        if name in _CACHES:
            return "cache"
        if name not in _OUTPUT:
            return None
        if path not in self._ignored:
            asked = os.fsdecode(paths.to_bytes(path)) + "/"
            self._ignored[path] = bool(self.rules and ignores.ignored(json.loads(self.rules), [asked]))
        is_made = any(os.path.lexists(disk.place(folder) / maker) for maker in _MADE_BY.get(name, ()))
        return "output" if self._ignored[path] or is_made else None

    @cached_property
    def _above_protected(self) -> set[str]:
        return {above for path, reason in self.fixed.items() if reason == "protected" for above in paths.parents(path)}

    @cached_property
    def _ignored(self) -> dict[str, bool]:
        return {}


def settled_in(file: Path, disk: Disk, protected: Iterable[Path]) -> Layout:
    """Of jobs that look at the same time, the first to finish settles it for all."""
    try:
        return Layout.model_validate_json(file.read_bytes())
    except ValueError:  # a power cut may have left it short
        file.unlink(missing_ok=True)
    except FileNotFoundError:
        pass
    layout, draft = _survey(disk, protected), file.with_name(f"layout-{uuid4().hex}")
    try:
        draft.write_text(layout.model_dump_json(), encoding="utf-8")
        os.link(draft, file)
    except FileExistsError:
        return Layout.model_validate_json(file.read_bytes())
    finally:
        draft.unlink(missing_ok=True)
    return layout


def _survey(disk: Disk, protected: Iterable[Path]) -> Layout:
    """Walks what will be recorded, and no more than the start of anything else."""
    layout = Layout()
    in_git = any(os.path.lexists(folder / ".git") for folder in (disk.root, *disk.root.parents))  # or git is not asked
    for place in [*protected, git.hooks_directory(disk.root) if in_git else None]:
        if place and disk.root in place.parents and ".git" not in place.relative_to(disk.root).parts:
            layout.fixed[from_os(place.relative_to(disk.root))] = "protected"
    if disk.secrets:
        disk.secrets.learn(".git/config")  # for the mask, where commands run with no sandbox

    def ask_git(folder: str, names: Container[str]) -> None:
        if (in_git and not folder) or ".git" in names:
            _ask_git(disk, folder, layout)

    rule_files, entries = [".gitignore"], 0
    for path, entry, reason in _walk(disk, layout, ask_git):
        if reason:
            layout.read_only[path] = reason
        elif (entries := entries + 1) > MAX_RECORDED[0]:
            raise _too_much(disk)
        elif _is_folder(entry):
            continue
        elif entry.name == ".gitignore":
            rule_files.append(os.fsdecode(paths.to_bytes(path)))
        elif disk.secrets and disk.secrets.learn(to_os(path)):
            layout.read_only[path] = "secret"
    rules = None
    with suppress(git.GitError):
        rules = ignores.copy_rules(disk.root, rule_files) if in_git else None
    read_only = {path: reason for path, reason in sorted(layout.read_only.items()) if reason in READ_ONLY}
    rules_json = json.dumps(rules) if rules else ""
    return Layout(fixed=layout.fixed, tracked=layout.tracked, rules=rules_json, read_only=read_only)


def must_fit(disk: Disk, layout: Layout) -> None:
    """Before the first snapshot. The survey asks for no sizes, as a mission that only reads would pay for that too."""
    size = 0
    for _, entry, reason in _walk(disk, layout):
        if not reason and not _is_folder(entry) and (file_size := _size(entry)) <= MAX_FILE_BYTES:
            size += file_size
        if size > MAX_RECORDED[1]:
            raise _too_much(disk)


def _walk(
    disk: Disk, layout: Layout, on_entering: Callable[[str, Container[str]], None] | None = None
) -> Iterator[tuple[str, os.DirEntry[str], Reason | None]]:
    """Each entry of each recorded folder, with why it is left out. `on_entering` is given a folder and its names."""
    folders = [""]
    while folders:
        folder = folders.pop()
        found = _entries(disk.place(folder))
        if on_entering:
            on_entering(folder, found)
        for name, entry in found.items():
            path, is_folder = paths.join(folder, name), _is_folder(entry)
            reason = layout.reason(disk, path, is_folder=is_folder, is_new=True)
            if is_folder and not reason:
                folders.append(path)
            yield path, entry, reason


def _too_much(disk: Disk) -> FilesError:
    return FilesError(
        f"{disk.root} holds too much to record (over {MAX_RECORDED[0]:,} files or {MAX_RECORDED[1] >> 30} GiB)"
        ": work in a smaller directory, or have git ignore the data"
    )


def _ask_git(disk: Disk, folder: str, layout: Layout) -> None:
    place = disk.place(folder)
    unwalked = [f"--exclude={name}/" for name in _ENVIRONMENTS]
    try:
        if not disk.status(paths.join(folder, ".git")) and git.run(place, "check-ignore", ".", ok=(0, 1)):
            return  # a checkout further up ignores all of this, so it has no say
        tracked = git.run(place, "ls-files", "-z")
        ignored = git.run(place, "ls-files", "-z", "-o", "-i", "--exclude-standard", "--directory", *unwalked)
    except git.GitError:
        return  # it is no repository
    for path in _listed(folder, tracked):
        if not _NOTABLE.isdisjoint(path.split("/")[:-1]):
            layout.tracked.update([*paths.parents(path), path])
    for path in _listed(folder, ignored):
        name = paths.split(path)[1]
        if name in _ENVIRONMENTS | _CACHES or os.path.islink(disk.place(path)):
            continue
        if name in _OUTPUT and os.path.isdir(disk.place(path)):
            layout.fixed.setdefault(path, "output")
        elif exceeds(disk.place(path), *MAX_IGNORED) and not _reason_by_marks(disk, path):
            layout.fixed.setdefault(path, "data")


def is_environment(place: Path) -> bool:
    is_marked = any(os.path.lexists(place / mark) for mark in _ENVIRONMENT_MARKS)
    return is_marked or (place.name in _ENVIRONMENTS and place.is_dir())


def exceeds(place: Path, entries: int, size: int) -> bool:
    """Whether a file or folder holds more than this, apart from its environments, caches and repositories."""
    with suppress(OSError):
        size -= place.lstat().st_size
    folders = [place]
    while folders and entries >= 0 and size >= 0:
        for name, entry in _entries(folders.pop()).items():
            entries, size = entries - 1, size - _size(entry)
            if _is_folder(entry) and name not in _ENVIRONMENTS | _CACHES | {".git"}:
                folders.append(Path(entry))
    return entries < 0 or size < 0


def _reason_by_marks(disk: Disk, path: str) -> Reason | None:
    def holds(name: str) -> bool:
        return os.path.lexists(f"{place}/{name}")

    place = disk.place(path)
    if paths.is_bare_repository(holds):
        return "repository"
    return "environment" if any(map(holds, _ENVIRONMENT_MARKS)) else None


def _listed(folder: str, listing: bytes) -> list[str]:
    return [paths.join(folder, path.rstrip("/")) for path in paths.from_bytes(listing).split("\0") if path.strip("./")]


def _entries(place: Path) -> dict[str, os.DirEntry[str]]:
    with suppress(OSError), os.scandir(place) as found:
        return {from_os(entry.name): entry for entry in found}
    return {}


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False)


def _size(entry: os.DirEntry[str]) -> int:
    try:
        return entry.stat(follow_symlinks=False).st_size
    except OSError:
        return 0
