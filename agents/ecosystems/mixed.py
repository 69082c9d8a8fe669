"""Files that are both measure and work: some keys go back to what they were, and the rest stays."""

import json
import tomllib
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from missionlog.agents.ecosystems.ecosystem import Change, Restored

Table = dict[str, Any]
Revert = Callable[[Table, Table], None]  # given the old and the new data, it alters the new


def put_back(old: Table, new: Table, *keys: str) -> None:
    """Make the value at the path `keys` in `new` what it is in `old`, or absent."""
    first, *rest = keys
    if rest:
        inner = new.get(first, {})
        put_back(old.get(first, {}), inner, *rest)
        if inner:
            new[first] = inner
        elif first not in old:
            new.pop(first, None)
    elif first in old:
        new[first] = old[first]
    else:
        new.pop(first, None)


def keep_items(old: Table, new: Table, table: str, key: str) -> None:
    """A list may grow, and may lose nothing."""
    present = new.get(table, {}).get(key, [])
    if lost := [item for item in old.get(table, {}).get(key, []) if item not in present]:
        new.setdefault(table, {})[key] = present + lost


def restore(
    change: Change, revert: Revert, load: Callable[[str], Table], dump: Callable[[Table], str]
) -> Restored | None:
    """A file that was removed, or cannot be understood, goes back whole."""
    if change.after is None:
        return Restored(change.before)
    try:
        old = load(change.before.decode("utf-8-sig")) if change.before else {}
        new = load(change.after.decode("utf-8-sig"))
        mixed = deepcopy(new)
        revert(old, mixed)
        if mixed == new:
            return None
        return Restored(change.before if mixed == old else dump(mixed).encode())
    except (ValueError, TypeError, AttributeError, RecursionError):
        return Restored(change.before)


def restore_json(change: Change, revert: Revert) -> Restored | None:
    return restore(change, revert, json.loads, lambda data: json.dumps(data, indent=2) + "\n")


def restore_toml(change: Change, revert: Revert) -> Restored | None:
    return restore(change, revert, tomllib.loads, as_toml)


def as_toml(table: Table) -> str:
    return "".join(f"{pair}\n" for pair in _pairs(table))


def _pairs(table: Table) -> list[str]:
    return [f"{_toml(key)} = {_toml(value)}" for key, value in table.items()]


def _toml(value: Any) -> str:
    """Only a runner reads this, so every table is written inline."""
    if isinstance(value, dict):
        return "{" + ", ".join(_pairs(value)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else str(value)
