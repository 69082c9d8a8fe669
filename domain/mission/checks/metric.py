"""The `metric` check."""

import operator
from typing import Literal, Self

from pydantic import model_validator

from missionlog.domain.mission.checks.base import BaseCheck, Finding, Reports
from missionlog.domain.shared.fields import Line, Metric

_COMPARE = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class MetricCheck(BaseCheck):
    """A metric that the tasks reported compares as stated."""

    key = "metric"
    form = "{metric, op, value}"
    reads_files = False

    metric: Line
    op: Literal["==", "!=", "<", "<=", ">", ">="] = "=="
    value: Metric

    @model_validator(mode="after")
    def _only_numbers_are_ordered(self) -> Self:
        if self.op not in ("==", "!=") and isinstance(self.value, bool | str):
            raise ValueError(f"{self.op} needs a number, not {self.value!r}")
        return self

    def describe(self) -> str:
        return f"{self.metric} {self.op} {self.value!r}"

    def from_reports(self, reports: Reports) -> Finding:
        values, wanted = reports.get(self.metric, []), self.describe()
        reporters = tuple([key for key, _ in values])
        if shortfall := self._shortfall(values):
            return Finding(False, f"{wanted} is wanted, but {shortfall}", reporters)
        shown = ", ".join(f"{key} reports {value!r}" for key, value in values[:10])
        return Finding(True, f"{wanted}: {shown}", reporters)

    def _shortfall(self, values: list[tuple[str, Metric]]) -> str | None:
        if not values:
            return f"no completed task reports {self.metric}"
        for key, value in values:
            if _type_of(value) != _type_of(self.value):
                return f"{key} reports {value!r}, which is not a {_type_of(self.value)}"
            if not _COMPARE[self.op](value, self.value):
                return f"{key} reports {value!r}"
        return None


def _type_of(value: Metric) -> str:
    return "boolean" if isinstance(value, bool) else "string" if isinstance(value, str) else "number"
