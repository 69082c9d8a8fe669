"""Schedules, which start missions by themselves."""

from contextlib import suppress

from missionlog.api.calls import Caller, Cursor, Limit, Operator, Reader, token_router
from missionlog.commands.handlers.schedules import ScheduleCommands, mission_of
from missionlog.commands.messages.schedules import AddSchedule, PauseSchedule, RemoveSchedule, ResumeSchedule
from missionlog.contracts.models import Identified, Page
from missionlog.contracts.schedules import NewSchedule, ScheduleView
from missionlog.domain.mission.spec import MissionSpec
from missionlog.domain.shared.errors import Conflict
from missionlog.domain.workspace.schedules import Schedule, Schedules, named
from missionlog.projections.queries.paging import sliced
from missionlog.store.log.streams import schedule_stream

router = token_router(tags=["schedules"])


@router.post("/schedules", status_code=201)
async def add_schedule(caller: Operator, body: NewSchedule) -> ScheduleView:
    """The mission is checked now, and started at each time with the caller's name and role."""
    command = AddSchedule(body.cron, body.timezone, body.mission, body.overlap)
    return _show(await _commands(caller).add(caller.request, command), body.mission)


@router.get("/schedules")
async def list_schedules(caller: Reader, cursor: Cursor = None, limit: Limit = 100) -> Page[ScheduleView]:
    """Oldest first."""
    schedules = await _schedules(caller)
    ordered = sorted(schedules.values() if schedules else (), key=lambda each: (each.created_at, each.added.id))
    chosen, following = sliced(ordered, cursor, limit)
    items = []
    for schedule in chosen:
        with suppress(Conflict):  # it has just been deleted
            items.append(_show(schedule, await _mission(caller, schedule)))
    return Page(items=items, next_cursor=following)


@router.get("/schedules/{schedule_id}")
async def get_schedule(caller: Reader, schedule_id: str) -> ScheduleView:
    schedule = named(await _schedules(caller), schedule_id)
    return _show(schedule, await _mission(caller, schedule))


@router.post("/schedules/{schedule_id}/pause")
async def pause_schedule(caller: Operator, schedule_id: str) -> ScheduleView:
    """A mission that it has started goes on."""
    return await _pause_or_resume(caller, PauseSchedule(schedule_id))


@router.post("/schedules/{schedule_id}/resume")
async def resume_schedule(caller: Operator, schedule_id: str) -> ScheduleView:
    """The times that passed during the pause are not made up for."""
    return await _pause_or_resume(caller, ResumeSchedule(schedule_id))


@router.delete("/schedules/{schedule_id}")
async def remove_schedule(caller: Operator, schedule_id: str) -> Identified:
    """The missions that it has started stay."""
    await _commands(caller).remove(caller.request, RemoveSchedule(schedule_id))
    return Identified(id=schedule_id)


def _commands(caller: Caller) -> ScheduleCommands:
    return ScheduleCommands(caller.services.missions)


async def _schedules(caller: Caller) -> Schedules | None:
    schedules: Schedules | None = (await caller.services.repository.get(schedule_stream(caller.workspace))).state
    return schedules


async def _pause_or_resume(caller: Caller, command: PauseSchedule | ResumeSchedule) -> ScheduleView:
    """The mission is read first, as a read after the commit could meet an outage."""
    mission = await _mission(caller, named(await _schedules(caller), command.schedule))
    return _show(await _commands(caller).pause_or_resume(caller.request, command), mission)


async def _mission(caller: Caller, schedule: Schedule) -> MissionSpec:
    return await mission_of(caller.services.database, caller.workspace, schedule)


def _show(schedule: Schedule, mission: MissionSpec) -> ScheduleView:
    added, fired, skipped = schedule.added, schedule.last_fired, schedule.last_skipped
    return ScheduleView(
        id=added.id,
        cron=added.cron,
        timezone=added.timezone,
        overlap=added.overlap,
        mission=mission,
        owner=added.owner,
        created_at=schedule.created_at,
        paused=schedule.next_at is None,
        next_at=schedule.next_at,
        last_fired_at=fired.due_at if fired else None,
        last_mission_id=fired.mission_id if fired else None,
        last_skipped_at=skipped.due_at if skipped else None,
        last_skip_reason=skipped.reason if skipped else None,
    )
