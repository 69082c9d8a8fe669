"""What each test did in one run of a check, and how a later run compares with the run at the start."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pydantic import Field

from missionlog.domain.shared.fields import Value

Status = Literal["passed", "failed", "skipped"]
_WORST_FIRST: tuple[Status, ...] = ("failed", "skipped", "passed")

# Parameters, temporary paths, and anything with a digit in it or that is plainly hexadecimal.
_MAY_VARY = re.compile(r"\[.*\]|/(?:tmp|var)/\S*|(?<![A-Za-z0-9])(?:[A-Za-z]*\d[A-Za-z0-9]*|[a-f]{4,}\b)")


class TestName(NamedTuple):
    runner: str
    suite: str
    test: str  # empty for a suite that could not be loaded, whose tests have no known names

    def __str__(self) -> str:
        return "::".join(part for part in (self.suite, self.test) if part) or f"the tests of {self.runner}"


class SuiteResults(Value):
    """The tests of one file, package or class, whose name is thus stored once. It may have loaded and held none."""

    runner: str
    name: str  # empty where the runner does not say
    passed: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    # test -> a short text of the failure. The test "" means that the suite did not load.
    failed: dict[str, str] = Field(default_factory=dict)


class RunResults(Value):
    """One run of a check's command. With 50,000 tests it is a megabyte or two, so store it as a blob."""

    exit_code: int | None  # None if it ran out of time
    suites: tuple[SuiteResults, ...] = ()
    runners: tuple[str, ...] = ()  # those that gave a report, even one of no tests; empty means "no report"
    cut_short: tuple[str, ...] = ()  # runners that began and did not reach their own end
    output: str = ""  # the end of what it printed
    # Of a baseline:
    files: str = ""  # a digest of the files that it ran on
    written: tuple[str, ...] = ()  # the paths that it, and the checks before it, wrote in their copy

    def statuses(self) -> dict[TestName, Status]:
        found: dict[TestName, Status] = {}
        for suite in self.suites:
            found |= {TestName(suite.runner, suite.name, test): "passed" for test in suite.passed}
            found |= {TestName(suite.runner, suite.name, test): "skipped" for test in suite.skipped}
            found |= {TestName(suite.runner, suite.name, test): "failed" for test in suite.failed}
        return found

    def tests_that(self, status: str) -> list[TestName]:
        return [name for name, own in self.statuses().items() if own == status]

    def failures(self) -> dict[TestName, str]:
        return {TestName(s.runner, s.name, test): text for s in self.suites for test, text in s.failed.items()}


@dataclass(frozen=True)
class Comparison:
    """A later run beside the run at the start."""

    run: RunResults
    report_vanished: bool
    # Of the tests that failed at the start:
    fixed: list[TestName]
    still_failing: list[TestName]
    now_skipped: list[TestName]
    missing: list[TestName]
    # Of the others:
    newly_failing: list[TestName]
    gone: list[TestName]  # passed at the start, and now skipped or missing
    added: list[TestName]  # new, and passed
    never_run: list[TestName]  # skipped now, and not run at the start either
    passed: int

    @property
    def failing(self) -> list[TestName]:
        return self.still_failing + self.newly_failing

    def is_clean(self) -> bool:
        """Nothing went wrong in what did run."""
        return self.run.exit_code == 0 and not self.failing and not self.run.cut_short

    def all_were_seen(self) -> bool:
        """Each test that failed at the start was run."""
        return not (self.now_skipped or self.missing or self.report_vanished)


def compare(baseline: RunResults, later: RunResults) -> Comparison:
    before, after = baseline.statuses(), later.statuses()
    became = dict(_successors(before, after))
    unloaded = [name for name in before if not name.test and name not in after]
    became |= _representatives(unloaded, after)
    successors = set(became.values())
    empty = {TestName(s.runner, s.name, "") for s in later.suites if not (s.passed or s.skipped or s.failed)}
    has_no_tests = [name for name in unloaded if name in empty and name not in became]

    def went(old: Status, new: Status | None) -> list[TestName]:
        return [name for name in before if before[name] == old and after.get(became.get(name, name)) == new]

    still_failing = [became.get(name, name) for name in went("failed", "failed")]
    now_skipped, skipped_passes = went("failed", "skipped"), went("passed", "skipped")
    fixed = went("failed", "passed") + has_no_tests
    if fixed:  # a suite that did not load may always have been one to skip, which is believed only beside a real fix
        now_skipped = [name for name in now_skipped if name.test]
    told = {became.get(name, name) for name in (*still_failing, *now_skipped, *skipped_passes)}
    return Comparison(
        run=later,
        report_vanished=bool(before) and not later.runners,
        fixed=fixed,
        still_failing=still_failing,
        now_skipped=now_skipped,
        missing=[name for name in went("failed", None) if name not in empty],
        newly_failing=[name for name in after if after[name] == "failed" and name not in told],
        gone=skipped_passes + went("passed", None),
        added=[name for name in after if after[name] == "passed" and name not in before and name not in successors],
        never_run=[name for name in after if after[name] == "skipped" and name not in told],
        passed=sum(status == "passed" for status in after.values()),
    )


def _successors(before: dict[TestName, Status], after: dict[TestName, Status]) -> Iterator[tuple[TestName, TestName]]:
    """Pairs each name that is no longer there with a new one that differs only in what may vary between runs.

    There is no telling which became which. So that a case cannot hide behind its siblings, those that kept their
    status are paired first, and a failure gets what is left.
    """
    new: dict[tuple[TestName, Status], list[TestName]] = defaultdict(list)
    for name in after:
        if name.test and name not in before:
            new[_shape(name), after[name]].append(name)
    changed = []
    for name in (name for name in before if name.test and name not in after):
        if kept_status := new[_shape(name), before[name]]:
            yield name, kept_status.pop()
        else:
            changed.append(name)
    for name in sorted(changed, key=lambda name: before[name] == "failed"):
        if left := next(filter(None, (new[_shape(name), status] for status in _WORST_FIRST)), None):
            yield name, left.pop()


def _shape(name: TestName) -> TestName:
    return name._replace(test=_MAY_VARY.sub("#", name.test))


def _representatives(unloaded: list[TestName], after: dict[TestName, Status]) -> dict[TestName, TestName]:
    """For each suite that did not load at the start, the test that speaks for it: one that failed, or else passed."""
    chosen: dict[TestName, TestName] = {}
    for name in sorted(after, key=lambda name: ("failed", "passed", "skipped").index(after[name])) if unloaded else ():
        chosen.setdefault(TestName(name.runner, "", ""), name)
        chosen.setdefault(name._replace(test=""), name)
        folder = name.suite
        while name.runner == "pytest" and (folder := folder.rpartition("/")[0]):  # a conftest fails a whole folder
            chosen.setdefault(TestName(name.runner, folder, ""), name)
    return {suite: chosen[suite] for suite in unloaded if suite in chosen}
