"""Schedules, which start missions by themselves."""

from collections.abc import AsyncIterator, Mapping
from typing import Any

from missionlog.client.blocking import call
from missionlog.client.transport import Transport, path
from missionlog.contracts.schedules import ScheduleView
from missionlog.domain.mission.spec import MissionSpec
from missionlog.domain.shared.choices import Overlap


class ScheduleCalls(Transport):
    @call
    async def add_schedule(
        self,
        cron: str,
        mission: MissionSpec | Mapping[str, Any],
        *,
        timezone: str = "UTC",
        overlap: Overlap = "skip",
        key: str | None = None,
    ) -> ScheduleView:
        if isinstance(mission, MissionSpec):
            mission = mission.model_dump(mode="json", exclude_unset=True)
        body = {"cron": cron, "timezone": timezone, "mission": mission, "overlap": overlap}
        return await self.post(ScheduleView, "/schedules", body, key)

    @call
    def schedules(self) -> AsyncIterator[ScheduleView]:
        return self.each(ScheduleView, "/schedules")

    @call
    async def schedule(self, schedule_id: str) -> ScheduleView:
        return await self.get(ScheduleView, path("schedules", schedule_id))

    @call
    async def pause_schedule(self, schedule_id: str) -> ScheduleView:
        return await self.post(ScheduleView, path("schedules", schedule_id, "pause"))

    @call
    async def resume_schedule(self, schedule_id: str) -> ScheduleView:
        return await self.post(ScheduleView, path("schedules", schedule_id, "resume"))

    @call
    async def remove_schedule(self, schedule_id: str) -> None:
        await self.send("DELETE", path("schedules", schedule_id))
