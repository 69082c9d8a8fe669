"""The `unchanged` check: the files that match a glob at a mission's start, and how they differ later."""

import hashlib
import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any, NotRequired, TypedDict

from wcmatch import glob as globs

from missionlog.agents.checks.base import CheckRun, Measured, Measurer
from missionlog.agents.files import git, ignores
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.tools.confined import FileError, open_regular
from missionlog.agents.tools.glob_rules import GLOB_FLAGS
from missionlog.domain.mission.checks.base import Finding
from missionlog.domain.mission.checks.unchanged import UnchangedCheck
from missionlog.domain.mission.rubric import Criterion
from missionlog.domain.shared.errors import Invalid
from missionlog.store.errors import raise_if_host_fault

SHOWN = 30
_NOT_ENTERED = {".git", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"}
_CACHED = re.compile(r"(^|/)(__pycache__/[^/]+\.pyc(\.\d+)?|\.DS_Store)\Z")
_INSTALLED = {".git", ".venv", "venv", ".tox", "node_modules"}


class FilesAtStart(TypedDict):
    """What a mission's baseline blob holds, as JSON."""

    rules: ignores.Ignores | None
    files: dict[str, dict[str, str]]  # glob -> path -> fingerprint
    aside: list[str]  # paths that matched, and were ignored
    sizes: NotRequired[dict[str, int]]  # so that a file that has grown, perhaps without end, need not be read


class UnchangedMeasurer(Measurer[UnchangedCheck]):
    def at_start(self, checks: Sequence[UnchangedCheck], directory: Path, data: Path) -> dict[str, Any]:
        start = take(directory, [check.unchanged for check in checks], skipped=data.resolve())
        for glob, files in start["files"].items():
            if not files:
                raise Invalid(f"unchanged: {glob!r} matches nothing in {directory} (caches and what git ignores aside)")
        return dict(start)

    async def at_end(self, checks: Mapping[str, UnchangedCheck], run: CheckRun) -> Measured:
        return Measured({name: await self._finding(check.unchanged, run) for name, check in checks.items()})

    async def _finding(self, glob: str, run: CheckRun) -> Finding:
        job, mission, data = run.job, run.job.mission, run.host.config.home.resolve()
        if mission.findings.baseline and mission.findings.best:
            commits = mission.findings.baseline.commit, mission.findings.best.commit
            found = await for_jobs.run(mission.id, differences_between, job.directory, glob, *commits)
        else:
            stored = await job.blob(mission.start.baseline) if mission.start.baseline else None
            start = await for_jobs.run(mission.id, json.loads, stored) if stored else None
            if not start or glob not in start["files"]:
                return Finding(
                    False, f"the files that match {glob} were not recorded at the start, so cannot be compared"
                )
            found = await for_jobs.run(mission.id, differences, job.directory, glob, start, data)
        return Finding(not found, describe(glob, found))


def globs_of(rubric: Iterable[Criterion]) -> list[str]:
    return [criterion.check.unchanged for criterion in rubric if isinstance(criterion.check, UnchangedCheck)]


def matching(glob: str, paths: Iterable[str], field: str = "unchanged") -> list[str]:
    """A plain name stands for a file, or for all that is under a directory. Caches never match."""
    pattern = str(PurePosixPath(glob))
    if pattern.startswith(("/", "~")) or ".." in re.split(r"[/{},]", pattern):
        raise Invalid(f"{field}: {glob!r} leaves the working directory; write it relative to that directory")
    patterns = [pattern] if globs.is_magic(pattern, flags=GLOB_FLAGS) else [pattern, str(PurePosixPath(pattern, "**"))]
    try:
        matcher = globs.compile(patterns, flags=GLOB_FLAGS)
    except Exception as error:  # wcmatch and bracex each have a private error for too many alternatives
        raise Invalid(f"{field}: {glob[:200]!r} is not a usable glob: {error}") from None
    return [path for path in paths if matcher.match(path) and not _CACHED.search(path)]


def take(directory: Path, guarded: Sequence[str], skipped: Path) -> FilesAtStart:
    near = {glob: list(_files_near(directory, glob, skipped)) for glob in guarded}
    rules = ignores.copy_rules(directory, {path for paths in near.values() for path in paths})
    found = {glob: set(matching(glob, paths)) for glob, paths in near.items()}
    tracked = git.names(git.run(directory, "ls-files", "-z")) if rules else []
    aside = ignores.ignored(rules, set().union(*found.values()).difference(tracked))
    files = {glob: {path: _fingerprint(directory / path) for path in paths - aside} for glob, paths in found.items()}
    sizes = {path: _size(directory / path) for paths in files.values() for path in paths}
    return FilesAtStart(rules=rules, files=files, aside=sorted(filter(_is_importable_bytecode, aside)), sizes=sizes)


def differences(directory: Path, glob: str, start: FilesAtStart, skipped: Path) -> list[str]:
    before = start["files"][glob]
    now = set(matching(glob, _files_near(directory, glob, skipped)))
    new = now.difference(before, start["aside"])
    added = new - ignores.ignored(start["rules"], (path for path in new if not _is_importable_bytecode(path)))
    sizes = start.get("sizes", {})
    changed = [
        path
        for path in now.intersection(before)
        if _size(directory / path) > sizes.get(path, math.inf) or _fingerprint(directory / path) != before[path]
    ]
    kinds = {"changed": changed, "added": added, "removed": before.keys() - now}
    return [f"{kind}: {path}" for kind, paths in kinds.items() for path in sorted(paths)]


def differences_between(repo: Path, glob: str, first: str, last: str) -> list[str]:
    """The same for two commits."""
    listed = git.names(git.run(repo, "diff-tree", "-r", "-z", "--name-status", "--no-renames", first, last))
    status = dict(zip(listed[1::2], listed[::2], strict=True))
    kinds = {"A": "added", "D": "removed"}
    return [f"{kinds.get(status[path], 'changed')}: {path}" for path in matching(glob, status)]


def describe(glob: str, found: Sequence[str]) -> str:
    if not found:
        return f"nothing that matches {glob} has changed"
    more = [f"[… and {len(found) - SHOWN:,} more]"] if len(found) > SHOWN else []
    text = "\n".join([f"files that match {glob} must be as they were at the start, but:", *found[:SHOWN], *more])
    return text.encode(errors="replace").decode()  # a file's name need not be valid Unicode


def remove_bytecode(directory: Path) -> None:
    """Python trusts a cached .pyc over its source, and `unchanged` does not look at caches."""
    for parent, folders, files, descriptor in os.fwalk(directory):
        folders[:] = [name for name in folders if name not in _INSTALLED]
        if os.path.islink(f"{parent}/__pycache__"):
            os.unlink("__pycache__", dir_fd=descriptor)
        elif "__pycache__" in folders and not os.access(f"{parent}/__pycache__", os.R_OK):
            raise PermissionError(f"{parent}/__pycache__ cannot be read")
        for name in files:
            if parent.endswith("/__pycache__") and name.endswith(".pyc"):
                os.unlink(name, dir_fd=descriptor)


def _is_importable_bytecode(path: str) -> bool:
    """Outside __pycache__ a .pyc is a module, although most repositories ignore it."""
    return path.endswith(".pyc")


def _files_near(directory: Path, glob: str, skipped: Path) -> Iterator[str]:
    """All files under the glob's fixed beginning. A link, or a directory that cannot be listed, counts as a file."""
    fixed = list(takewhile(lambda part: not globs.is_magic(part, flags=GLOB_FLAGS), PurePosixPath(glob).parts))
    pending: list[tuple[str, ...]] = [()]
    while pending:
        folder = pending.pop()
        try:
            entries = list(os.scandir(directory.joinpath(*folder)))
        except OSError as error:
            raise_if_host_fault(error)
            yield "/".join(folder)
            continue
        for entry in entries:
            place = (*folder, entry.name)
            on_the_way = len(folder) >= len(fixed) or entry.name == fixed[len(folder)]
            if on_the_way and entry.name not in _NOT_ENTERED and entry.path != str(skipped):
                if entry.is_dir(follow_symlinks=False):
                    pending.append(place)
                else:
                    yield "/".join(place)


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.lstat().st_size
    return 0


def _fingerprint(path: Path) -> str:
    if path.is_symlink():
        return f"link to {os.readlink(path)}"
    try:
        with open_regular(path) as file:
            return hashlib.file_digest(file, "sha256").hexdigest() + ("x" if os.access(path, os.X_OK) else "")
    except (OSError, FileError) as error:
        raise_if_host_fault(error)
        return "unreadable"
