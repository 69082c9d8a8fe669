"""What every stored view is: a table whose rows for one stream follow from that stream's state."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sql

from missionlog.store.log.streams import Stream

# Raise this when a table or a fold changes. The views are then dropped, and built again from the log.
VIEWS_VERSION = 4
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

metadata = sql.MetaData()
Row = dict[str, Any]


class ViewTable(NamedTuple):
    table: sql.Table  # has the column `stream`, first in its primary key
    rows: Callable[[Stream, int], list[Row]]  # at least those that have changed since that version
    loses_rows: bool = False  # then `rows` gives all that are left


def microseconds(moment: datetime) -> int:
    """Times are stored as integers, which order and compare alike on both databases."""
    return (moment - EPOCH) // timedelta.resolution


def moment(stored: int) -> datetime:
    return EPOCH + timedelta(microseconds=stored)
