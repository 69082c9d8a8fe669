"""What every stored view is: a table whose rows for one stream follow from that stream's state."""

import base64
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sql

from missionlog.domain.errors import Invalid
from missionlog.store.streams import Stream

# Raise this when a table or a fold changes. The views are then dropped, and built again from the log.
VIEWS_VERSION = 1
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

metadata = sql.MetaData()
Row = dict[str, Any]


class View(NamedTuple):
    table: sql.Table  # has the column `stream`, first in its primary key
    rows: Callable[[Stream, int], list[Row]]  # at least those that have changed since that version
    loses_rows: bool = False  # then `rows` gives all that are left


def microseconds(moment: datetime) -> int:
    """Times are stored as integers, which order and compare alike on both databases."""
    return (moment - EPOCH) // timedelta.resolution


def moment(stored: int) -> datetime:
    return EPOCH + timedelta(microseconds=stored)


def newest_first(
    query: sql.Select[Any], time: sql.Column[int], tiebreak: sql.Column[str], cursor: str | None, limit: int
) -> sql.Select[Any]:
    """A page by keyset, so that the thousandth costs what the first does. It asks for one row too many."""
    if cursor:
        try:
            before, _, name = base64.urlsafe_b64decode(cursor).decode("ascii").partition(" ")
            if not (name.isprintable() and 0 <= int(before) < 2**63):
                raise ValueError(cursor)
        except ValueError:
            raise Invalid("cursor: pass the `next_cursor` of the page before") from None
        query = query.where(
            sql.tuple_(time, tiebreak) < sql.tuple_(sql.literal(int(before), time.type), sql.literal(name))
        )
    return (
        query.add_columns(time.label("time"), tiebreak.label("tiebreak"))
        .order_by(time.desc(), tiebreak.desc())
        .limit(limit + 1)
    )


def next_cursor(rows: Sequence[Any], limit: int) -> str | None:
    """For rows that `newest_first` gave."""
    if len(rows) <= limit:
        return None
    return base64.urlsafe_b64encode(f"{rows[limit - 1].time} {rows[limit - 1].tiebreak}".encode()).decode()
