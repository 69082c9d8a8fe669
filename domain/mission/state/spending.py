"""What a mission may spend, has spent, and was expected to."""

from decimal import Decimal
from typing import NamedTuple

from immutables import Map
from msgspec import Struct

from missionlog.domain.mission.outcomes import Usage
from missionlog.domain.shared.counts import Budget


class DayStart(NamedTuple):
    """What had been spent before a day (UTC) on which more was."""

    day: int  # as an ordinal
    tokens: int
    cost: Decimal


class Spending(Struct, frozen=True, kw_only=True, gc=False):
    budget: Budget | None
    metered: bool
    tokens_used: int = 0
    cost: Decimal = Decimal(0)  # it leaves out what has no price
    overhead: Decimal = Decimal(0)  # the part of that which planning and judging cost
    unpriced: Map[str, tuple[Usage, ...]] = Map()  # by job; the usage itself is kept only where it must be billed
    reported_tokens: int = 0  # by guests that sign in by themselves, and so no part of the figures above
    reported_cost: Decimal = Decimal(0)
    days: tuple[DayStart, ...] = ()
    estimate: Decimal = Decimal(0)
    estimate_dropped: Decimal = Decimal(0)  # the part for tasks that were stopped or skipped before they began

    @property
    def tokens_in_budget(self) -> int:
        return self.tokens_used + self.reported_tokens

    @property
    def cost_in_budget(self) -> Decimal:
        return self.cost + self.reported_cost

    @property
    def token_budget(self) -> int | None:
        return self.budget if isinstance(self.budget, int) else None

    @property
    def credits_budget(self) -> Decimal | None:
        return Decimal(self.budget.removeprefix("$")) * 100 if isinstance(self.budget, str) else None

    @property
    def standing_estimate(self) -> Decimal:
        return self.estimate - self.estimate_dropped
