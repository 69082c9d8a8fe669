"""Which of a worker's changes are to a check's measure: what decides its outcome, apart from the code under test."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from missionlog.agents.ecosystems import scripts, untrusted
from missionlog.agents.ecosystems.ecosystem import Change, Ecosystem, Reach, Restored
from missionlog.agents.ecosystems.listed import ECOSYSTEMS
from missionlog.domain.mission.checks.test_results import RunResults

Replacements = dict[str, bytes | None]  # path -> content, or None to remove the file

_IMPORT = re.compile(rb"^\s*(import|from|use) |\brequire\(")
_TEST_SCRIPTS = ("**/*{test,spec}*", "**/{test,tests}/**")


@dataclass(frozen=True)
class MeasureChanges:
    as_it_was: Replacements  # empty if the measure is untouched
    extended: frozenset[str]  # the paths in it that hold tests or their data, and have only gained lines
    added: frozenset[str]  # the paths in it that did not exist at the start
    exempt: tuple[str, ...]  # the changed paths that `may_change` allows
    had_tests: bool  # at the start


def find(
    command: str, directory: Path, changes: Sequence[Change], baseline: RunResults, may_change: Sequence[str] = ()
) -> MeasureChanges:
    """`directory` holds the files as they are now, or as they were: only those not in `changes` are read. This blocks.

    A plain name in `may_change` stands for a file, or for all that is under a directory.
    """
    before = {change.path: change.before for change in changes}

    def at_start(path: str) -> bytes | None:
        limit = scripts.MAX_SCRIPT_BYTES
        data = before[path] if path in before else untrusted.content(directory, directory / path, limit)
        return data and data[:limit]

    reach = scripts.follow(command.replace(f"{directory}/", "./"), at_start)
    # A runner that gave a report is used, even where the command could not be followed to it.
    seen = [call for ecosystem in ECOSYSTEMS for name, call in ecosystem.runners.items() if name in baseline.runners]
    reach = replace(reach, text="\n".join([reach.text, *seen]))
    used = [ecosystem for ecosystem in ECOSYSTEMS if reach.mentions(ecosystem.used_by)]
    # A linter is not measured by the tests that it reads: mending them is the work.
    runs_tests = (
        bool(seen)
        or any(reach.mentions(ecosystem.tested_by) for ecosystem in used)
        or any(untrusted.matches(script, _TEST_SCRIPTS) for script in reach.scripts)
    )
    test_files = tuple(glob for ecosystem in used for glob in ecosystem.test_files) if runs_tests else ()
    hooks = {path for ecosystem in used for path in ecosystem.hooks(at_start) if runs_tests and before.get(path)}
    reach = replace(reach, scripts=reach.scripts | hooks)
    suites = _files_of_tests(baseline)
    allowed = with_contents(may_change)

    found = {change.path: was for change in changes if (was := _restore(change, reach, used, test_files, suites))}
    after = {change.path: change.after for change in changes}
    exempt = [change for change in changes if untrusted.matches(change.path, allowed)]
    work = {change.path for change in exempt} | scripts.that_add_a_goal(changes, reach, baseline.output)
    found = {path: found[path] for path in sorted(found.keys() - work)}
    return MeasureChanges(
        as_it_was={path: was.content for path, was in found.items()},
        extended=frozenset(path for path, was in found.items() if _is_extended(was, after[path])),
        added=frozenset(path for path in found if before[path] is None),
        exempt=tuple(sorted(change.path for change in exempt if not change.is_folder)),
        had_tests=bool(found) and _had_tests(directory, before, baseline, reach, test_files),
    )


def calls_known_runner(command: str, directory: Path) -> bool:
    """Whether a report is to be expected of the command. This blocks."""
    reach = scripts.follow(
        command, lambda path: untrusted.content(directory, directory / path, scripts.MAX_SCRIPT_BYTES)
    )
    calls = [call for ecosystem in ECOSYSTEMS for call in ecosystem.runners.values()]
    return any(reach.mentions(rf"\b{re.escape(call)}\b") for call in calls)


def with_contents(globs: Sequence[str]) -> tuple[str, ...]:
    """The globs, and globs of all that is under the folders which they match."""
    return tuple(str(PurePosixPath(glob, rest)) for glob in globs for rest in ("", "**"))


def _restore(
    change: Change, reach: Reach, used: list[Ecosystem], test_files: tuple[str, ...], suites: set[str]
) -> Restored | None:
    if change.is_folder:
        return Restored(change.before) if change.path in reach.scripts else None
    if change.path in reach.scripts or any(untrusted.matches(change.path, ecosystem.settings) for ecosystem in used):
        return Restored(change.before)
    if untrusted.matches(change.path, reach.script_globs + (reach.case_globs if change.after is None else ())):
        return Restored(change.before)
    is_product = "src/main/" in change.path or untrusted.INSTALLED.intersection(change.file.parts)
    if change.path in suites or (untrusted.matches(change.path, test_files) and not is_product):
        return Restored(change.before, "tests")
    return next(filter(None, (ecosystem.restore(change, reach) for ecosystem in used)), None)


def _files_of_tests(baseline: RunResults) -> set[str]:
    """Whatever they are called. Not a source file that has doctests, or that Vitest finds tests inside."""
    return {
        suite.name
        for suite in baseline.suites
        if suite.runner in ("node", "jest")
        or (
            suite.runner == "pytest"
            and any(re.match(r"(?i)test\w*($|::|\[)", t) for t in (*suite.passed, *suite.failed))
        )
    }


def _is_extended(was: Restored, after: bytes | None) -> bool:
    def lines(data: bytes | None) -> Counter[bytes]:
        return Counter(line.strip() for line in (data or b"").splitlines() if line.strip() and not _IMPORT.search(line))

    return was.kind == "tests" and lines(was.content) <= lines(after)


def _had_tests(
    directory: Path, before: Replacements, baseline: RunResults, reach: Reach, test_files: tuple[str, ...]
) -> bool:
    if baseline.runners and not baseline.cut_short:
        return any(suite.passed or suite.skipped or suite.failed for suite in baseline.suites)
    present = {
        str((folder / name).relative_to(directory)) for folder, names in untrusted.walk(directory) for name in names
    }
    at_start = (present - before.keys()) | {path for path in before if before[path] is not None}
    return any(untrusted.matches(path, test_files) for path in at_start) or bool(reach.scripts & at_start)
