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
    if mission.metered and mission.unpriced:
        usage = mission.unpriced[min(mission.unpriced)][0]
        return [e.MissionPaused(reason="credits", detail=credits.lacks_a_price(usage.model or mission.profile.model))]
    if mission.held:
        return judging.release_held(mission, mission.held, now)
    if mission.unreadable >= MAX_UNREADABLE:
        detail = f"{MAX_UNREADABLE} answers in a row were not verdicts"
        return [e.MissionPaused(reason="evaluator_unreadable", detail=detail)]
    if mission.plan_owed and mission.spec.planner == "repeat":
        return planning.repeat_plan(mission, now)
    if mission.awaits_launch and not mission.plan_owed:
        proposed = e.MissionProposed(tasks=len(mission.graph.tasks), estimate=mission.estimate)
        return [] if mission.proposed else [proposed]
    if research.is_exhausted(mission) and (stopped := research.stop_experiments(mission)):
        return stopped
    if mission.spec.kind == "batch" and mission.is_idle:
        return lifecycle.end_batch(mission, now)
    judged_here = mission.checks_only and due.evaluation_owed(mission) and not due.needs_checks(mission)
    if not budget.is_spent(mission):
        return judging.judge_by_checks(mission, now) if judged_here else []
    running = any(not lease.interrupted for lease in mission.leases.values())
    if not running and (judged_here or due.jobs_owed(mission)):
        return [e.MissionPaused(reason="budget", detail=budget.describe(mission))]
    return []


def _settle(mission: Mission) -> list[Event]:
    if mission.settled or mission.leases or (mission.summary_owed and not budget.is_spent(mission)):
        return []
    return [e.MissionSettled(tokens=mission.tokens_used, credits=credits.total(mission))]
