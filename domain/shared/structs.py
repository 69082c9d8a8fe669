"""Changing immutable state: `replace` gives a copy with other values for some fields."""

from typing import TYPE_CHECKING

# Mypy checks the names and types that are given to the first. The second does the same work ten times as fast.
if TYPE_CHECKING:
    from dataclasses import replace
else:
    from msgspec.structs import replace

__all__ = ["replace"]
