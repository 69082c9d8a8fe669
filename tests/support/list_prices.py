"""Claude's prices in the genai-prices package, as app/list_prices.json holds them. `make prices` runs this."""

import json
import re
from datetime import UTC, datetime

from genai_prices import types
from genai_prices.data import providers

SELLERS = ("anthropic", "aws", "google")
RATES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
    "web_searches": "web_searches_kcount",
}


def claude_models():
    """Those with a cache: the others are long retired."""
    for seller in providers:
        for model in seller.models if seller.id in SELLERS else ():
            prices = model.get_prices(datetime.now(UTC))
            rates = {ours: rate for ours, theirs in RATES.items() if (rate := getattr(prices, theirs, None))}
            if "claude" in model.id and {"cache_read", "cache_write"} <= rates.keys():
                yield seller.id, model, rates


def _pattern(clause):
    match clause:
        case types.ClauseOr():
            return "|".join(map(_pattern, clause.or_))
        case types.ClauseAnd():
            return "^" + "".join(f"(?=.*(?:{_pattern(part)}))" for part in clause.and_)
        case types.ClauseEquals():
            return f"^{re.escape(clause.equals)}$"
        case types.ClauseStartsWith():
            return f"^{re.escape(clause.starts_with)}"
        case types.ClauseEndsWith():
            return f"{re.escape(clause.ends_with)}$"
        case types.ClauseContains():
            return re.escape(clause.contains)
    return clause.regex


def _rate_above(rate, tokens):
    if not isinstance(rate, types.TieredPrices):
        return str(rate)
    return str([rate.base, *(tier.price for tier in rate.tiers if tier.start <= tokens)][-1])


def _price(rates):
    starts = sorted({tier.start for rate in rates.values() for tier in getattr(rate, "tiers", ())})
    tiers = {tokens: {name: _rate_above(rate, tokens) for name, rate in rates.items()} for tokens in [-1, *starts]}
    return tiers.pop(-1) | ({"above": tiers} if tiers else {})


if __name__ == "__main__":
    lines = {seller: [] for seller in SELLERS}
    for seller, model, rates in claude_models():
        lines[seller].append(f'  "{model.id}": {json.dumps({"price": _price(rates), "names": _pattern(model.match)})}')
    print("{" + ",\n".join(f'"{seller}": {{\n' + ",\n".join(rows) + "\n}" for seller, rows in lines.items()) + "}")
