"""What the checks say of a mission. The platform decides this itself, at no token cost."""

from collections.abc import Sequence

from missionlog.domain.mission.checks.base import Finding, Reports
from missionlog.domain.mission.outcomes import CheckResult
from missionlog.domain.mission.state.mission import Mission


def reported_metrics(mission: Mission) -> Reports:
    """Of the completed tasks that are newest for their key, those of the latest iteration to report each."""
    reports: Reports = {}
    for name in mission.graph.reporters:
        if tasks := mission.graph.last_to_report(name):
            reports[name] = [(task.key, task.result.metrics[name]) for task in tasks if task.result]
    if mission.findings.best:  # in research the platform measures, and a task's own claim does not count
        kept = next((done.key for done in reversed(mission.findings.experiments) if done.kept), "baseline")
        for name, measured in (("score", mission.findings.best.score), ("holdout", mission.findings.best.holdout)):
            reports[name] = [] if measured is None else [(kept, measured)]
    return reports


def findings(mission: Mission, from_files: Sequence[CheckResult]) -> dict[str, Finding]:
    """One for each criterion that has a check, by the criterion's id."""
    ran = {result.id: Finding(result.met, result.output, tests=result.tests) for result in from_files}
    waiting = Finding(False, "not run yet: it waits until nothing is open")
    checks = {criterion.id: criterion.check for criterion in mission.rubric if criterion.check}
    reports = {} if all(check.reads_files for check in checks.values()) else reported_metrics(mission)
    return {
        name: ran.get(name, waiting) if check.reads_files else check.from_reports(reports)
        for name, check in checks.items()
    }
