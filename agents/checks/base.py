"""What each kind of check that reads files must do: measure at the start, measure at the end, and compare."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from missionlog.agents.environment.host import Host
from missionlog.agents.files.recorded_files import RecordedFiles
from missionlog.agents.job import Job
from missionlog.domain.mission.checks.base import BaseCheck, Finding
from missionlog.domain.mission.outcomes import CheckBaseline

C = TypeVar("C", bound=BaseCheck, contravariant=True)


class CheckRun(NamedTuple):
    """Where the checks are run, once nothing is open."""

    job: Job
    host: Host
    files: RecordedFiles


class Measured(NamedTuple):
    findings: dict[str, Finding]  # by the criterion's id
    baselines: Sequence[CheckBaseline] = ()  # those that had to be made first


class Measurer(Protocol[C]):
    def at_start(self, checks: Sequence[C], directory: Path, data: Path) -> dict[str, Any]:
        """JSON to add to the mission's baseline, if the kind `compares_with_start`. It blocks, and may refuse."""
        return {}

    async def at_end(self, checks: Mapping[str, C], run: CheckRun) -> Measured:
        """All of the rubric's checks of this kind, by the criterion's id."""
