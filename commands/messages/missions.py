"""Making missions, and removing what they left."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from missionlog.commands.messages.base import Command, MissionCommand
from missionlog.domain.mission.events import EarlierMessage
from missionlog.domain.mission.spec import MissionSpec


@dataclass(frozen=True)
class StartMission(Command):
    spec: MissionSpec
    conversation: str | None = None
    earlier_messages: tuple[EarlierMessage, ...] = ()


@dataclass(frozen=True)
class ForkMission(MissionCommand):
    at: int | str | None = None  # a version or a time; by default, now
    changes: Mapping[str, Any] = field(default_factory=dict)  # to its settings


@dataclass(frozen=True)
class ContinueMission(MissionCommand):
    changes: Mapping[str, Any]  # to its settings: the new goal, at least


@dataclass(frozen=True)
class CancelMissions(Command):
    missions: Sequence[str]
    reason: str = ""
    cascade: bool = False


@dataclass(frozen=True)
class PurgeMission(MissionCommand):
    reason: str = ""
