"""No mission spends without bound."""

from decimal import ROUND_UP, Decimal
from types import EllipsisType

from missionlog.domain.billing.ceiling import Funds, PlannedCall, WaitForOtherCalls, afford
from missionlog.domain.billing.price import Price
from missionlog.domain.mission.events import BudgetChanged, SpendReported, TokensReserved
from missionlog.domain.mission.outcomes import OutOfCredits, Released
from missionlog.domain.mission.spec import Profile
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.work import Lease
from missionlog.domain.shared.counts import Budget
from missionlog.domain.shared.errors import Invalid
from missionlog.domain.shared.event import Event

BACKSTOP = 2


def describe(mission: Mission) -> str:
    spending, work = mission.spending, mission.work
    if isinstance(spending.budget, str):
        needed = (work.credits_unanswered + work.credits_short).to_integral_value(ROUND_UP) / 100
        more = f", and up to ${needed:.2f} more is needed" if needed else ""
        return f"${spending.cost_in_budget / 100:.2f} spent of {spending.budget}{more}"
    used = f"{mission.spending.tokens_in_budget:,} tokens used"
    if spending.budget is None:
        return f"{used}, no ceiling"
    short = work.tokens_reserved + work.tokens_short
    return f"{used} of {spending.budget:,}" + (f", and up to {short:,} more are needed" if short else "")


def must_be_countable(budget: Budget | None, profile: Profile) -> None:
    for guest in profile.guests if isinstance(budget, str) else ():
        if guest.sign_in and not guest.sign_in.reports_cost:
            raise Invalid(f"budget: the guest `{guest.program}` reports no cost, so give it in tokens, such as 2M")


def change_limits(
    mission: Mission, budget: Budget | EllipsisType | None = ..., max_iterations: int | None = None
) -> list[Event]:
    """A limit that is not given stays as it is. A budget of None removes the ceiling."""
    mission.must_be_active()
    budget = mission.spending.budget if budget is ... else budget
    max_iterations = max_iterations or mission.lifecycle.max_iterations
    must_be_countable(budget, mission.profile)
    if max_iterations < mission.lifecycle.max_iterations:
        raise Invalid(f"max_iterations can only be raised; it is {mission.lifecycle.max_iterations}")
    if (budget, max_iterations) == (mission.spending.budget, mission.lifecycle.max_iterations):
        return []
    return [BudgetChanged(budget=budget, max_iterations=max_iterations)]


def must_wait(mission: Mission) -> Released | None:
    """Why a model job may not make another call, if it may not."""
    spending = mission.spending
    if spending.token_budget is not None and spending.tokens_in_budget >= BACKSTOP * spending.token_budget:
        return Released(reason="twice the budget is spent")
    if mission.pause and mission.pause.reason == "stalled":
        return Released(reason="the mission has stalled")
    return None


def within_strict_budget(mission: Mission, lease: Lease, call: PlannedCall) -> PlannedCall:
    if not mission.spec.strict_budget or mission.spending.token_budget is None:
        return call
    return call.within_share(mission.spending.token_budget - _tokens_taken(mission, lease) - call.most_input_tokens)


def _tokens_taken(mission: Mission, lease: Lease) -> int:
    """Apart from what this job has set aside."""
    return mission.spending.tokens_in_budget + mission.work.tokens_reserved - lease.reserved


def within_money_budget(
    mission: Mission, lease: Lease, call: PlannedCall, price: Price
) -> PlannedCall | WaitForOtherCalls | Released:
    if mission.credits_left is None:
        return call
    in_other_calls = mission.work.credits_reserved - lease.credits_reserved
    allowed = afford(call, price, Funds(mission.credits_left - in_other_calls, in_other_calls))
    if isinstance(allowed, OutOfCredits):
        return Released(reason="its next model call does not fit in the budget", credits_short=allowed.needed)
    return allowed


def reserve(mission: Mission, lease: Lease, worst_case: int, credits: Decimal) -> list[Event] | Released:
    """Set a call's worst case aside, or give the job up if it does not fit in a strict budget."""
    tokens = 0
    if mission.spec.strict_budget and mission.spending.token_budget is not None:
        tokens = worst_case
        if tokens and _tokens_taken(mission, lease) + tokens > mission.spending.token_budget:
            return Released(reason="its next model call does not fit in the strict budget", tokens_short=tokens)
    if (tokens, credits) == (lease.reserved, lease.credits_reserved):
        return []
    return [TokensReserved(job=lease.job, tokens=tokens, credits=credits)]


def report_spend(mission: Mission, job: str, tokens: int, credits: Decimal) -> list[Event]:
    return [SpendReported(job=job, tokens=tokens, credits=credits)] if tokens or credits else []
