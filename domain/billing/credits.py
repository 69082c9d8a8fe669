"""What work is billed, in credits."""

from collections.abc import Iterable
from decimal import Decimal

from missionlog.domain.billing.price import Prices as Prices
from missionlog.domain.billing.price import Rates
from missionlog.domain.billing.price import written as written
from missionlog.domain.mission.events import Terms, UsageCharged, UsagePriced
from missionlog.domain.mission.outcomes import Usage
from missionlog.domain.mission.state.graph import Task
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Conflict
from missionlog.domain.shared.event import Event

TERMS = Terms(cancel_covers="cut_short")  # for the missions that start now
# What an estimate takes one model task to use: about ten turns on a mostly cached prompt.
TYPICAL_TASK = Usage(input_tokens=2_000, output_tokens=4_000, cache_read_tokens=80_000, cache_write_tokens=15_000)


def rates_for(usage: Usage, model: str | None, prices: Prices) -> Rates | None:
    """None when the model has no price: the cost is then unknown, never zero."""
    price = prices.get(usage.model or model or "")
    return price.rates_at(usage.prompt_tokens) if price else None


def price_of(usage: Usage, model: str | None, prices: Prices) -> Decimal | None:
    rates = rates_for(usage, model, prices)
    return rates.credits_for(usage) if rates else None


def charged(job: str, usage: Usage, rates: Rates | None, late: bool = False) -> UsageCharged:
    return UsageCharged(
        job=job, usage=usage, credits=rates.credits_for(usage) if rates else None, rates=rates, late=late
    )


def unpriced(models: Iterable[str], prices: Prices) -> str | None:
    """Why these models cannot be called under a ceiling in money, if they cannot."""
    return next((no_price(model) for model in models if model not in prices), None)


def no_price(model: str | None) -> str:
    return f"model {model!r} has no price, so a metered workspace or a budget of money cannot use it"


def bill(task: Task, terms: Terms) -> Decimal:
    """For the usage that has a price."""
    if task.status == "failed" and not task.inherited:
        return max(task.cost, terms.least_credits)
    if task.status == "cancelled":
        cancelled = task.cost if terms.cancel_covers == "task" else task.cost_cut_short
        return task.cost - cancelled + cancelled * terms.cancelled_share
    return task.cost


def overhead(mission: Mission) -> Decimal | None:
    """The cost of planning and judging. None if some of it has no price."""
    tasks = [mission.task_of(job) for job in mission.spending.unpriced]
    return mission.spending.overhead if all(task and task.unpriced for task in tasks) else None


def total(mission: Mission) -> Decimal | None:
    """The bills of all tasks, and the cost of planning and judging. None if some of that has no price."""
    return None if mission.spending.unpriced else known_total(mission)


def known_total(mission: Mission) -> Decimal:
    """The total, without the usage that has no price."""
    graph = mission.graph
    if graph.open + graph.completed == len(graph.tasks):
        return mission.spending.cost
    return sum((bill(task, mission.terms) for task in graph.tasks.values()), mission.spending.overhead)


def price_waiting_usage(mission: Mission, prices: Prices) -> list[Event]:
    """A metered mission goes on only once all that it has used can be billed."""
    events: list[Event] = []
    for job, reports in sorted(mission.spending.unpriced.items()) if mission.spending.metered else ():
        cost = Decimal(0)
        for usage in reports:
            if (price := price_of(usage, mission.profile.model, prices)) is None:
                raise Conflict(lacks_a_price(usage.model or mission.profile.model))
            cost += price
        events.append(UsagePriced(job=job, credits=cost))
    return events


def lacks_a_price(model: str | None) -> str:
    remedy = "the host admin must add one to MISSIONLOG_PRICES and start missionlog again"
    return f"usage was reported for model {model!r}, which has no price; {remedy}"
