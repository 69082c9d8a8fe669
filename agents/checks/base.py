"""What each kind of check that reads files must do: measure at the start, measure at the end, and compare."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from missionlog.agents.environment.base import Environment
from missionlog.agents.job import Job
from missionlog.domain.mission.checks.base import BaseCheck, Finding

C = TypeVar("C", bound=BaseCheck, contravariant=True)


class CheckRun(NamedTuple):
    """Where the checks are run, once nothing is open."""

    job: Job
    environment: Environment
    data: Path  # missionlog's data directory


class Measurer(Protocol[C]):
    def at_start(self, checks: Sequence[C], directory: Path, data: Path) -> dict[str, Any]:
        """JSON to add to the mission's baseline, if the kind `compares_with_start`. It blocks, and may refuse."""
        return {}

    async def at_end(self, check: C, run: CheckRun) -> Finding: ...
