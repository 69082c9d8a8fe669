"""What follows from a mission's state alone. It is asked after every command, until nothing does."""

from datetime import datetime

from missionlog.domain.billing import credits
from missionlog.domain.mission import events as e
from missionlog.domain.mission.rules import budget, due, judging, lifecycle, planning, research
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.event import Event

MAX_UNREADABLE = 3


def advance(mission: Mission, now: datetime) -> list[Event]:
    if mission.ending:
        return _settle(mission)
    if mission.pause:
        return []
    if mission.spending.metered and mission.spending.unpriced:
        usage = mission.spending.unpriced[min(mission.spending.unpriced)][0]
        return [e.MissionPaused(reason="credits", detail=credits.lacks_a_price(usage.model or mission.profile.model))]
    if mission.judging.held:
        return judging.release_held(mission, mission.judging.held, now)
    if mission.judging.unreadable >= MAX_UNREADABLE:
        detail = f"{MAX_UNREADABLE} answers in a row were not verdicts"
        return [e.MissionPaused(reason="evaluator_unreadable", detail=detail)]
    if mission.planning.owed and mission.spec.planner == "repeat":
        return planning.repeat_plan(mission, now)
    if mission.lifecycle.awaits_launch and not mission.planning.owed:
        proposed = e.MissionProposed(tasks=len(mission.graph.tasks), estimate=mission.spending.estimate)
        return [] if mission.lifecycle.proposed else [proposed]
    if research.is_exhausted(mission) and (stopped := research.stop_experiments(mission)):
        return stopped
    if mission.spec.kind == "batch" and mission.is_idle:
        return lifecycle.end_batch(mission, now)
    judged_here = (
        mission.judging.checks_only
        and due.evaluation_owed(mission)
        and not due.needs_checks(mission)
        and not due.needs_evaluator(mission)
    )
    if not mission.budget_is_spent:
        return judging.judge_by_checks(mission, now) if judged_here else []
    running = any(not lease.interrupted for lease in mission.leases.values())
    if not running and (judged_here or due.jobs_owed(mission)):
        return [e.MissionPaused(reason="budget", detail=budget.describe(mission))]
    return []


def _settle(mission: Mission) -> list[Event]:
    if mission.settled or mission.leases or (mission.lifecycle.summary_owed and not mission.budget_is_spent):
        return []
    return [e.MissionSettled(tokens=mission.tokens_used, credits=credits.total(mission))]
