"""The ACTIVE and HISTORY lists, and the fleet's figures."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

import orjson
import sqlalchemy as sql
from pydantic import Field

from missionlog.contracts.models import MissionRow, Page, Stats
from missionlog.domain.billing import credits
from missionlog.domain.mission.metadata import MAX_PAIRS, Pair, parse_pair
from missionlog.domain.mission.rules.lifecycle import result_of
from missionlog.domain.mission.state.mission import ACTIVE_STATUSES, Mission, Status
from missionlog.domain.shared.fields import Name, SearchText, Value
from missionlog.projections.queries.paging import Order, in_order, next_cursor
from missionlog.projections.views import daily_spend, metadata_index
from missionlog.projections.views.view import Row, ViewTable, metadata, microseconds
from missionlog.store.log import codec
from missionlog.store.log.database import Database
from missionlog.store.log.streams import Stream
from missionlog.store.tables.schema import Id

SEARCHED_CHARS = 1000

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
    sql.Column("microcredits", sql.BigInteger, nullable=False),  # as far as it is known
    sql.Column("has_unpriced", sql.Boolean, nullable=False),
    sql.Column("row", sql.Text, nullable=False),
    sql.Index("missionlog_view_missions_by_time", "workspace", "active", "updated_at", "stream"),
)


def rows(stream: Stream, since: int) -> list[Row]:
    mission = stream.state
    if not isinstance(mission, Mission):
        return []
    result = result_of(mission, mission.lifecycle.ended_at or mission.updated_at)
    title, status, cost = mission.title, mission.status, result.credits
    known_cost = credits.known_total(mission) if cost is None else cost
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
        "budget_is_spent": mission.budget_is_spent,
        "tokens_used": mission.tokens_used,
        "credits": cost,
        "known_credits": known_cost,
        "tasks_running": mission.graph.running,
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
            "microcredits": min(int(known_cost * 10**6), 2**53),
            "has_unpriced": cost is None,
            "row": codec.dumps(row).decode(),
        }
    ]


VIEW = ViewTable(table, rows)


def _folded(text: str) -> str:
    """Case is folded here, because the two databases disagree about it outside ASCII."""
    return text.casefold().replace("\0", " ")


class MissionFilter(Value):
    view: Literal["active", "history"] | None = None
    agent: Name | None = None
    owner: SearchText | None = None
    status: Status | None = None
    q: SearchText | None = None
    metadata: Annotated[Sequence[str], Field(max_length=MAX_PAIRS)] = ()  # each is KEY=VALUE


async def page(
    database: Database, workspace: str, wanted: MissionFilter, cursor: str | None, limit: int, order: Order = "newest"
) -> Page[MissionRow]:
    query = sql.select(table.c.row).where(table.c.workspace == workspace)
    query = query.where(*metadata_index.has_all(table.c.stream, workspace, map(parse_pair, wanted.metadata)))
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
            found += await database.query(in_order(of_list, table.c.updated_at, table.c.stream, cursor, limit, order))
    # One that ended between the two scans is in both, and the later row stands.
    found = sorted(
        {row.tiebreak: row for row in found}.values(),
        key=lambda row: (row.time, row.tiebreak),
        reverse=order == "newest",
    )
    items = [MissionRow.model_validate(orjson.loads(row.row)) for row in found[:limit]]
    return Page(items=items, next_cursor=next_cursor(found, limit))


async def active_streams(database: Database, workspace: str, having: Sequence[Pair] = ()) -> list[str]:
    query = sql.select(table.c.stream).where(table.c.workspace == workspace, table.c.active)
    query = query.where(*metadata_index.has_all(table.c.stream, workspace, having))
    return [stream for (stream,) in await database.query(query)]


async def ended_streams(database: Database, workspace: str, before: datetime | None = None) -> list[str]:
    """With `before`, only those that have not changed since."""
    query = sql.select(table.c.stream).where(table.c.workspace == workspace, ~table.c.active)
    if before:
        query = query.where(table.c.updated_at < microseconds(before))
    return [stream for (stream,) in await database.query(query.order_by(table.c.updated_at))]


async def stats(database: Database, workspace: str, since: datetime) -> Stats:
    unpriced = sql.func.count().filter(table.c.has_unpriced)
    sums = (sql.func.count(), sql.func.sum(table.c.tokens), sql.func.sum(table.c.microcredits), unpriced)
    query = sql.select(table.c.status, *sums).where(table.c.workspace == workspace).group_by(table.c.status)
    found = await database.query(query)
    return Stats(
        by_status={status: missions for status, missions, *_ in found},
        active=sum(missions for status, missions, *_ in found if status in ACTIVE_STATUSES),
        tokens_used=sum(int(row[2]) for row in found),
        credits=Decimal(sum(int(row[3]) for row in found)) / 10**6,
        unpriced_missions=sum(row[4] for row in found),
        days=await daily_spend.days(database, workspace, since.date()),
    )
