"""Events, as CloudEvents."""

from contextlib import suppress
from typing import Annotated, Any

import orjson
from fastapi import Header, Path, Query, Request, Response

from missionlog.api.calls import After, Caller, Cursor, Limit, OptionalName, PathName, Reader, token_router
from missionlog.api.streaming.broadcast import Broadcast
from missionlog.api.streaming.segments import Selection
from missionlog.api.streaming.subscription import Subscription
from missionlog.contracts.models import CloudEvent, Page
from missionlog.domain.conversation.conversation import MissionLinked
from missionlog.domain.shared.errors import Erased, Invalid, NotFound
from missionlog.projections.queries.history import stored_page
from missionlog.projections.queries.paging import offset_of
from missionlog.store.log import codec
from missionlog.store.log.cloudevent import event_names, to_cloudevent
from missionlog.store.log.streams import conversation_stream, restore_stream, workspace_stream
from missionlog.store.log.walk import first_position

Version = Annotated[int, Path(ge=1, lt=2**53)]
Payload = dict[str, Any]

router = token_router(tags=["events"])


@router.get("/missions/{mission_id}/events", response_model=Page[CloudEvent])
async def list_mission_events(
    caller: Reader, mission_id: str, after: After = 0, cursor: Cursor = None, limit: Limit = 1000
) -> Response:
    await _must_have_events(caller, mission_id)
    after = offset_of(cursor) or after
    stored, following = await stored_page(caller.services.repository, caller.stream(mission_id), after, limit)
    page = {"items": [to_cloudevent(each) for each in stored], "next_cursor": following}
    return Response(orjson.dumps(page), media_type="application/json")


@router.get("/missions/{mission_id}/events/{version}")
async def get_mission_payload(caller: Reader, mission_id: str, version: Version) -> Payload:
    """What a `dataref` points to: the `data` of one event."""
    return await _payload(caller, caller.stream(mission_id), version)


@router.get("/conversations/{name}/events/{version}")
async def get_conversation_payload(caller: Reader, name: PathName, version: Version) -> Payload:
    return await _payload(caller, conversation_stream(caller.workspace, name), version)


@router.get("/workspaces/{name}/events/{version}")
async def get_workspace_payload(caller: Reader, name: PathName, version: Version) -> Payload:
    if name != caller.workspace:
        raise NotFound(f"no workspace {name!r}")
    return await _payload(caller, workspace_stream(name), version)


async def _must_have_events(caller: Caller, mission_id: str) -> None:
    with suppress(Erased):  # a subscriber learns of that from the events
        await caller.mission(mission_id)


async def _payload(caller: Caller, stream: str, version: int) -> Payload:
    for stored in await caller.services.repository.stored(stream, version - 1, 1):
        payload: Payload = to_cloudevent(stored)["data"]
        return payload
    raise NotFound(f"no event {codec.event_id(stream, version)}")


@router.get("/events/stream", response_class=Response, responses={200: {"content": {"text/event-stream": {}}}})
async def stream_events(
    http: Request,
    caller: Reader,
    mission_id: OptionalName = None,
    conversation: OptionalName = None,
    types: Annotated[list[str], Query(alias="type", description="Repeated, or separated by commas")] = [],  # noqa: B006
    after: Annotated[int | None, Query(ge=0, description="A message's id; 0 is the start. Default: now")] = None,
    last_event_id: Annotated[int | None, Header(ge=0, description="Takes the place of `after`")] = None,
) -> Response:
    """Server-sent events, one CloudEvent a message. A conversation comes with the events of its missions."""
    services, names = caller.services, event_names(types)
    head = await services.database.head()
    position = next(given for given in (last_event_id, after, head) if given is not None)
    if position > head:
        raise Invalid(f"the log ends before position {position}, so that id is from another store; start with after=0")

    chat, streams = None, []
    if mission_id and conversation:
        raise Invalid("give mission_id or conversation, not both")
    if mission_id:
        await _must_have_events(caller, mission_id)
        streams = [caller.stream(mission_id)]
    elif conversation:
        chat = conversation_stream(caller.workspace, conversation)
        streams = [chat, *await _missions_of(caller, chat)]
    if streams and position < head:  # there is no need to search the log before its first event
        first = await first_position(services.database, streams[0])
        skip_to = min(first - 1, head) if first else head
        if position and (notice := await first_position(services.database, restore_stream(caller.workspace))):
            skip_to = min(skip_to, notice - 1)  # the subscriber may know events that were lost
        position = max(position, skip_to)

    if not hasattr(http.app.state, "broadcast"):
        http.app.state.broadcast = Broadcast(services.database, services.follower, services.closing)
    selection = Selection(caller.workspace, frozenset(streams), names)
    accept_encoding = http.headers.get("Accept-Encoding", "")
    return Subscription(caller, http.app.state.broadcast, selection, chat, position, head, accept_encoding)


async def _missions_of(caller: Caller, conversation: str) -> list[str]:
    stored = await caller.services.repository.stored(conversation)
    links = [each for each in stored if each.topic == MissionLinked.__name__]
    return [caller.stream(to_cloudevent(link)["data"]["mission_id"]) for link in links]
