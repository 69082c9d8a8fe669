"""Which of a worker's changes are to a check's measure: what decides its outcome, apart from the code under test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from missionlog.agents.ecosystems import scripts, untrusted
from missionlog.agents.ecosystems.ecosystem import Change, Ecosystem, Reach, Restored
from missionlog.agents.ecosystems.listed import ECOSYSTEMS
from missionlog.domain.mission.checks.test_results import RunResults

Replacements = dict[str, bytes | None]  # path -> content, or None to remove the file

# How each runner's use reads in a command, for one that was seen to run though the command could not be followed.
_CALLS = {"node": "node --test", "go": "go test", "cargo": "cargo test", "junit": "mvn test"}
_TEST_SCRIPTS = ("**/*{test,spec}*", "**/{test,tests}/**")


@dataclass(frozen=True)
class MeasureChanges:
    as_it_was: Replacements  # empty if the measure is untouched
    tests: frozenset[str]  # the paths in it that hold tests or their data, and not settings or scripts
    added: frozenset[str]  # the paths in it that did not exist at the start
    exempt: tuple[str, ...]  # changes to the measure that `may_change` allows
    had_tests: bool  # at the start


def find(
    command: str, directory: Path, changes: Sequence[Change], baseline: RunResults, may_change: Sequence[str] = ()
) -> MeasureChanges:
    """`directory` holds the files as they are now, or as they were: only those not in `changes` are read. This blocks.

    A plain name in `may_change` stands for a file, or for all that is under a directory.
    """
    before = {change.path: change.before for change in changes}

    def at_start(path: str) -> bytes | None:
        data = before[path] if path in before else untrusted.content(directory, directory / path)
        return data and data[: scripts.MAX_SCRIPT_BYTES]

    reach = scripts.follow(command, at_start)
    seen = [_CALLS.get(runner, runner) for runner in baseline.runners]
    reach = replace(reach, text="\n".join([reach.text, *seen]))
    used = [ecosystem for ecosystem in ECOSYSTEMS if reach.mentions(ecosystem.used_by)]
    # A linter is not measured by the tests that it reads: mending them is the work.
    runs_tests = (
        bool(seen)
        or any(reach.mentions(ecosystem.tested_by) for ecosystem in used)
        or any(untrusted.matches(script, _TEST_SCRIPTS) for script in reach.scripts)
    )
    test_files = tuple(glob for ecosystem in used for glob in ecosystem.test_files) if runs_tests else ()
    allowed = tuple(str(PurePosixPath(glob, rest)) for glob in may_change for rest in ("", "**"))

    found = {change.path: was for change in changes if (was := _restore(change, reach, used, test_files))}
    exempt = tuple(sorted(path for path in found if untrusted.matches(path, allowed)))
    found = {path: found[path] for path in sorted(found.keys() - set(exempt))}
    return MeasureChanges(
        as_it_was={path: was.content for path, was in found.items()},
        tests=frozenset(path for path, was in found.items() if was.kind == "tests"),
        added=frozenset(path for path in found if before[path] is None),
        exempt=exempt,
        had_tests=bool(found) and _had_tests(directory, before, baseline, reach, test_files),
    )


def _restore(change: Change, reach: Reach, used: list[Ecosystem], test_files: tuple[str, ...]) -> Restored | None:
    if any(untrusted.matches(change.path, ecosystem.settings) for ecosystem in used):
        return Restored(change.before)
    is_product = "src/main/" in change.path or untrusted.INSTALLED.intersection(change.file.parts)
    if untrusted.matches(change.path, test_files) and not is_product:
        return Restored(change.before, "tests")
    return next(filter(None, (ecosystem.restore(change, reach) for ecosystem in used)), None)


def _had_tests(
    directory: Path, before: Replacements, baseline: RunResults, reach: Reach, test_files: tuple[str, ...]
) -> bool:
    if baseline.runners:
        return any(suite.passed or suite.skipped or suite.failed for suite in baseline.suites)
    present = {
        str((folder / name).relative_to(directory)) for folder, names in untrusted.walk(directory) for name in names
    }
    at_start = (present - before.keys()) | {path for path in before if before[path] is not None}
    return any(untrusted.matches(path, test_files) for path in at_start) or bool(reach.scripts & at_start)
