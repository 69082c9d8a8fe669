"""What work costs. One credit is US$0.01, and money is never a float."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Annotated

from pydantic import Field

from missionlog.domain.mission.outcomes import Usage
from missionlog.domain.mission.spec import Profile, Worker
from missionlog.domain.mission.state.graph import Task
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.fields import Value

FLOOR = Decimal("0.25")
# What an estimate takes one model task to use: about ten turns on a mostly cached prompt.
TYPICAL_TASK = Usage(input_tokens=2_000, output_tokens=4_000, cache_read_tokens=80_000, cache_write_tokens=15_000)

Dollars = Annotated[Decimal, Field(ge=0, max_digits=12, decimal_places=6)]


class Price(Value):
    """US dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cache_read: Dollars
    cache_write: Dollars


Prices = Mapping[str, Price]


def price_of(usage: Usage, model: str | None, prices: Prices) -> Decimal | None:
    """None when the model has no price: the cost is then unknown, never zero."""
    price = prices.get(usage.model or model or "")
    if price is None:
        return None
    millionths = (
        usage.input_tokens * price.input
        + usage.output_tokens * price.output
        + usage.cache_read_tokens * price.cache_read
        + usage.cache_write_tokens * price.cache_write
    )
    return millionths / 10_000


def unpriced(profile: Profile, prices: Prices) -> str | None:
    """Why a metered workspace cannot call this agent's models, if it cannot."""
    return next((no_price(model) for model in (profile.model, profile.small_model) if model not in prices), None)


def no_price(model: str | None) -> str:
    return f"model {model!r} has no price, so a metered workspace cannot use it"


def written(amount: Decimal) -> str:
    """With no exponent and no trailing zeros."""
    return format(amount.normalize(), "f")


def estimate_of(workers: Sequence[Worker], model_task: Decimal | None) -> Decimal:
    by_model = workers.count("model")
    return by_model * max(FLOOR, model_task or FLOOR) + (len(workers) - by_model) * FLOOR


def bill(task: Task) -> Decimal | None:
    if task.cost is None:
        return None
    if task.status == "failed" and not task.inherited:
        return max(task.cost, FLOOR)
    return task.cost / 2 if task.status == "cancelled" else task.cost


def total(mission: Mission) -> Decimal | None:
    """The bills of all tasks, and the cost of planning and judging."""
    graph = mission.graph
    if mission.cost is None or mission.overhead is None or graph.open + graph.completed == len(graph.tasks):
        return mission.cost
    return sum((bill(task) or Decimal(0) for task in graph.tasks.values()), mission.overhead)
