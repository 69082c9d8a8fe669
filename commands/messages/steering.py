"""What people can do to a mission that exists. Each is answered with the mission as the command left it."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

from missionlog.commands.messages.base import MissionCommand
from missionlog.domain.mission.spec import TaskSpec
from missionlog.domain.shared.counts import Budget


@dataclass(frozen=True)
class PauseMission(MissionCommand):
    reason: str = ""


@dataclass(frozen=True)
class ResumeMission(MissionCommand):
    reason: str = ""


@dataclass(frozen=True)
class CancelMission(MissionCommand):
    reason: str = ""
    cascade: bool = False  # running tasks are stopped too


@dataclass(frozen=True)
class ChangeLimits(MissionCommand):
    """A limit that is not given stays as it is. A budget of None removes the ceiling."""

    budget: Budget | EllipsisType | None = ...
    max_iterations: int | None = None
    based_on: int | None = None  # the version that the sender saw


@dataclass(frozen=True)
class SteerMission(MissionCommand):
    text: str


@dataclass(frozen=True)
class SendSignal(MissionCommand):
    name: str
    data: Any = None


@dataclass(frozen=True)
class AllowHost(MissionCommand):
    host: str


@dataclass(frozen=True)
class AcceptRubric(MissionCommand):
    proposal: str | None = None


@dataclass(frozen=True)
class RejectRubric(MissionCommand):
    reason: str = ""
    proposal: str | None = None


@dataclass(frozen=True)
class AddTask(MissionCommand):
    task: TaskSpec


@dataclass(frozen=True)
class RedirectTask(MissionCommand):
    key: str
    directive: str
    number: int | None = None  # of the task that the sender saw


@dataclass(frozen=True)
class StopTask(MissionCommand):
    key: str
    reason: str = ""
    number: int | None = None


@dataclass(frozen=True)
class DecideApproval(MissionCommand):
    approval: str
    approved: bool
    reason: str = ""


@dataclass(frozen=True)
class ReplacePlan(MissionCommand):
    tasks: Sequence[TaskSpec]
    based_on: int | None = None


@dataclass(frozen=True)
class LaunchMission(MissionCommand):
    single_agent: bool = False
    based_on: int | None = None
