"""Approvals across missions."""

import sqlalchemy as sql

from missionlog.contracts.models import ApprovalView, Page
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.people import Approval
from missionlog.projections.queries.paging import Order, in_order, next_cursor
from missionlog.projections.views.view import Row, ViewTable, metadata, microseconds
from missionlog.store.log.database import Database
from missionlog.store.log.repository import Repository
from missionlog.store.log.streams import Stream, mission_stream
from missionlog.store.tables.schema import Id

# Payloads can be large, so they stay in the log and a page reads them from its missions.
table = sql.Table(
    "missionlog_view_approvals",
    metadata,
    sql.Column("stream", Id, primary_key=True),
    sql.Column("id", Id, primary_key=True),
    sql.Column("workspace", Id, nullable=False),
    sql.Column("status", Id, nullable=False),
    sql.Column("requested_at", sql.BigInteger, nullable=False),
    sql.Index("missionlog_view_approvals_by_time", "workspace", "status", "requested_at"),
)


def rows(stream: Stream, since: int) -> list[Row]:
    mission = stream.state
    if not isinstance(mission, Mission):
        return []
    return [
        {
            "stream": stream.id,
            "id": name,
            "workspace": mission.workspace,
            "status": approval.status,
            "requested_at": microseconds(approval.requested_at),
        }
        for name, approval in mission.people.approvals.items()
        if approval.version > since
    ]


VIEW = ViewTable(table, rows)


def show(mission: Mission, approval: Approval) -> ApprovalView:
    request, decision, task = approval.request, approval.decision, mission.task_of(approval.request.job)
    return ApprovalView(
        id=request.approval,
        mission_id=mission.id,
        mission_title=mission.title,
        task=task.key if task else None,
        tool=request.tool,
        payload=request.payload,
        payload_hash=request.payload_hash,
        status=approval.status,
        requested_at=approval.requested_at,
        decided_by=decision.by if decision else None,
        decided_at=approval.decided_at,
        reason=decision.reason if decision else None,
    )


async def page(
    database: Database,
    repository: Repository,
    workspace: str,
    mission_id: str | None,
    status: str | None,
    cursor: str | None,
    limit: int,
    order: Order = "newest",
) -> Page[ApprovalView]:
    query = sql.select(table.c.stream).where(table.c.workspace == workspace)
    if mission_id:
        query = query.where(table.c.stream == mission_stream(workspace, mission_id))
    if status:
        query = query.where(table.c.status == status)
    found = await database.query(in_order(query, table.c.requested_at, table.c.id, cursor, limit, order))
    streams, _ = await repository.refresh(list({row.stream for row in found[:limit]}))
    listed = [(streams[row.stream].state, row.tiebreak) for row in found[:limit] if row.stream in streams]
    shown = [show(mission, mission.people.approvals[name]) for mission, name in listed if mission]  # or just erased
    return Page(items=[each for each in shown if status in (None, each.status)], next_cursor=next_cursor(found, limit))
