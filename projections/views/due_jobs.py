"""What is owed, across missions. It is read after a start or a rebalance, and by the sweep."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sql

from missionlog.commands.handlers import jobs
from missionlog.domain.conversation.conversation import Conversation
from missionlog.domain.mission.state.mission import Mission
from missionlog.projections.views.view import Row, ViewTable, metadata, microseconds, moment
from missionlog.store.log.database import Database
from missionlog.store.log.streams import Stream
from missionlog.store.tables.schema import Id

# Beside the kinds of job that a process can claim:
TIMER = "timer"
RUNNING = "running"
EXTERNAL = "external"

table = sql.Table(
    "missionlog_view_due",
    metadata,
    sql.Column("stream", Id, primary_key=True),
    sql.Column("kind", Id, primary_key=True),
    sql.Column("version", sql.BigInteger, nullable=False),
    sql.Column("due_at", sql.BigInteger, nullable=False),
)


class Owed(NamedTuple):
    stream: str
    kind: str
    version: int
    due_at: datetime


def rows(stream: Stream, since: int) -> list[Row]:
    """As of the stream's last event and not of the clock, so that a rebuild gives the same rows."""
    state = stream.state
    if isinstance(state, Mission) and not state.settled:
        then = state.updated_at
    elif isinstance(state, Conversation) and state.waiting:
        then = state.waiting[0].since
    else:
        return []
    owed = {EXTERNAL if lane.by == "external" else lane.kind: then for lane in jobs.lanes_due(state, then)}
    if state.leases:
        owed[RUNNING] = then
    if alarm := jobs.next_alarm(state, then, {}):
        owed[TIMER] = alarm
    return [
        {"stream": stream.id, "kind": kind, "version": stream.version, "due_at": microseconds(at)}
        for kind, at in owed.items()
    ]


VIEW = ViewTable(table, rows, loses_rows=True)


async def everything(database: Database) -> list[Owed]:
    return await _select(database, sql.true())


async def overdue(database: Database, kinds: Collection[str], before: datetime) -> list[Owed]:
    return await _select(database, table.c.kind.in_([TIMER, *kinds]) & (table.c.due_at <= microseconds(before)))


async def counts(database: Database) -> dict[str, int]:
    """How many missions have a row of each kind."""
    return dict(await database.query(sql.select(table.c.kind, sql.func.count()).group_by(table.c.kind)))


async def _select(database: Database, condition: sql.ColumnElement[bool]) -> list[Owed]:
    found = await database.query(sql.select(table).where(condition).order_by(table.c.due_at))
    return [Owed(row.stream, row.kind, row.version, moment(row.due_at)) for row in found]
