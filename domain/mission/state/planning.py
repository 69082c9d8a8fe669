"""The plans that a mission has been given, and the one that it is owed."""

from datetime import datetime

from immutables import Map
from msgspec import Struct

from missionlog.domain.mission.spec import TaskSpec


class Planning(Struct, frozen=True, kw_only=True, gc=False):
    owed: bool = False
    answers: int = 0  # of the planner, usable or not
    reply: str = ""
    nudges: int = 0
    nudge_reason: str = ""
    nudge_at: datetime | None = None

    first_plan: tuple[TaskSpec, ...] = ()
    struck: Map[str, None] = Map()  # the keys that were stopped or skipped before the launch
    has_model_task: bool = False
    host_commands: frozenset[tuple[str | None, str | None]] = frozenset()  # (run, variable) pairs

    @property
    def to_repeat(self) -> tuple[TaskSpec, ...]:
        """The first plan as it was launched, so with a proposal's edits."""
        return tuple({task.key: task for task in self.first_plan if task.key not in self.struck}.values())
