"""What has happened to a mission's files, read from its events."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from missionlog.domain.mission import events as e
from missionlog.domain.mission.files.changes import FileChange
from missionlog.domain.mission.state.mission import Mission
from missionlog.store.log import codec
from missionlog.store.log.repository import Repository
from missionlog.store.log.streams import mission_stream

EVENTS_A_READ = 200
_NAMES = (e.FilesChanged.__name__, e.FilesMerged.__name__)


class FileStep(NamedTuple):
    version: int
    time: datetime
    actor: str
    event: e.FileEvent


class FileHistory(NamedTuple):
    """Oldest first, without the merges that were withdrawn."""

    steps: list[FileStep]

    def of_directory(self) -> "FileHistory":
        """What reached the mission's directory itself."""
        return FileHistory(
            [step for step in self.steps if not isinstance(step.event, e.FilesChanged) or step.event.in_place]
        )

    def of_task(self, number: int) -> "FileHistory":
        """What the task did, whether or not it was merged."""
        return FileHistory(
            [step for step in self.steps if isinstance(step.event, e.FilesChanged) and step.event.task == number]
        )

    @property
    def changes(self) -> list[FileChange]:
        return [change for step in self.steps for change in step.event.changes]

    @property
    def pieces(self) -> dict[str, tuple[str, ...]]:
        return {sha256: pieces for step in self.steps for sha256, pieces in step.event.pieces.items()}


async def file_history(repository: Repository, mission: Mission, after: int = 0) -> FileHistory:
    """From a version up to that of `mission`, which may be a state of the past."""
    steps: list[FileStep] = []
    if mission.files.first_of_task or mission.files.directory_changed_at:
        for start in range(after, mission.version, EVENTS_A_READ):
            stream, limit = mission_stream(mission.workspace, mission.id), min(EVENTS_A_READ, mission.version - start)
            stored = await repository.stored(stream, start, limit)
            steps += _steps(mission, (codec.decode(each) for each in stored if each.topic in _NAMES))
    return FileHistory(steps)


def _steps(mission: Mission, decoded: Iterable[codec.DecodedEvent]) -> Iterable[FileStep]:
    for each in decoded:
        assert isinstance(each.event, e.FileEvent)
        if not isinstance(each.event, e.FilesMerged) or mission.files.merges[each.event.merge]:
            yield FileStep(each.version, each.time, each.actor, each.event)
