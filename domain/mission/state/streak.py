"""How long a task has been doing the same thing."""

from typing import NamedTuple

from missionlog.domain.mission.outcomes import Cycle

KEPT_DURATIONS = 6


class Streak(NamedTuple):
    """How many cycles in a row have been alike, since the mission last advanced."""

    advance: int
    last: Cycle
    same_progress: int = 0
    same_calls: int = 0
    same_results: int = 0
    durations: tuple[tuple[float, ...], ...] = ()  # of the last few cycles whose results were otherwise the same


def extended(streak: Streak | None, cycle: Cycle, advances: int) -> Streak:
    if streak is None or streak.advance != advances:
        streak = Streak(advances, Cycle())
    earlier = streak.durations if cycle.results == streak.last.results else ()
    return Streak(
        advances,
        cycle,
        _in_a_row(streak.same_progress, streak.last.progress, cycle.progress),
        _in_a_row(streak.same_calls, streak.last.calls, cycle.calls),
        _in_a_row(streak.same_results, streak.last.results or "", cycle.results or ""),
        (*earlier, cycle.durations)[-KEPT_DURATIONS:],
    )


def _in_a_row(length: int, last: object, new: object) -> int:
    if new is None:
        return 0
    return length + 1 if new == last else 1
