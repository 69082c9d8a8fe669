"""What a model's usage costs. One credit is US$0.01, and money is never a float."""

from collections.abc import Mapping
from decimal import Decimal
from functools import cached_property
from typing import Annotated

from pydantic import Field

from missionlog.domain.mission.outcomes import Usage
from missionlog.domain.shared.fields import Value

Dollars = Annotated[Decimal, Field(ge=0, max_digits=12, decimal_places=6)]


class Rates(Value):
    """US dollars for a million tokens, and for a thousand web searches."""

    input: Dollars
    output: Dollars
    cache_read: Dollars
    cache_write: Dollars
    cache_write_1h: Dollars = Field(default_factory=lambda given: 2 * given.get("input", Decimal(0)))
    web_searches: Dollars = Decimal(10)

    def credits_for(self, usage: Usage) -> Decimal:
        millionths = (
            usage.input_tokens * self.input
            + usage.output_tokens * self.output
            + usage.cache_read_tokens * self.cache_read
            + (usage.cache_write_tokens - usage.cache_write_1h_tokens) * self.cache_write
            + usage.cache_write_1h_tokens * self.cache_write_1h
            + usage.web_searches * 1_000 * self.web_searches
        )
        return millionths / 10_000


class Price(Rates):
    above: dict[int, Rates] = Field(
        default_factory=dict, description="The rates for all of a call whose prompt has more than so many tokens"
    )

    def rates_at(self, prompt_tokens: int) -> Rates:
        passed = [tokens for tokens in self.above if prompt_tokens > tokens]
        return self.above[max(passed)] if passed else self.first_tier

    @cached_property
    def first_tier(self) -> Rates:
        return Rates(**self.model_dump(exclude={"above"}))


Prices = Mapping[str, Price]


def written(amount: Decimal) -> str:
    """With no exponent and no trailing zeros."""
    return format(amount.normalize(), "f")
