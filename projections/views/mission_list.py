"""The ACTIVE and HISTORY lists, and the fleet's figures."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal

import orjson
import sqlalchemy as sql

from missionlog.contracts.models import DaySpend, MissionRow, Page, Stats
from missionlog.domain.mission.rules.lifecycle import result_of
from missionlog.domain.mission.state.mission import ACTIVE_STATUSES, Mission
from missionlog.projections.queries.paging import newest_first, next_cursor
from missionlog.projections.views.view import Row, View, metadata, microseconds, moment
from missionlog.store.log import codec
from missionlog.store.log.database import Database
from missionlog.store.log.streams import Stream
from missionlog.store.tables.schema import Id

SEARCHED_CHARS = 1000
DAY = 86_400 * 10**6

table = sql.Table(
    "missionlog_view_missions",
    metadata,
    sql.Column("stream", Id, primary_key=True),
    sql.Column("workspace", Id, nullable=False),
    sql.Column("active", sql.Boolean, nullable=False),
    sql.Column("updated_at", sql.BigInteger, nullable=False),
    sql.Column("status", Id, nullable=False),
    sql.Column("agent", Id, nullable=False),
    sql.Column("owner", Id, nullable=False),
    sql.Column("words", Id, nullable=False),
    sql.Column("tokens", sql.BigInteger, nullable=False),
    sql.Column("microcredits", sql.BigInteger),
    sql.Column("row", sql.LargeBinary, nullable=False),
    sql.Index("missionlog_view_missions_by_time", "workspace", "active", "updated_at", "stream"),
)


def rows(stream: Stream, since: int) -> list[Row]:
    mission = stream.state
    if not isinstance(mission, Mission):
        return []
    result = result_of(mission, mission.lifecycle.ended_at or mission.updated_at)
    title, status, cost = mission.title, mission.status, result.credits
    row = {
        "id": mission.id,
        "version": mission.version,
        "kind": mission.spec.kind,
        "title": title,
        "status": status,
        "pause_reason": mission.pause.reason if mission.pause else None,
        "iteration": mission.iteration,
        "max_iterations": mission.lifecycle.max_iterations,
        "agent": mission.spec.agent,
        "owner": mission.start.owner,
        "priority": mission.spec.priority,
        "conversation": mission.start.conversation,
        "task_count": len(mission.graph.tasks),
        "tasks_completed": mission.graph.completed,
        "open_approvals": len(mission.people.open_approvals),
        "duration_s": result.duration_s,
        "quality": result.quality,
        "artifacts": result.artifacts,
        "budget": mission.spending.token_budget,
        "budget_credits": mission.spending.credits_budget,
        "tokens_used": mission.tokens_used,
        "credits": cost,
        "created_at": mission.created_at,
        "updated_at": mission.updated_at,
    }
    return [
        {
            "stream": stream.id,
            "workspace": mission.workspace,
            "active": mission.ending is None,
            "updated_at": microseconds(mission.updated_at),
            "status": status,
            "agent": mission.spec.agent,
            "owner": mission.start.owner,
            "words": _folded(f"{mission.id} {mission.spec.title or ''} {mission.spec.goal[:SEARCHED_CHARS]}"),
            "tokens": min(mission.tokens_used, 2**53),
            "microcredits": None if cost is None else min(int(cost * 10**6), 2**53),
            "row": codec.dumps(row),
        }
    ]


VIEW = View(table, rows)


def _folded(text: str) -> str:
    """Case is folded here, because the two databases disagree about it outside ASCII."""
    return text.casefold().replace("\0", " ")


@dataclass(frozen=True)
class MissionFilter:
    view: Literal["active", "history"] | None = None
    agent: str | None = None
    owner: str | None = None
    status: str | None = None
    q: str | None = None


async def page(
    database: Database, workspace: str, wanted: MissionFilter, cursor: str | None, limit: int
) -> Page[MissionRow]:
    query = sql.select(table.c.row).where(table.c.workspace == workspace)
    for column in ("agent", "owner", "status"):
        if (value := getattr(wanted, column)) is not None:
            query = query.where(table.c[column] == value)
    for word in _folded(wanted.q or "").split()[:20]:
        query = query.where(table.c.words.contains(word, autoescape=True))
    found: list[Any] = []
    for active in (True, False):  # one index scan for each list
        if wanted.view not in (None, "active" if active else "history"):
            continue
        if wanted.status is None or (wanted.status in ACTIVE_STATUSES) == active:
            of_list = query.where(table.c.active == active)
            found += await database.query(newest_first(of_list, table.c.updated_at, table.c.stream, cursor, limit))
    # One that ended between the two scans is in both, and the later row stands.
    found = sorted(
        {row.tiebreak: row for row in found}.values(), key=lambda row: (row.time, row.tiebreak), reverse=True
    )
    items = [MissionRow.model_validate(orjson.loads(row.row)) for row in found[:limit]]
    return Page(items=items, next_cursor=next_cursor(found, limit))


async def active_streams(database: Database, workspace: str) -> list[str]:
    query = sql.select(table.c.stream).where(table.c.workspace == workspace, table.c.active)
    return [stream for (stream,) in await database.query(query)]


async def stats(database: Database, workspace: str, since: datetime) -> Stats:
    """A mission's spend is counted on the day of its last update."""
    day = (table.c.updated_at // sql.literal_column(str(DAY), sql.BigInteger)).label("day")
    sums = (sql.func.count(), sql.func.sum(table.c.tokens), sql.func.sum(table.c.microcredits))
    query = sql.select(day, table.c.status, *sums).where(table.c.workspace == workspace).group_by(day, table.c.status)
    by_status: dict[str, int] = {}
    by_day: dict[int, tuple[int, int, int]] = {}
    for number, status, missions, tokens, micro in await database.query(query):
        by_status[status] = by_status.get(status, 0) + missions
        before = by_day.get(number, (0, 0, 0))
        by_day[number] = (before[0] + missions, before[1] + int(tokens), before[2] + int(micro or 0))
    days = [
        DaySpend(day=moment(number * DAY).date(), missions=missions, tokens=tokens, credits=Decimal(micro) / 10**6)
        for number, (missions, tokens, micro) in sorted(by_day.items())
    ]
    return Stats(
        by_status=by_status,
        active=sum(count for status, count in by_status.items() if status in ACTIVE_STATUSES),
        tokens_used=sum(each.tokens for each in days),
        credits=sum((each.credits for each in days), Decimal(0)),
        days=[each for each in days if each.day >= since.date()],
    )
