"""What a module must say about its ecosystem, and the values that it says it in."""

import re
import shlex
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from missionlog.agents.ecosystems.needs import Needs, Project
from missionlog.domain.mission.checks.test_results import Status

# Set while a runner is being recorded. A runner that a test itself starts is then left alone.
INSIDE_TESTS = "MISSIONLOG_INSIDE_TESTS"


class Change(NamedTuple):
    """A file that differs from the start. None means absent; a link's content is its target."""

    path: str  # relative to the directory, with forward slashes
    before: bytes | None
    after: bytes | None
    is_folder: bool = False  # a folder that came or went; what it holds has changes of its own

    @property
    def file(self) -> PurePosixPath:
        return PurePosixPath(self.path)


class Restored(NamedTuple):
    """What a file of the measure holds in a run with the measure as it was. None means absent."""

    content: bytes | None
    kind: Literal["tests", "settings"] = "settings"


class Reported(NamedTuple):
    """One test's result. With `test` empty it says whether the suite loaded, and need not if the suite has tests."""

    runner: str
    suite: str
    test: str
    status: Status
    text: str = ""


class Ended(NamedTuple):
    """A runner gave a report, which may hold no tests."""

    runner: str
    finished: bool = True


Finding = Reported | Ended
Read = Callable[[str], bytes | None]  # gives the content of a path that is relative to the directory, or None


@dataclass(frozen=True)
class Reach:
    """What a command runs, directly or through make, npm and scripts."""

    scripts: frozenset[str]  # the paths of those that are part of the measure
    text: str  # the command, and all of it that could be followed
    words: frozenset[str]
    script_globs: tuple[str, ...]  # of further scripts, such as those that a Makefile includes by a pattern
    case_globs: tuple[str, ...]  # of the files that a loop goes through, none of which may be dropped
    make_goals: frozenset[str]  # the empty one is the default

    def mentions(self, pattern: str) -> bool:
        return re.search(pattern, self.text) is not None


@dataclass(frozen=True)
class Setting:
    """Where one run takes place."""

    directory: Path
    scratch: Path
    variables: Mapping[str, str]  # those that the command would have had
    reach: Reach
    seen_at: Path  # the directory's real path for the command; a sandbox shows a copy in the original's place

    @property
    def output(self) -> Path:
        return self.scratch / "output"

    @property
    def shims(self) -> Path:
        return self.scratch / "shims"

    @cached_property
    def real_directory(self) -> Path:
        return self.directory.resolve()

    def folder(self, name: str) -> Path:
        (self.scratch / name).mkdir(exist_ok=True)
        return self.scratch / name

    def write(self, name: str, text: str) -> Path:
        path = self.scratch / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
        return path

    def shim(self, program: str, body: str) -> None:
        """Put a script before `program` on PATH, if that exists. In `body`, "$real" is the program itself."""
        if shutil.which(program, path=self.variables.get("PATH")):
            self.write(f"shims/{program}", _SHIM.format(program=program, inside=INSIDE_TESTS, body=body))

    def relative(self, path: str) -> str:
        """So that a test's name does not depend on where the copy lies."""
        return path.removeprefix(f"{self.seen_at}/")

    def on_host(self, path: Path) -> Path:
        """Where the engine finds what the command saw at this path."""
        return self.real_directory / path.relative_to(self.seen_at) if path.is_relative_to(self.seen_at) else path


def quoted(path: Path) -> str:
    return shlex.quote(str(path))


# The program is looked up after the shim's own place on PATH, so a wrapper that comes earlier cannot make a loop.
_SHIM = """#!/bin/sh
real= rest=":$PATH:"
rest=${{rest#*":${{0%/*}}:"}}
while [ -n "$rest" ] && [ -z "$real" ]; do
    place=${{rest%%:*}} rest=${{rest#*:}}
    if [ "$place" != "${{0%/*}}" ] && [ -f "$place/{program}" ] && [ -x "$place/{program}" ]; then
        real=$place/{program}
    fi
done
[ -n "$real" ] || {{ echo "{program}: not found" >&2; exit 127; }}
[ -z "${inside}" ] || exec "$real" "$@"
{body}
exec "$real" "$@"
"""


@dataclass(frozen=True)
class Ecosystem:
    # Results. `prepare` writes into the scratch directory and gives variables; `read` is called after the run.
    runners: Mapping[str, str] = field(default_factory=dict)  # each name that `read` gives -> a usual command
    prepare: Callable[[Setting], Mapping[str, str]] = lambda setting: {}
    read: Callable[[Setting], Iterable[Finding]] = lambda setting: ()
    report_files: tuple[str, ...] = ()  # globs of the JUnit files that its runners write unasked

    # The measure. Each pattern is searched for in all that the command runs.
    used_by: str = ""
    tested_by: str = "(?!)"
    test_files: tuple[str, ...] = ()  # globs; they count only for a command that runs tests
    settings: tuple[str, ...] = ()  # globs of files that are wholly measure
    hooks: Callable[[Read], Iterable[str]] = lambda read: ()  # the paths of further files that the settings load
    # For other files, such as those that are both measure and work. It gives None if the measure is not touched.
    restore: Callable[[Change, Reach], Restored | None] = lambda change, reach: None

    # Build output and caches, as globs.
    build_output: tuple[str, ...] = ()  # never to be carried from an agent's copy to a check's
    # Given a folder and the names of its files, what to remove before each run.
    stale: Callable[[Path, list[str]], Iterable[Path]] = lambda folder, names: ()
    # Given the same, the folder in which compiled dependencies are worth keeping for the mission's later copies.
    built_dependencies: Callable[[Path, list[str]], Iterable[Path]] = lambda folder, names: ()

    # The sandbox.
    needs: Callable[[Project], Needs] = lambda project: Needs()
    dependency_files: tuple[str, ...] = ()  # globs; `setup` is run again when one of these changes
    # Given the home directory and the engine's variables, the places that installers write outside a project.
    installs_into: Callable[[Path, Mapping[str, str]], Iterable[Path]] = lambda home, variables: ()
