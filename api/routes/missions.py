"""Starting and reading missions."""

from typing import Annotated, Literal

from fastapi import Query

from missionlog.api.calls import After, Cursor, Limit, Operator, OptionalName, Reader, Words, token_router
from missionlog.commands.handlers import cancelling
from missionlog.commands.messages.missions import CancelMissions, ContinueMission, StartMission
from missionlog.contracts import models as m
from missionlog.contracts.audit import Continuation
from missionlog.contracts.bodies import CancelMatching
from missionlog.domain.mission.metadata import MAX_PAIRS, pairs_of
from missionlog.domain.mission.spec import MissionSpec
from missionlog.domain.mission.state.mission import Status
from missionlog.projections.queries import detail, history, paging
from missionlog.projections.views import mission_list
from missionlog.store.errors import DISK_FULL, says_disk_is_full
from missionlog.store.log.streams import subject_of

router = token_router(tags=["missions"])
At = Annotated[str | None, Query(description="A version, or a time")]
Pairs = Annotated[list[str], Query(max_length=MAX_PAIRS, description="KEY=VALUE; a mission must have every pair")]


@router.post("/missions", status_code=201)
async def start_mission(caller: Operator, spec: MissionSpec) -> m.MissionView:
    return detail.show(await caller.work.starts.start(caller.request, StartMission(spec)))


@router.post("/missions/{mission_id}/continue", status_code=201)
async def continue_mission(caller: Operator, mission_id: str, body: Continuation) -> m.MissionView:
    """A new mission on the files of one that has ended, with its checks and settings, that is told what it did."""
    command = ContinueMission(mission_id, {name: getattr(body, name) for name in body.model_fields_set})
    return detail.show(await caller.work.starts.continue_from(caller.request, command))


@router.get("/missions")
async def list_missions(
    caller: Reader,
    view: Literal["active", "history"] | None = None,
    agent: OptionalName = None,
    owner: Words = None,
    status: Status | None = None,
    q: Words = None,
    metadata: Pairs = [],  # noqa: B006
    order: paging.Order = "newest",
    cursor: Cursor = None,
    limit: Limit = 50,
) -> m.Page[m.MissionRow]:
    """By the time of their last update. `q` finds words in the id, the title and the start of the goal."""
    await caller.services.projector.catch_up()
    wanted = mission_list.MissionFilter(view=view, agent=agent, owner=owner, status=status, q=q, metadata=metadata)
    return await mission_list.page(caller.services.database, caller.workspace, wanted, cursor, limit, order)


@router.post("/missions/cancel")
async def cancel_missions(caller: Operator, body: CancelMatching) -> m.Cancelled:
    """Cancels every active mission that has all of this metadata."""
    services = caller.services
    await services.projector.catch_up()
    streams = await mission_list.active_streams(services.database, caller.workspace, pairs_of(body.metadata))
    command = CancelMissions([subject_of(stream) for stream in streams], body.reason or "", body.cascade)
    return m.Cancelled(cancelled=await cancelling.cancel_all(services.missions, caller.request, command))


@router.get("/missions/{mission_id}")
async def get_mission(caller: Reader, mission_id: str, at: At = None) -> m.MissionView:
    shown = detail.show(await history.as_it_was(caller.services.repository, await caller.mission(mission_id), at))
    if (outage := caller.services.writer.outage) and at is None and not shown.settled:  # no event can tell of this
        cause = DISK_FULL if says_disk_is_full(outage) else "it cannot be written to"
        return shown.model_copy(update={"waiting_for": [f"the database: {cause}", *shown.waiting_for]})
    return shown


@router.get("/missions/{mission_id}/tasks")
async def list_tasks(
    caller: Reader, mission_id: str, at: At = None, cursor: Cursor = None, limit: Limit = 200
) -> m.Page[m.TaskView]:
    """Every task of every iteration, in the order of planning."""
    mission = await history.as_it_was(caller.services.repository, await caller.mission(mission_id), at)
    numbers, following = paging.sliced(range(1, len(mission.graph.tasks) + 1), cursor, limit)
    return m.Page(items=[detail.show_task(mission, mission.graph.tasks[n]) for n in numbers], next_cursor=following)


@router.get("/missions/{mission_id}/feed")
async def get_feed(
    caller: Reader, mission_id: str, after: After = 0, cursor: Cursor = None, limit: Limit = 500
) -> m.Page[m.FeedItem]:
    """What happened, in words, oldest first."""
    await caller.mission(mission_id)
    start = paging.offset_of(cursor) or after
    return await history.feed(caller.services.repository, caller.stream(mission_id), start, limit)


@router.get("/missions/{mission_id}/transcript")
async def get_transcript(
    caller: Reader, mission_id: str, cursor: Cursor = None, limit: Limit = 200
) -> m.Page[m.TranscriptEntry]:
    mission = await caller.mission(mission_id)
    return await history.transcript(caller.services.database, caller.stream(mission_id), mission, None, cursor, limit)


@router.get("/missions/{mission_id}/tasks/{key}/transcript")
async def get_task_transcript(
    caller: Reader, mission_id: str, key: str, cursor: Cursor = None, limit: Limit = 200
) -> m.Page[m.TranscriptEntry]:
    mission = await caller.mission(mission_id)
    return await history.transcript(caller.services.database, caller.stream(mission_id), mission, key, cursor, limit)


@router.get("/missions/{mission_id}/artifacts")
async def list_artifacts(
    caller: Reader, mission_id: str, cursor: Cursor = None, limit: Limit = 100, content: bool = True
) -> m.Page[m.ArtifactView]:
    """With `content=false`, the contents are left out."""
    mission = await caller.mission(mission_id)
    return await history.artifacts(caller.services.database, caller.stream(mission_id), mission, cursor, limit, content)
