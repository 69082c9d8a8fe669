"""What has happened to a mission's files, read from its events."""

import asyncio
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from missionlog.domain.mission import events as e
from missionlog.domain.mission.files.changes import FileChange
from missionlog.domain.mission.state.mission import Mission
from missionlog.store.log import codec
from missionlog.store.log.repository import Repository
from missionlog.store.log.stored import StoredEvent
from missionlog.store.log.streams import mission_stream

EVENTS_A_READ = 200
_NAMES = (e.FilesChanged.__name__, e.FilesMerged.__name__)


class FileStep(NamedTuple):
    version: int
    time: datetime
    actor: str
    event: e.FileEvent
    correlation: str

    @property
    def cause(self) -> e.MergeCause:
        return self.event.cause if isinstance(self.event, e.FilesMerged) else "task"

    @property
    def is_work(self) -> bool:
        """What the mission's tasks did, or those of the mission that it was forked from."""
        return self.cause in ("task", "fork")

    @property
    def is_tasks_merge(self) -> bool:
        """The task's own changes come before it, and name the calls."""
        return self.merge is not None and self.cause == "task"

    @property
    def merge(self) -> str | None:
        return self.event.merge if isinstance(self.event, e.FilesMerged) else None

    @property
    def call(self) -> str | None:
        return self.event.call if isinstance(self.event, e.FilesChanged) else None

    @property
    def is_in_directory(self) -> bool:
        return not isinstance(self.event, e.FilesChanged) or self.event.in_place


class FileHistory(NamedTuple):
    """Oldest first, without the merges that were withdrawn."""

    steps: list[FileStep]

    def of_directory(self) -> "FileHistory":
        """What reached the mission's directory itself."""
        return FileHistory([step for step in self.steps if step.is_in_directory])

    def standing(self) -> "FileHistory":
        """The mission's own work in its directory: not the files that it was given, and nothing that is undone."""
        undos: list[FileStep] = []
        for step in {step.merge: step for step in self.steps if step.cause in ("undo", "redo")}.values():
            if step.cause == "undo":
                undos.append(step)
            else:
                undos.remove([undo for undo in undos if undo.event.key == step.event.key][-1])
        undone_at = {undo.event.key: undo.version for undo in undos}
        return FileHistory(
            [
                step
                for step in self.of_directory().steps
                if step.is_work and step.version > max(undone_at.get(None, 0), undone_at.get(step.event.key, 0))
            ]
        )

    def of_key(self, key: str) -> "FileHistory":
        """What the tasks with this key did: those whose work reached the directory, and the last one in any case."""
        steps = [step for step in self.steps if step.is_work and step.event.key == key]
        numbers = {step.event.task for step in steps if step.is_in_directory or step is steps[-1]}
        return FileHistory([step for step in steps if step.event.task in numbers and not step.is_tasks_merge])

    def of_path(self, path: str) -> list[tuple[FileStep, FileChange]]:
        return [(step, change) for step in self.steps for change in step.event.changes if change.path == path]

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
            if wanted := [each for each in stored if each.topic in _NAMES]:
                steps += await asyncio.to_thread(list, _steps(mission, wanted))  # an event can hold 500 changes
    return FileHistory(steps)


def _steps(mission: Mission, stored: Iterable[StoredEvent]) -> Iterable[FileStep]:
    for each in map(codec.decode, stored):
        assert isinstance(each.event, e.FileEvent)
        if not isinstance(each.event, e.FilesMerged) or mission.files.merges[each.event.merge]:
            yield FileStep(each.version, each.time, each.actor, each.event, each.correlation)
