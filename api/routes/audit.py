"""The record: search, causes, exports, checkpoints and their keys, forks, purges and erasures."""

from collections.abc import AsyncIterator
from typing import Annotated, Any

import orjson
from fastapi import Path, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BeforeValidator

from missionlog.api.calls import Admin, Anyone, Caller, Cursor, Limit, Operator, Reader, Words, token_router
from missionlog.commands.handlers import exports, keys, purges
from missionlog.commands.messages.erasures import EraseMission
from missionlog.commands.messages.missions import ForkMission, PurgeMission
from missionlog.contracts import bodies
from missionlog.contracts import models as m
from missionlog.contracts.audit import Fork, PublicKey
from missionlog.contracts.erasure import Erase, ErasedMission
from missionlog.domain.shared.errors import NotFound
from missionlog.domain.shared.fields import Time
from missionlog.domain.shared.moments import with_plus
from missionlog.projections.queries import detail, paging, search
from missionlog.store.audit.keys import public_half
from missionlog.store.log import codec

router = token_router(tags=["audit"])

JSON_LINES = "application/x-ndjson"
_A_FILE: dict[str, Any] = {"response_class": StreamingResponse, "responses": {200: {"content": {JSON_LINES: {}}}}}


Bound = Annotated[Annotated[Time, BeforeValidator(with_plus)] | None, Query(description="Inclusive")]


def _page(found: search.Found) -> Response:
    return Response(orjson.dumps(found._asdict()), media_type="application/json")


def _file(name: str, lines: AsyncIterator[bytes]) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.jsonl"'}
    return StreamingResponse(lines, headers=headers, media_type=JSON_LINES)


@router.get("/events", response_model=m.Page[m.CloudEvent])
async def search_events(
    caller: Reader,
    types: Annotated[list[str], Query(alias="type", default_factory=list, max_length=100)],
    actor: Words = None,
    since: Bound = None,
    until: Bound = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Response:
    """The workspace's events, oldest first. A page may be short or empty: go on until `next_cursor` is null."""
    wanted = search.EventFilter(types, actor, since, until)
    return _page(await search.page(caller.services.database, caller.workspace, wanted, paging.offset_of(cursor), limit))


@router.get("/missions/{mission_id}/events/{version}/causes", response_model=m.Page[m.CloudEvent])
async def list_causes(
    caller: Reader, mission_id: str, version: Annotated[int, Path(ge=1)], cursor: Cursor = None, limit: Limit = 100
) -> Response:
    """The event, then its cause, and so on back to a request."""
    if version > (last := (await caller.mission(mission_id)).version):
        raise NotFound(f"the mission's versions run from 1 to {last}")
    first = cursor or codec.event_id(caller.stream(mission_id), version)
    return _page(await search.causes(caller.services.repository, caller.workspace, first, limit))


@router.post("/missions/{mission_id}/fork", status_code=201)
async def fork_mission(caller: Operator, mission_id: str, body: Fork = Fork()) -> m.MissionView:
    """A new mission that goes on from this one as it was. Finished work is kept, and not billed again."""
    changes = {name: getattr(body, name) for name in body.model_fields_set - {"at"}}
    return detail.show(await caller.work.forks.fork(caller.request, ForkMission(mission_id, body.at, changes)))


@router.post("/missions/{mission_id}/purge")
async def purge_mission(caller: Admin, mission_id: str, body: bodies.Reason = bodies.Reason()) -> m.MissionView:
    """Deletes the transcripts, checkpoints, artifacts and file contents of a settled mission. Its events stay."""
    services, command = caller.services, PurgeMission(mission_id, body.reason or "")
    return detail.show(await purges.purge(services.missions, caller.work.directories, caller.request, command))


@router.post("/missions/{mission_id}/erase")
async def erase_mission(caller: Admin, mission_id: str, body: Erase = Erase()) -> ErasedMission:
    """Removes all the text and files of a settled mission, for good. From then on its other routes answer 410."""
    return await caller.work.eraser.erase(caller.request, EraseMission(mission_id, body.reason, body.copies))


@router.get("/missions/{mission_id}/export", **_A_FILE)
async def export_mission(caller: Reader, mission_id: str) -> Response:
    """The mission's events, sessions and blobs as one signed file of JSON Lines."""
    services, mission = caller.services, await caller.mission(mission_id)
    return _file(mission.id, await exports.export(services.writer, services.home, caller.request, mission))


@router.get("/checkpoint", **_A_FILE)
async def get_checkpoint(caller: Admin) -> Response:
    """The signed heads of all streams, to be kept where those who can write to the store cannot."""
    return _file("checkpoint", await exports.checkpoint(caller.services.writer, caller.services.home, caller.request))


@router.get("/keys")
async def list_keys(caller: Anyone, cursor: Cursor = None, limit: Limit = 100) -> m.Page[PublicKey]:
    """Every key that has signed for this store. The one that this server signs with is first."""
    chosen, following = paging.sliced(await _keys(caller), cursor, limit)
    return m.Page(items=list(chosen), next_cursor=following)


@router.post("/keys/rotate")
async def rotate_keys(caller: Admin) -> PublicKey:
    """Retires every key, and answers with this server's new one. Earlier exports still verify."""
    await keys.retire_keys(caller.services.writer, caller.request)
    return (await _keys(caller))[0]


async def _keys(caller: Caller) -> list[PublicKey]:
    own = public_half(await keys.signing_key(caller.services.writer, caller.services.home))
    newest_first = reversed(await keys.public_keys(caller.services.writer))
    return [PublicKey(**key._asdict()) for key in sorted(newest_first, key=lambda key: key.public_key != own)]
