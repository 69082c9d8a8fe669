"""No mission spends without bound."""

from decimal import Decimal
from types import EllipsisType

from missionlog.domain.billing.ceiling import PlannedCall
from missionlog.domain.mission.events import BudgetChanged, TokensReserved
from missionlog.domain.mission.outcomes import Released
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.work import Lease
from missionlog.domain.shared.errors import Invalid
from missionlog.domain.shared.event import Event

BACKSTOP = 2


def describe(mission: Mission) -> str:
    used = f"{mission.tokens_used:,} tokens used"
    if mission.spending.budget is None:
        return f"{used}, no ceiling"
    needed = mission.work.tokens_reserved + mission.work.tokens_short
    return f"{used} of {mission.spending.budget:,}" + (f", and up to {needed:,} more are needed" if needed else "")


def change_limits(
    mission: Mission, budget: int | EllipsisType | None = ..., max_iterations: int | None = None
) -> list[Event]:
    """A limit that is not given stays as it is. A budget of None removes the ceiling."""
    mission.must_be_active()
    budget = mission.spending.budget if budget is ... else budget
    max_iterations = max_iterations or mission.lifecycle.max_iterations
    if max_iterations < mission.lifecycle.max_iterations:
        raise Invalid(f"max_iterations can only be raised; it is {mission.lifecycle.max_iterations}")
    if (budget, max_iterations) == (mission.spending.budget, mission.lifecycle.max_iterations):
        return []
    return [BudgetChanged(budget=budget, max_iterations=max_iterations)]


def must_wait(mission: Mission) -> Released | None:
    """Why a model job may not make another call, if it may not."""
    if mission.spending.budget is not None and mission.tokens_used >= BACKSTOP * mission.spending.budget:
        return Released(reason="twice the budget is spent")
    if mission.pause and mission.pause.reason == "stalled":
        return Released(reason="the mission has stalled")
    return None


def within_strict_budget(mission: Mission, lease: Lease, call: PlannedCall) -> PlannedCall:
    if not mission.spec.strict_budget or mission.spending.budget is None:
        return call
    taken = mission.tokens_used + mission.work.tokens_reserved - lease.reserved + call.most_input_tokens
    return call.within_share(mission.spending.budget - taken)


def reserve(mission: Mission, lease: Lease, worst_case: int, credits: Decimal) -> list[Event] | Released:
    """Set a call's worst case aside, or give the job up if it does not fit in a strict budget."""
    tokens = 0
    if mission.spec.strict_budget and mission.spending.budget is not None:
        tokens = worst_case
        if (
            tokens
            and mission.tokens_used + mission.work.tokens_reserved - lease.reserved + tokens > mission.spending.budget
        ):
            return Released(reason="its next model call does not fit in the strict budget", tokens_short=tokens)
    if (tokens, credits) == (lease.reserved, lease.credits_reserved):
        return []
    return [TokensReserved(job=lease.job, tokens=tokens, credits=credits)]
