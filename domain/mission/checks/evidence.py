"""What the checks say of a mission. The platform decides this itself, at no token cost."""

import operator
from collections.abc import Sequence

from missionlog.domain.mission.outcomes import CheckResult
from missionlog.domain.mission.rubric import Metric, MetricCheck
from missionlog.domain.mission.state.mission import Mission

Reports = dict[str, list[tuple[str, Metric]]]  # metric -> the (task key, value) pairs that count
_COMPARE = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def reported_metrics(mission: Mission) -> Reports:
    """Of the completed tasks that are newest for their key, those of the latest iteration to report each."""
    reports: Reports = {}
    latest: dict[str, int] = {}
    for task in mission.graph.current():  # in order of planning, so iterations never fall
        for name, value in task.result.metrics.items() if task.result else ():
            if latest.get(name) != task.iteration:
                latest[name], reports[name] = task.iteration, []
            reports[name].append((task.key, value))
    if mission.best:  # in research the platform measures, and a task's own claim does not count
        kept = next((done.key for done in reversed(mission.experiments) if done.kept), "baseline")
        for name, measured in (("score", mission.best.score), ("holdout", mission.best.holdout)):
            reports[name] = [] if measured is None else [(kept, measured)]
    return reports


def check_results(mission: Mission, from_files: Sequence[CheckResult], reports: Reports) -> dict[str, CheckResult]:
    """One result for each criterion that has a check."""
    ran = {result.id: result for result in from_files}
    results = {}
    for criterion in mission.rubric:
        if isinstance(criterion.check, MetricCheck):
            met, output = _compare(criterion.check, reports.get(criterion.check.metric, []))
            results[criterion.id] = CheckResult(id=criterion.id, met=met, output=output)
        elif criterion.check:
            waiting = CheckResult(id=criterion.id, met=False, output="not run yet: it waits until nothing is open")
            results[criterion.id] = ran.get(criterion.id, waiting)
    return results


def _compare(check: MetricCheck, values: list[tuple[str, Metric]]) -> tuple[bool, str]:
    wanted = f"{check.metric} {check.op} {check.value!r}"
    if not values:
        return False, f"{wanted} is wanted, but no completed task reports {check.metric}"
    for key, value in values:
        if _type_of(value) != _type_of(check.value):
            return (
                False,
                f"{wanted} is wanted, but {key} reports {value!r}, which is not a {_type_of(check.value)}",
            )
        if not _COMPARE[check.op](value, check.value):
            return False, f"{wanted} is wanted, but {key} reports {value!r}"
    return True, f"{wanted}: " + ", ".join(f"{key} reports {value!r}" for key, value in values[:10])


def _type_of(value: Metric) -> str:
    return "boolean" if isinstance(value, bool) else "string" if isinstance(value, str) else "number"
