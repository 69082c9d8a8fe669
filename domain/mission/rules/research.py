"""Research: a change is kept only when the platform's own measurements say that it is better."""

from missionlog.domain.mission.events import ExperimentMeasured, StallWarned, TaskCancelled
from missionlog.domain.mission.outcomes import Measurement
from missionlog.domain.mission.state.graph import Task
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.event import Event

WARN_AFTER = 3
STOP_AFTER = 8


def branch_of(mission: Mission) -> str:
    return f"missionlog/{mission.id}"


def weigh(mission: Mission, task: Task, measured: Measurement) -> list[Event]:
    fault = _reason_to_reject(mission, measured)
    reason = fault or "it beats the best score so far"
    events: list[Event] = [
        ExperimentMeasured(task=task.number, key=task.key, measurement=measured, kept=not fault, reason=reason)
    ]
    if fault and mission.findings.without_gain + 1 == WARN_AFTER:
        events.append(StallWarned(evidence=f"{WARN_AFTER} experiments in a row brought no gain"))
    return events


def _reason_to_reject(mission: Mission, measured: Measurement) -> str | None:
    research, best = mission.spec.research, mission.findings.best
    assert research and best and best.score is not None
    sign = 1 if research.direction == "maximize" else -1
    if measured.error or measured.score is None:
        return f"it could not be measured: {measured.error}"
    if sign * measured.score <= sign * best.score:
        return f"its score {measured.score:g} does not beat {best.score:g}"
    if best.holdout is not None and (measured.holdout is None or sign * measured.holdout < sign * best.holdout):
        return f"it is overfitted: the held-out score goes from {best.holdout:g} to {measured.holdout}"
    return None


def is_exhausted(mission: Mission) -> bool:
    return mission.findings.without_gain >= STOP_AFTER


def stop_experiments(mission: Mission) -> list[Event]:
    reason = f"{STOP_AFTER} experiments in a row brought no gain"
    waiting = [task for task in mission.graph if task.status in ("pending", "blocked")]
    return [TaskCancelled(task=task.number, key=task.key, reason=reason) for task in waiting]
