"""Going in circles: three alike earn a warning, and three more a pause."""

import re
from collections.abc import Sequence
from hashlib import sha256

from missionlog.domain.mission import events as e
from missionlog.domain.mission.outcomes import Cycle
from missionlog.domain.mission.rules import durations, evidence
from missionlog.domain.mission.state.graph import Task
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.streak import extended
from missionlog.domain.shared.event import Event

WARN_AT = 3
PAUSE_AT = 6

_WRITTEN_PROGRESS = re.compile(r"\[PROGRESS:\s{0,3}(100|\d{1,2}(?:\.\d{1,3})?)\s{0,3}%\]", re.IGNORECASE)


def digest(text: str) -> str:
    """Equal for two texts that differ only in durations and timestamps."""
    return _hash(durations.masked(text))


def digest_and_durations(text: str) -> tuple[str, durations.Readings]:
    """Most texts have no duration, and those are searched only once."""
    masked = durations.masked(text)
    return _hash(masked), () if masked == text else durations.readings(text)


def _hash(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:16]


def written_progress(text: str) -> float | None:
    """The last `[PROGRESS: 40%]` in a worker's words."""
    found = _WRITTEN_PROGRESS.findall(text)
    return float(found[-1]) if found else None


def record_cycle(mission: Mission, task: Task, cycle: Cycle) -> list[Event]:
    events: list[Event] = [e.CycleRecorded(task=task.number, key=task.key, cycle=cycle)]
    streak = extended(task.streak, cycle, mission.judging.advances)
    alike = max(streak.same_progress, streak.same_calls)
    if mission.ending or alike < WARN_AT or durations.are_improving(streak.durations):
        return events
    same = f"progress of {cycle.progress:g}%" if alike == streak.same_progress else f"tool calls ({cycle.calls})"
    shown = f"task {task.key} had the same {same} for {alike} cycles in a row"
    before = max(task.streak.same_progress, task.streak.same_calls) if task.streak else 0
    if alike == WARN_AT and before < WARN_AT:
        events.append(e.StallWarned(evidence=shown, key=task.key, task=task.number))
    elif alike >= PAUSE_AT and streak.same_results > PAUSE_AT - WARN_AT and not mission.pause:
        events.append(e.MissionPaused(reason="stalled", detail=shown))
    return events


def fingerprint(mission: Mission, criteria: Sequence[e.Graded]) -> str:
    unmet = [(grade.id, grade.output) for grade in criteria if not grade.met]
    reports = evidence.reported_metrics(mission)
    metrics = sorted((name, [value for _, value in values]) for name, values in reports.items())
    return digest("\n".join(f"{name} {shown}" for name, shown in [*unmet, *metrics]))


def of_iterations(mission: Mission, verdict: e.VerdictRecorded) -> list[Event]:
    """What a final `needs_revision` adds when it rests on the same evidence as those before it."""
    if not mission.judging.final_verdicts or mission.judging.final_verdicts[-1].fingerprint != verdict.fingerprint:
        return []
    alike = mission.judging.same_iterations + 1
    recent = (*mission.judging.final_verdicts, verdict)[-min(alike, PAUSE_AT) :]
    if alike >= WARN_AT and durations.are_improving([_durations_in(each) for each in recent]):
        return []
    unmet = ", ".join(grade.id for grade in verdict.criteria if not grade.met) or "none named"
    shown = f"{alike} iterations in a row had the same unmet criteria ({unmet}), metrics and check output"
    if alike == WARN_AT:
        return [e.StallWarned(evidence=shown)]
    if alike < PAUSE_AT:
        return []
    # A check's output is a result. Without one, that the same criteria are unmet says little: a goal has only one.
    has_failing_check = any(not grade.met and grade.output is not None for grade in verdict.criteria)
    return [e.MissionPaused(reason="stalled", detail=shown)] if has_failing_check or _same_results(mission) else []


def _durations_in(verdict: e.VerdictRecorded) -> durations.Readings:
    return durations.readings("\n".join(grade.output or "" for grade in verdict.criteria if not grade.met))


def _same_results(mission: Mission) -> bool:
    """Whether the tasks have reported the same in each iteration since the one that earned the warning."""
    results: dict[int, set[str]] = {mission.iteration - back: set() for back in range(PAUSE_AT - WARN_AT + 1)}
    for task in mission.graph:
        if task.iteration in results and task.result:
            made = [digest(task.result.summary), *(artifact.sha256 or "" for artifact in task.result.artifacts)]
            results[task.iteration].update(made)
    return all(each == results[mission.iteration] for each in results.values())
