"""Budgets as people write them: a count of tokens, or an amount of money."""

import re
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator

from missionlog.domain.shared.fields import MAX_TOKENS

_NO_CEILING = {"none", "off", "clear", "unlimited"}
_SCALES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}
# Commas must group by thousands, and a decimal point needs a unit: 1,5M and 1.000 read two ways.
_COUNT = re.compile(
    r"(?P<whole>[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)"
    r"(?:(?P<fraction>\.[0-9]+)? ?(?P<unit>[kmb]))?(?: ?tokens?)?"
)
_DOLLARS = r"(?:[1-9][0-9]{0,2}(?:,[0-9]{3}){1,2}|[0-9]{1,9})(?:\.[0-9]{1,2})?"
_MONEY = re.compile(rf"(?:us)?\$ ?({_DOLLARS})(?: ?usd)?|({_DOLLARS}) ?(?:usd|dollars?)|usd ?({_DOLLARS})")

Budget = int | str  # tokens, or US dollars as in "$5.00"


def parse_count(written: object) -> Budget | None:
    """None is no ceiling."""
    text = " ".join(str(written).lower().split())
    if text in _NO_CEILING:
        return None
    if (money := _MONEY.fullmatch(text)) and (dollars := Decimal(max(money.groups("")).replace(",", ""))):
        return f"${dollars:.2f}"
    if not text:
        raise ValueError("cannot read '' as a budget: a shell takes $5 for a variable, so write '$5' in single quotes")
    if isinstance(written, float) and written.is_integer():
        text = str(int(written))
    if len(text) <= 60 and (match := _COUNT.fullmatch(text)):
        digits = match["whole"].replace(",", "") + (match["fraction"] or "")
        count = Decimal(digits) * _SCALES[match["unit"] or ""]
        if count > MAX_TOKENS:
            raise ValueError(f"a budget is limited to {MAX_TOKENS:,} tokens; write 'none' for no ceiling")
        if count > 0 and count == int(count):
            return int(count)
    raise ValueError(
        f"cannot read {str(written)[:60]!r} as a budget: "
        "write a positive number of tokens, such as 500k, 1.5M or 2,000,000, "
        "an amount such as '$5' or 2.50 USD, or 'none'"
    )


def in_words(budget: Budget | None) -> str:
    if budget is None:
        return "no budget"
    return f"a budget of {budget:,} tokens" if isinstance(budget, int) else f"a budget of {budget}"


Count = Annotated[Budget | None, BeforeValidator(parse_count, json_schema_input_type=int | str | None)]
