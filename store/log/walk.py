"""Reading the whole log stream by stream, in memory that does not grow with it."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

import sqlalchemy as sql

from missionlog.store.log.database import Database
from missionlog.store.log.recorder import lower_limit
from missionlog.store.log.stored import StoredEvent
from missionlog.store.tables.schema import EVENTS, Id

EVENTS_A_PAGE = 2_000

events = sql.table(
    EVENTS,
    sql.column("originator_id", Id),
    sql.column("originator_version", sql.BigInteger),
    sql.column("topic"),
    sql.column("state"),
)
_KEY = (events.c.originator_id, events.c.originator_version)


def position_in(database: Database) -> sql.ColumnClause[int]:
    return sql.column("rowid" if database.engine.dialect.name == "sqlite" else "notification_id", sql.BigInteger)


def place_in(database: Database, whole: sql.ColumnElement[Any], part: bytes | str) -> sql.ColumnElement[int]:
    """Counted from 1, and 0 if it is not there."""
    find = sql.func.instr if database.engine.dialect.name == "sqlite" else sql.func.pg_catalog.position
    return find(whole, sql.literal(part), type_=sql.Integer)


def place_in_state(database: Database, part: bytes) -> sql.ColumnElement[int]:
    return place_in(database, events.c.state, part)


def under(column: sql.ColumnElement[str], name: str) -> sql.ColumnElement[bool]:
    """The ids that go on from this name after a slash. "0" follows "/"."""
    return (column >= name + "/") & (column < name + "0")


async def first_position(database: Database, stream: str) -> int | None:
    first = (events.c.originator_id == stream) & (events.c.originator_version == 1)
    rows = await database.query(sql.select(position_in(database)).select_from(events).where(first))
    return rows[0][0] if rows else None


async def streams_with(database: Database, topics: Sequence[str], after: int, up_to: int) -> list[str]:
    """The streams that have an event of one of these names between two positions."""
    position = position_in(database)
    chosen = sql.select(events.c.originator_id).where(position > after, position <= up_to, events.c.topic.in_(topics))
    return [stream for (stream,) in await database.query(chosen)]


def _before(end: str | None) -> sql.ColumnElement[bool]:
    return sql.true() if end is None else events.c.originator_id < end


async def count(database: Database, end: str | None = None) -> int:
    total: int = (await database.query(sql.select(sql.func.count()).select_from(events).where(_before(end))))[0][0]
    return total


async def pages(database: Database, end: str | None = None, start: str = "") -> AsyncIterator[Sequence[StoredEvent]]:
    """The events of the streams whose ids lie from `start` to before `end`, by id and then by version."""
    query, after = sql.select(events).where(_before(end)).order_by(*_KEY), (start, 0)
    while rows := await _first_rows(database, query.where(sql.tuple_(*_KEY) > after), EVENTS_A_PAGE):
        yield [StoredEvent(*row) for row in rows]
        after = rows[-1][:2]


async def _first_rows(database: Database, query: sql.Select[Any], limit: int) -> Sequence[Any]:
    sizes = query.with_only_columns(sql.func.length(events.c.state).label("size")).limit(limit).subquery()
    [[size]] = await database.query(sql.select(sql.func.sum(sizes.c.size)))
    lower = lower_limit(limit, size or 0)
    return await (_first_rows(database, query, lower) if lower else database.query(query.limit(limit)))


def changed_since(database: Database, position: int) -> set[str]:
    """The streams that have an event after that position. This blocks."""
    changed: set[str] = set()
    while True:
        changes = database.recorder.select_changes(position, 20_000)
        changed.update(changes.versions)
        if changes.at_head:
            return changed
        position = changes.position
