"""What every kind of check says about itself."""

from typing import ClassVar, NamedTuple

from missionlog.domain.shared.fields import Metric, Value

Reports = dict[str, list[tuple[str, Metric]]]  # metric -> the (task key, value) pairs that count


class RunFindings(Value):
    """What a `run` check showed beside its outcome, where it was held against its run at the start."""

    met_at_start: bool
    tally: str = ""  # as in "3 fixed, 1 still failing, 2 gone"; empty if the command gave no result for each test
    gone: tuple[str, ...] = ()  # tests that ran at the start, and no longer do
    skipped: tuple[str, ...] = ()  # tests that ran neither at the start nor now
    measure_changed: tuple[str, ...] = ()  # the changed files that decide the check, apart from the code under test
    needs_changed_measure: bool = False  # it passes only with those
    changed_tools: tuple[str, ...] = ()  # the tool environments that workers installed or changed, which it ran with
    results_sha256: str | None = None  # of the blob with each test's result; None for held-out tests


class Finding(NamedTuple):
    met: bool
    output: str
    evidence: tuple[str, ...] = ()  # the keys of the tasks that it rests on
    tests: RunFindings | None = None


class BaseCheck(Value):
    """A check that reads files is measured by its module in `agents/checks`. Any other decides in `from_reports`."""

    key: ClassVar[str]  # the field that tells this kind from the others
    form: ClassVar[str]  # how it is written, for an error message
    reads_files: ClassVar[bool] = True
    compares_with_start: ClassVar[bool] = False  # so it cannot be added once the mission has started

    @property
    def command(self) -> str | None:
        """What it runs on the host, which only the host admin may give."""
        return None

    def describe(self) -> str:
        return f"{self.key}: {getattr(self, self.key)}"

    def without_allowances(self) -> "BaseCheck":
        """The check, less what an evaluator may propose to change in it."""
        return self

    def from_reports(self, reports: Reports) -> Finding:
        raise NotImplementedError
