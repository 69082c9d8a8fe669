"""A workspace's schedules, each of which starts a mission at the times of a cron expression."""

from datetime import datetime

from immutables import Map
from msgspec import Struct

from missionlog.domain.shared.access import Role
from missionlog.domain.shared.choices import Overlap as Overlap
from missionlog.domain.shared.errors import Conflict, NotFound
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.structs import replace

MAX_SCHEDULES = 100  # in a workspace


class ScheduleEvent(Event, abstract=True):
    id: str


class ScheduleAdded(ScheduleEvent):
    """A schedule exists. Its mission is in the blob that `mission_sha256` names, so that it can be deleted."""

    cron: str
    timezone: str
    overlap: Overlap
    mission_sha256: str
    owner: str
    role: Role
    next_at: datetime


class SchedulePaused(ScheduleEvent):
    """It starts nothing until it is resumed."""


class ScheduleResumed(ScheduleEvent):
    """It goes on from `next_at`. The times that passed during the pause are not made up for."""

    next_at: datetime


class ScheduleFired(ScheduleEvent):
    """It started a mission for the time `due_at`, in this commit."""

    due_at: datetime
    mission_id: str
    next_at: datetime


class ScheduleSkipped(ScheduleEvent):
    """It started no mission for the time `due_at`, because of an overlap or a refusal."""

    due_at: datetime
    reason: str
    next_at: datetime


class ScheduleRemoved(ScheduleEvent):
    """The schedule is gone, and so is its blob. The missions that it started stay."""


class Schedule(Struct, frozen=True):
    added: ScheduleAdded
    created_at: datetime
    next_at: datetime | None  # None while it is paused
    last_fired: ScheduleFired | None = None
    last_skipped: ScheduleSkipped | None = None  # unless it has fired since

    def is_due(self, now: datetime) -> bool:
        return self.next_at is not None and self.next_at <= now


Schedules = Map[str, Schedule]


def evolve(schedules: Schedules | None, event: Event, at: datetime) -> Schedules:
    assert isinstance(event, ScheduleEvent)
    schedules = schedules or Map()
    if isinstance(event, ScheduleAdded):
        return schedules.set(event.id, Schedule(event, at, event.next_at))
    if isinstance(event, ScheduleRemoved):
        return schedules.delete(event.id)
    return schedules.set(event.id, _changed(schedules[event.id], event))


def _changed(schedule: Schedule, event: ScheduleEvent) -> Schedule:
    match event:
        case SchedulePaused():
            return replace(schedule, next_at=None)
        case ScheduleResumed():
            return replace(schedule, next_at=event.next_at)
        case ScheduleFired():
            return replace(schedule, next_at=event.next_at, last_fired=event, last_skipped=None)
        case ScheduleSkipped():
            return replace(schedule, next_at=event.next_at, last_skipped=event)
    raise AssertionError(event)


def named(schedules: Schedules | None, schedule_id: str) -> Schedule:
    if not schedules or schedule_id not in schedules:
        raise NotFound(f"no schedule {schedule_id[:100]!r}")
    return schedules[schedule_id]


def must_have_room(schedules: Schedules | None) -> None:
    if len(schedules or ()) >= MAX_SCHEDULES:
        raise Conflict(f"a workspace is limited to {MAX_SCHEDULES} schedules; delete one first")
