"""Finding missions by their metadata. Values are compared as text, since a query has no types."""

import json
from collections.abc import Mapping
from typing import Any

from missionlog.domain.shared.errors import Invalid

Pair = tuple[str, str]
MAX_PAIRS = 20  # in one filter


def pairs_of(metadata: Mapping[str, Any]) -> list[Pair]:
    """Those that a filter can name: the top-level keys that hold a string, a number or a boolean."""
    return [
        (key, value if isinstance(value, str) else json.dumps(value))
        for key, value in metadata.items()
        if isinstance(value, str | int | float)
    ]


def parse_pair(written: str) -> Pair:
    key, is_pair, value = written.partition("=")
    if not is_pair:
        raise Invalid(f"metadata: write KEY=VALUE, not {written[:100]!r}")
    return key, value


def written_pairs(metadata: Mapping[str, Any]) -> list[str]:
    """A pair that cannot be written is refused, as a filter without it would match too much."""
    pairs = pairs_of(metadata)
    if len(pairs) < len(metadata) or any("=" in key for key, _ in pairs):
        raise Invalid("metadata: a filter's keys have no =, and its values are strings, numbers or booleans")
    return [f"{key}={value}" for key, value in pairs]
