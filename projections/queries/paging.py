"""Cursors: an offset for a list that only grows at its end, and a keyset for a view."""

import base64
from collections.abc import Sequence
from typing import Any, Literal, TypeVar

import sqlalchemy as sql

from missionlog.domain.shared.errors import Invalid

T = TypeVar("T")
Order = Literal["newest", "oldest"]  # which comes first

_BAD_CURSOR = "cursor: pass the `next_cursor` of the page before"


def offset_of(cursor: str | None) -> int:
    if cursor is not None and not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 18):
        raise Invalid(_BAD_CURSOR)
    return int(cursor or 0)


def sliced(items: Sequence[T], cursor: str | None, limit: int) -> tuple[Sequence[T], str | None]:
    start = offset_of(cursor)
    return items[start : start + limit], str(start + limit) if start + limit < len(items) else None


def in_order(
    query: sql.Select[Any],
    time: sql.Column[int],
    tiebreak: sql.Column[str],
    cursor: str | None,
    limit: int,
    order: Order = "newest",
) -> sql.Select[Any]:
    """A page by keyset, so that the thousandth costs what the first does. It asks for one row too many."""
    if cursor:
        try:
            before, _, name = base64.urlsafe_b64decode(cursor).decode("ascii").partition(" ")
            if not (name.isprintable() and 0 <= int(before) < 2**63):
                raise ValueError(cursor)
        except ValueError:
            raise Invalid(_BAD_CURSOR) from None
        place, last = sql.tuple_(time, tiebreak), sql.tuple_(sql.literal(int(before), time.type), sql.literal(name))
        query = query.where(place < last if order == "newest" else place > last)
    keys = (time.desc(), tiebreak.desc()) if order == "newest" else (time.asc(), tiebreak.asc())
    return query.add_columns(time.label("time"), tiebreak.label("tiebreak")).order_by(*keys).limit(limit + 1)


def next_cursor(rows: Sequence[Any], limit: int) -> str | None:
    """For rows that `in_order` gave."""
    if len(rows) <= limit:
        return None
    return base64.urlsafe_b64encode(f"{rows[limit - 1].time} {rows[limit - 1].tiebreak}".encode()).decode()
