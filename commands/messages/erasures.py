"""Erasing a mission."""

from dataclasses import dataclass

from missionlog.commands.messages.base import MissionCommand
from missionlog.contracts.erasure import Copies


@dataclass(frozen=True)
class EraseMission(MissionCommand):
    reason: str = ""
    copies: Copies = "refuse"
