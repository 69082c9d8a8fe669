"""Between recorded changes and git commits. The working files are never written."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from missionlog.agents.files import git
from missionlog.agents.files.contents import Contents, FilesError
from missionlog.agents.files.disk import Disk, from_os
from missionlog.agents.files.index import TreeIndex
from missionlog.agents.files.layout import Layout
from missionlog.agents.files.merging import plan_merge
from missionlog.agents.files.tracker import Tracker
from missionlog.domain.mission.files import paths
from missionlog.domain.mission.files.changes import FileChange, FileVersion, is_directory, net
from missionlog.domain.mission.files.diffs import git_mode

_IDENTITY_VARIABLES = ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL")
_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


@dataclass(frozen=True)
class Committed:
    commit: str
    left_out: list[str]  # changed files that git ignores, that hold secrets, or that belong to a nested repository


def commit(
    disk: Disk, changes: Sequence[FileChange], message: str, branch: str | None, environment: Mapping[str, str]
) -> Committed:
    top = _top(disk)
    head = git.commit_at(top, "HEAD")
    if branch is not None:
        _must_be_new_branch(top, branch)
    elif any((_git_folder(top) / name).exists() for name in _UNFINISHED):
        raise FilesError(
            "git is in the middle of a merge, a rebase or the like; finish that first, or use a new branch"
        )
    for_git, left_out = _for_git(disk, top, changes)
    tree = _tree(top, disk.contents, head, for_git)
    if tree == _tree(top, disk.contents, head, []):
        ignored = f", and git ignores or does not hold {', '.join(left_out[:5])}" if left_out else ""
        raise FilesError(f"there is nothing to commit: the last commit has all of the mission's changes{ignored}")
    identity = {name: environment[name] for name in _IDENTITY_VARIABLES if name in environment}
    parent = ("-p", head) if head else ()
    made = git.run(top, "commit-tree", *parent, tree, stdin=message.strip().encode() + b"\n", env=identity)
    new = made.decode().strip()
    move = ("update-ref", "-m", "missionlog commit")
    if branch is not None:
        git.run(top, *move, f"refs/heads/{branch}", new, "", env=identity)
    else:
        with _users_index(top, disk.contents) as index:
            _stage(top, disk.contents, index, for_git, "what you have staged")
            git.run(top, *move, "HEAD", new, head or "", env=identity)
    return Committed(new, left_out)


def tree_with(disk: Disk, parent: str, changes: Sequence[FileChange]) -> str:
    """The id of a git tree: the commit `parent` with the changes, apart from ignored files. No ref is moved."""
    top = _top(disk)
    return _tree(top, disk.contents, parent, _for_git(disk, top, changes)[0])


@contextmanager
def index_of(disk: Disk, commit: str) -> Iterator[TreeIndex]:
    """For a while, a snapshot of the directory as that commit has it."""
    top = _top(disk)
    with _scratch(disk.contents) as scratch:
        index = {"GIT_INDEX_FILE": str(scratch / "index")}
        git.run(top, "read-tree", "--", commit, env=index)
        git.run(disk.root, "checkout-index", "--all", f"--prefix={scratch}/tree/", env=index)
        root = scratch / "tree" / disk.root.relative_to(top)
        root.mkdir(parents=True, exist_ok=True)
        everything = Layout(tracked={from_os(place.relative_to(root)) for place in root.rglob("*")})
        committed = Disk(root, disk.contents, secrets=disk.secrets, on_secret="withhold")
        with closing(Tracker(committed, everything, scratch / "snapshot", watch=False)) as tracker:
            tracker.snapshot()
            yield tracker.index


def _top(disk: Disk) -> Path:
    if not (top := git.top_level(disk.root)):
        raise FilesError(f"{disk.root} is not in a git repository")
    return top


def _git_folder(top: Path) -> Path:
    return Path(git.line(top, "rev-parse", "--absolute-git-dir"))


def _must_be_new_branch(top: Path, branch: str) -> None:
    is_odd = branch.startswith("-") or branch == "HEAD" or "\0" in branch
    if is_odd or not git.run(top, "check-ref-format", "--normalize", f"refs/heads/{branch}", ok=(0, 1)):
        raise FilesError(f"{branch!r} is not a valid name for a branch")
    if git.commit_at(top, f"refs/heads/{branch}"):
        raise FilesError(f"the branch {branch} exists already; give a new name")


def _for_git(disk: Disk, top: Path, changes: Sequence[FileChange]) -> tuple[list[FileChange], list[str]]:
    """The changes as git sees them, from the top of the checkout, and the paths that git is not to hold."""
    prefix = "" if disk.root == top else from_os(disk.root.relative_to(top))
    found = net(
        FileChange(path=paths.join(prefix, each.path), before=_as_in_git(each.before), after=_as_in_git(each.after))
        for each in changes
    )
    checkout = Disk(top, disk.contents)
    folders = {parent for change in found for parent in paths.parents(change.path)}
    nested = {folder for folder in folders if checkout.status(f"{folder}/.git")}
    left_out = {change.path for change in found if nested.intersection(paths.parents(change.path))}
    links = {folder for folder in folders if checkout.place(folder).is_symlink()}  # git refuses to look behind one
    asked = {change.path for change in found if not links.intersection(paths.parents(change.path))} - left_out
    listing = _listing([f"./{path}" for path in asked])  # a leading colon would have a meaning
    ignored = git.run(top, "check-ignore", "--no-index", "-z", "--stdin", stdin=listing, ok=(0, 1))
    left_out |= {path.removeprefix("./") for path in _paths(ignored)} - set(_paths(git.run(top, "ls-files", "-z")))
    left_out |= {change.path for change in found if disk.is_sealed(change.before) or disk.is_sealed(change.after)}
    found = [change for change in found if change.path not in left_out]
    filters = _paths(git.run(top, "check-attr", "-z", "--stdin", "filter", stdin=_listing([c.path for c in found])))
    for path, value in zip(filters[::3], filters[2::3], strict=True):
        if value not in ("unspecified", "unset"):
            raise FilesError(f"{path} needs git's filter {value!r}, which missionlog does not run; commit it with git")
    return found, sorted(left_out)


def _as_in_git(version: FileVersion | None) -> FileVersion | None:
    if version is None or is_directory(version):
        return None
    return version.model_copy(update={"mode": git_mode(version) & 0o777}) if version.kind == "file" else version


def _tree(top: Path, contents: Contents, parent: str | None, changes: list[FileChange]) -> str:
    with _scratch(contents) as scratch:
        index = {"GIT_INDEX_FILE": str(scratch / "index")}
        git.run(top, "read-tree", parent or "--empty", env=index)
        if changes:
            _stage(top, contents, index, changes, "the last commit")
        return git.line(top, "write-tree", env=index)


class _GitFiles:
    """Some of the files in an index, checked out so that line endings are as in the working files."""

    def __init__(self, disk: Disk, held: set[str]) -> None:
        self._disk, self._held = disk, held

    def version(self, path: str) -> FileVersion | None:
        return _as_in_git(self._disk.version(path)) if path in self._held else None

    def names(self, path: str) -> list[str]:
        return []


def _stage(top: Path, contents: Contents, index: dict[str, str], changes: list[FileChange], where: str) -> None:
    """Merges the changes into an index, so that the person's other edits to the same files stay out of it."""
    held = set(_paths(git.run(top, "ls-files", "-z", env=index))) & {change.path for change in changes}
    with _scratch(contents) as old, _scratch(contents) as new:
        git.run(top, "checkout-index", f"--prefix={old}/", "-z", "--stdin", stdin=_listing(sorted(held)), env=index)
        plan = plan_merge(_GitFiles(Disk(old, contents), held), contents, changes)
        if plan.conflicts:
            names = ", ".join(conflict.path for conflict in plan.conflicts[:10])
            raise FilesError(
                f"the mission's changes to {names} build on work that is not in {where}, or clash with it; "
                "commit these files with git"
            )
        disk = Disk(new, contents)
        for change in plan.changes:
            if change.after:
                with disk.writable_parent(change.path) as (folder, name):
                    disk.create(folder, name, change.after)
        removed = [each.path for each in plan.changes if each.before and not _as_in_git(each.after)]
        written = [each.path for each in plan.changes if _as_in_git(each.after)]
        there = {**index, "GIT_WORK_TREE": str(new)}
        git.run(top, "update-index", "--force-remove", "-z", "--stdin", stdin=_listing(removed), env=there)
        git.run(top, "update-index", "--add", "-z", "--stdin", stdin=_listing(written), env=there)


@contextmanager
def _users_index(top: Path, contents: Contents) -> Iterator[dict[str, str]]:
    """A copy of it, under git's own lock, which takes its place unless there is an error."""
    real = _git_folder(top) / "index"
    lock = real.with_name("index.lock")
    try:
        lock.touch(exist_ok=False)
    except FileExistsError:
        raise FilesError(f"another git command is at work, or has left {lock} behind") from None
    try:
        with _scratch(contents) as scratch:
            written = None
            with suppress(FileNotFoundError):  # a new repository has none
                written = os.stat(shutil.copy2(real, scratch / "index")).st_mtime_ns
            yield {"GIT_INDEX_FILE": str(scratch / "index")}
            shutil.copyfile(scratch / "index", lock)
        if written:  # git reads again the files that are as new as its index
            os.utime(lock, ns=(written, written))
    except BaseException:
        lock.unlink()
        raise
    lock.replace(real)


@contextmanager
def _scratch(contents: Contents) -> Iterator[Path]:
    with TemporaryDirectory(dir=contents.folder.parent) as name:  # where a purge finds it after a crash
        yield Path(name)


def _listing(listed: Sequence[str]) -> bytes:
    return b"".join(paths.to_bytes(path) + b"\0" for path in listed)


def _paths(listing: bytes) -> list[str]:
    return paths.from_bytes(listing).split("\0")[:-1]
