"""What was spent on each day (UTC)."""

from collections import defaultdict
from datetime import date
from decimal import Decimal
from itertools import pairwise

import sqlalchemy as sql

from missionlog.contracts.models import DaySpend
from missionlog.domain.billing import credits
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.spending import DayStart
from missionlog.projections.views.view import Row, ViewTable, metadata
from missionlog.store.log.database import Database
from missionlog.store.log.streams import Stream
from missionlog.store.tables.schema import Id

table = sql.Table(
    "missionlog_view_spend",
    metadata,
    sql.Column("stream", Id, primary_key=True),
    sql.Column("day", sql.Integer, primary_key=True),  # as an ordinal
    sql.Column("workspace", Id, nullable=False),
    sql.Column("tokens", sql.BigInteger, nullable=False),
    sql.Column("microcredits", sql.BigInteger, nullable=False),
    sql.Index("missionlog_view_spend_by_day", "workspace", "day"),
)


def rows(stream: Stream, since: int) -> list[Row]:
    """Where a failed or stopped task's bill differs from its cost, the difference counts on the day that it ended."""
    mission = stream.state
    if not isinstance(mission, Mission):
        return []
    spending, graph = mission.spending, mission.graph
    tokens, cost = defaultdict[int, int](int), defaultdict[int, Decimal](Decimal)
    for start, end in pairwise((*spending.days, DayStart(0, spending.tokens_used, spending.cost))):
        tokens[start.day], cost[start.day] = end.tokens - start.tokens, end.cost - start.cost
    if graph.open + graph.completed < len(graph.tasks):
        for task in graph:
            if difference := credits.bill(task, mission.terms) - task.cost:
                cost[(task.ended_at or mission.created_at).toordinal()] += difference
    return [
        {
            "stream": stream.id,
            "day": day,
            "workspace": mission.workspace,
            "tokens": min(tokens[day], 2**53),
            "microcredits": max(-(2**53), min(int(cost[day] * 10**6), 2**53)),
        }
        for day in cost
    ]


VIEW = ViewTable(table, rows, loses_rows=True)


async def days(database: Database, workspace: str, since: date) -> list[DaySpend]:
    sums = (sql.func.count(), sql.func.sum(table.c.tokens), sql.func.sum(table.c.microcredits))
    query = sql.select(table.c.day, *sums).where((table.c.workspace == workspace) & (table.c.day >= since.toordinal()))
    return [
        DaySpend(day=date.fromordinal(day), missions=missions, tokens=int(tokens), credits=Decimal(micro) / 10**6)
        for day, missions, tokens, micro in await database.query(query.group_by(table.c.day).order_by(table.c.day))
    ]
