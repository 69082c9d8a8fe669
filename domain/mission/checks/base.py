"""What every kind of check says about itself."""

from typing import ClassVar, NamedTuple

from missionlog.domain.shared.fields import Metric, Value

Reports = dict[str, list[tuple[str, Metric]]]  # metric -> the (task key, value) pairs that count


class Finding(NamedTuple):
    met: bool
    output: str
    evidence: tuple[str, ...] = ()  # the keys of the tasks that it rests on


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

    def from_reports(self, reports: Reports) -> Finding:
        raise NotImplementedError
