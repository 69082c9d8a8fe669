"""Changing a workspace's schedules."""

from dataclasses import dataclass

from missionlog.commands.messages.base import Command
from missionlog.domain.mission.spec import MissionSpec
from missionlog.domain.workspace.schedules import Overlap


@dataclass(frozen=True)
class AddSchedule(Command):
    cron: str
    timezone: str
    mission: MissionSpec
    overlap: Overlap = "skip"


@dataclass(frozen=True)
class ScheduleCommand(Command):
    schedule: str  # its id, in the workspace of whoever asks


@dataclass(frozen=True)
class PauseSchedule(ScheduleCommand):
    pass


@dataclass(frozen=True)
class ResumeSchedule(ScheduleCommand):
    pass


@dataclass(frozen=True)
class RemoveSchedule(ScheduleCommand):
    pass
