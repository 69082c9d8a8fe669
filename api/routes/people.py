"""Where a mission meets people: approvals, chat, and the operator's inbox."""

from missionlog.api.calls import After, Call, Cursor, Limit, Operator, OptionalName, PathName, Reader, token_router
from missionlog.commands.messages.conversations import PostMessage
from missionlog.commands.messages.steering import DecideApproval
from missionlog.contracts import bodies as b
from missionlog.contracts import models as m
from missionlog.domain.mission.state.people import ApprovalStatus
from missionlog.projections.queries import history, paging
from missionlog.projections.views import approvals, inbox
from missionlog.store.log.streams import conversation_stream

router = token_router(tags=["people"])


@router.get("/approvals")
async def list_approvals(
    call: Reader,
    mission_id: OptionalName = None,
    status: ApprovalStatus | None = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> m.Page[m.ApprovalView]:
    services = call.services
    await services.projector.catch_up()
    return await approvals.page(
        services.database, services.repository, call.workspace, mission_id, status, cursor, limit
    )


@router.post("/approvals/{approval_id}/approve")
async def approve(call: Operator, approval_id: str, body: b.Reason = b.Reason()) -> m.ApprovalView:
    return await _decide(call, approval_id, True, body)


@router.post("/approvals/{approval_id}/deny")
async def deny(call: Operator, approval_id: str, body: b.Reason = b.Reason()) -> m.ApprovalView:
    return await _decide(call, approval_id, False, body)


async def _decide(call: Call, approval_id: str, approved: bool, body: b.Reason) -> m.ApprovalView:
    decision = DecideApproval(approval_id.partition(".")[0], approval_id, approved, body.reason or "")
    mission = await call.services.missions.send(call.request, decision)
    return approvals.show(mission, mission.people.approvals[approval_id])


@router.post("/conversations/{name}/messages")
async def post_message(call: Operator, name: PathName, body: b.NewMessage) -> m.ChatReply:
    reply = await call.services.conversations.post(call.request, PostMessage(name, body.text, body.agent or "default"))
    return m.ChatReply(reply=reply.text, mission_id=reply.mission_id)


@router.get("/conversations/{name}/messages")
async def list_messages(
    call: Reader, name: PathName, after: After = 0, cursor: Cursor = None, limit: Limit = 500
) -> m.Page[m.Message]:
    """Oldest first."""
    stream = conversation_stream(call.workspace, name)
    return await history.messages(call.services.repository, stream, paging.offset_of(cursor) or after, limit)


@router.get("/notifications")
async def list_notifications(call: Reader, cursor: Cursor = None, limit: Limit = 100) -> m.Page[m.Notification]:
    """Stall warnings, and each time that a mission began to wait for a person. Newest first."""
    await call.services.projector.catch_up()
    return await inbox.page(call.services.database, call.workspace, cursor, limit)
