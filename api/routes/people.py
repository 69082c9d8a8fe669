"""Where a mission meets people: approvals, chat, and the operator's inbox."""

from missionlog.api.calls import After, Caller, Cursor, Limit, Operator, OptionalName, PathName, Reader, token_router
from missionlog.commands.messages.conversations import PostMessage
from missionlog.commands.messages.steering import DecideApproval
from missionlog.contracts import bodies as b
from missionlog.contracts import models as m
from missionlog.domain.mission.feed import NoticeKind
from missionlog.domain.mission.state.people import ApprovalStatus
from missionlog.projections.queries import history, paging
from missionlog.projections.views import approvals, conversation_list, inbox
from missionlog.store.log.streams import conversation_stream

router = token_router(tags=["people"])


@router.get("/approvals")
async def list_approvals(
    caller: Reader,
    mission_id: OptionalName = None,
    status: ApprovalStatus | None = None,
    order: paging.Order = "newest",
    cursor: Cursor = None,
    limit: Limit = 100,
) -> m.Page[m.ApprovalView]:
    services = caller.services
    await services.projector.catch_up()
    return await approvals.page(
        services.database, services.repository, caller.workspace, mission_id, status, cursor, limit, order
    )


@router.post("/approvals/{approval_id}/approve")
async def approve(caller: Operator, approval_id: str, body: b.Reason = b.Reason()) -> m.ApprovalView:
    return await _decide(caller, approval_id, True, body)


@router.post("/approvals/{approval_id}/deny")
async def deny(caller: Operator, approval_id: str, body: b.Reason = b.Reason()) -> m.ApprovalView:
    return await _decide(caller, approval_id, False, body)


async def _decide(caller: Caller, approval_id: str, approved: bool, body: b.Reason) -> m.ApprovalView:
    decision = DecideApproval(approval_id.partition(".")[0], approval_id, approved, body.reason or "")
    mission = await caller.services.missions.send(caller.request, decision)
    return approvals.show(mission, mission.people.approvals[approval_id])


@router.get("/conversations")
async def list_conversations(caller: Reader, cursor: Cursor = None, limit: Limit = 50) -> m.Page[m.ConversationView]:
    """Newest update first."""
    await caller.services.projector.catch_up()
    return await conversation_list.page(caller.services.database, caller.workspace, cursor, limit)


@router.get("/conversations/{name}")
async def get_conversation(caller: Reader, name: PathName) -> m.ConversationView:
    return conversation_list.show(await caller.services.repository.get(conversation_stream(caller.workspace, name)))


@router.post("/conversations/{name}/messages")
async def post_message(caller: Operator, name: PathName, body: b.NewMessage) -> m.ChatReply:
    reply = await caller.work.conversations.post(caller.request, PostMessage(name, body.text, body.agent or "default"))
    return m.ChatReply(reply=reply.text, mission_id=reply.mission_id)


@router.get("/conversations/{name}/messages")
async def list_messages(
    caller: Reader, name: PathName, after: After = 0, cursor: Cursor = None, limit: Limit = 500
) -> m.Page[m.Message]:
    """Oldest first."""
    stream = conversation_stream(caller.workspace, name)
    return await history.messages(caller.services.repository, stream, paging.offset_of(cursor) or after, limit)


@router.get("/notifications")
async def list_notifications(
    caller: Reader,
    kind: NoticeKind | None = None,
    active: bool = False,
    order: paging.Order = "newest",
    cursor: Cursor = None,
    limit: Limit = 100,
) -> m.Page[m.Notification]:
    """Stall warnings, and each time that a mission began to wait for a person. `active` omits ended missions."""
    await caller.services.projector.catch_up()
    return await inbox.page(caller.services.database, caller.workspace, cursor, limit, order, kind, active)
