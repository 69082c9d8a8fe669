"""The last event of a mission that has been erased."""

from decimal import Decimal

from missionlog.domain.mission.events.base import MissionEvent
from missionlog.domain.mission.events.lifecycle import Ending
from missionlog.domain.shared.erasure import Erasure


class MissionErased(Erasure, MissionEvent):
    """All of the mission's text and files were erased. Delete your own copies of them."""

    status: Ending
    tokens: int
    credits: Decimal | None
    made_from: str | None  # the mission that it was a fork or a continuation of
    directories: tuple[str, ...]  # the names under `work/` that every host removes
