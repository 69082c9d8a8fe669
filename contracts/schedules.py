"""The bodies and answers of the routes for schedules."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from missionlog.contracts.models import Answer
from missionlog.domain.mission.spec import MissionSpec
from missionlog.domain.shared.choices import Overlap
from missionlog.domain.shared.fields import Line, Value


class NewSchedule(Value):
    cron: Annotated[Line, Field(description="Five fields, as in `30 6 * * MON-FRI`", examples=["30 6 * * MON-FRI"])]
    timezone: Annotated[Line, Field(description="An IANA name, such as Europe/Berlin")] = "UTC"
    mission: MissionSpec
    overlap: Annotated[Overlap, Field(description="What a time does while the last mission is not over")] = "skip"


class ScheduleView(Answer):
    id: str
    cron: str
    timezone: str
    overlap: Overlap
    mission: MissionSpec
    owner: str
    created_at: datetime
    paused: bool
    next_at: datetime | None  # null while it is paused
    last_fired_at: datetime | None
    last_mission_id: str | None
    last_skipped_at: datetime | None  # null unless its latest time started no mission
    last_skip_reason: str | None
