"""What passing checks leave unproved, once a model has done the work. This holds whatever an evaluator says."""

from collections.abc import Mapping

from missionlog.domain.mission.checks.base import Finding
from missionlog.domain.mission.state.graph import Task
from missionlog.domain.mission.state.mission import Mission

NOTHING_CHANGED = "the checks already passed before any work, and no file has changed, so nothing shows the goal met"


def doubts(mission: Mission, findings: Mapping[str, Finding]) -> list[str]:
    """Why the mission is not satisfied, though its checks are met."""
    if not mission.planning.has_model_task or mission.spec.research or not all_met_at_start(mission, findings):
        return []
    found = [
        f"task {task.key} failed, no later work has made up for it, and the checks already passed before any work"
        for task in _failures_that_stand(mission)[:5]
    ]
    if mission.judging.checks_only and not any(_changed_files(mission, task) for task in mission.graph):
        found.append(NOTHING_CHANGED)
    return found


def all_met_at_start(mission: Mission, findings: Mapping[str, Finding]) -> bool:
    """A check that compares with the start was met then by its nature, and one on what tasks report was not."""
    checks = [(criterion.check, findings[criterion.id].tests) for criterion in mission.rubric if criterion.check]
    return bool(checks) and all(check.compares_with_start or (tests and tests.met_at_start) for check, tests in checks)


def _changed_files(mission: Mission, task: Task) -> bool:
    """A task that was finished before a fork has its changes in the parent's record, and is given the benefit."""
    return task.status == "completed" and (task.inherited or task.number in mission.files.first_of_task)


def _failures_that_stand(mission: Mission) -> list[Task]:
    """A task whose key was used again is judged by its newest try. Any other needs work that began after it ended."""
    began = [
        task.started_at
        for task in mission.graph
        if task.started_at and task.status == "completed"
        if _changed_files(mission, task) or not mission.judging.checks_only
    ]
    last_began = max(began, default=None)
    failed = [task for task in mission.graph.current() if task.status == "failed" and task.ended_at]
    return [task for task in failed if not (last_began and task.ended_at and last_began >= task.ended_at)]
