"""What each test did in one run of a check, and how a later run compares with the run at the start."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from missionlog.domain.shared.fields import Value

Status = Literal["passed", "failed", "skipped"]

# Parameters, temporary paths, and anything with a digit in it or that is plainly hexadecimal.
_MAY_VARY = re.compile(r"\[.*\]|/(?:tmp|var)/\S*|(?<![A-Za-z0-9])(?:[A-Za-z]*\d[A-Za-z0-9]*|[a-f]{4,}\b)")


class TestName(NamedTuple):
    runner: str
    suite: str
    test: str  # empty for a suite that could not be loaded, whose tests have no known names

    def __str__(self) -> str:
        return "::".join(part for part in (self.suite, self.test) if part) or f"the tests of {self.runner}"


class SuiteResults(Value):
    """The tests of one file, package or class. Grouping them stores that name once."""

    runner: str
    name: str  # empty where the runner does not say
    passed: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    failed: dict[str, str] = {}  # test -> a short text of the failure. The test "" means that the suite did not load.


class RunResults(Value):
    """One run of a check's command. With 50,000 tests it is a megabyte or two, so store it as a blob."""

    exit_code: int | None  # None if it ran out of time
    suites: tuple[SuiteResults, ...] = ()
    runners: tuple[str, ...] = ()  # those that gave a report, even one of no tests; empty means "no report"
    cut_short: tuple[str, ...] = ()  # runners that began and did not reach their own end
    output: str = ""  # the end of what it printed

    def statuses(self) -> dict[TestName, Status]:
        found: dict[TestName, Status] = {}
        for suite in self.suites:
            found |= {TestName(suite.runner, suite.name, test): "passed" for test in suite.passed}
            found |= {TestName(suite.runner, suite.name, test): "skipped" for test in suite.skipped}
            found |= {TestName(suite.runner, suite.name, test): "failed" for test in suite.failed}
        return found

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

    @cached_property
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
    for name in unloaded:
        became |= _first_of_suite(name, before, after)
    successors = set(became.values())

    def went(old: Status, new: Status | None) -> list[TestName]:
        return [name for name in before if before[name] == old and after.get(became.get(name, name)) == new]

    still_failing = [became.get(name, name) for name in went("failed", "failed")]
    now_skipped, skipped_passes = went("failed", "skipped"), went("passed", "skipped")
    told = {became.get(name, name) for name in (*still_failing, *now_skipped, *skipped_passes)}
    return Comparison(
        run=later,
        report_vanished=bool(before) and not later.runners,
        fixed=went("failed", "passed"),
        still_failing=still_failing,
        now_skipped=now_skipped,
        missing=went("failed", None),
        newly_failing=[name for name in after if after[name] == "failed" and name not in told],
        gone=skipped_passes + went("passed", None),
        added=[name for name in after if after[name] == "passed" and name not in before and name not in successors],
        never_run=[name for name in after if after[name] == "skipped" and name not in told],
        passed=sum(status == "passed" for status in after.values()),
    )


def _successors(before: dict[TestName, Status], after: dict[TestName, Status]) -> Iterator[tuple[TestName, TestName]]:
    """Pairs each name that is no longer there with a new one that differs only in what may vary between runs.

    A new name stands for one old name only. Failures are paired with the worst results, so that
    a case that is dropped or skipped cannot hide behind its siblings.
    """
    best_first = ("passed", "skipped", "failed")
    new: dict[TestName, list[TestName]] = defaultdict(list)
    for name in sorted((name for name in after if name not in before), key=lambda name: best_first.index(after[name])):
        new[_shape(name)].append(name)
    old: dict[TestName, list[TestName]] = defaultdict(list)
    for name in sorted((name for name in before if name not in after), key=lambda name: best_first.index(before[name])):
        old[_shape(name)].append(name)
    for shape, names in old.items():
        # Where some are lacking, there is no telling which, so it is the failures that go without.
        pairs = min(len(names), len(new[shape]))
        yield from zip(reversed(names[:pairs]), reversed(new[shape]), strict=False)


def _shape(name: TestName) -> TestName:
    return name._replace(test=_MAY_VARY.sub("#", name.test))


def _first_of_suite(
    suite: TestName, before: dict[TestName, Status], after: dict[TestName, Status]
) -> dict[TestName, TestName]:
    """The test that speaks for a suite that did not load at the start: one that failed, or else one that passed."""
    inside = [
        name
        for name in after
        if name.runner == suite.runner
        and (suite.suite in ("", name.suite) or name.suite.startswith(f"{suite.suite}/"))
        and (name not in before or not suite.suite)
    ]
    order = ("failed", "passed", "skipped")
    return {suite: min(inside, key=lambda name: order.index(after[name]))} if inside else {}
