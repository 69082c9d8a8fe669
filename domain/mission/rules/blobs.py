"""What is kept beside the log and named in it by hash, so that it can be purged."""

from collections.abc import Iterable

from missionlog.domain.mission import events as e
from missionlog.domain.mission.files.changes import hashes
from missionlog.domain.mission.outcomes import Result
from missionlog.domain.mission.session import EntryRecorded
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Conflict
from missionlog.domain.shared.event import Event

_NAMING = frozenset(
    {
        e.FilesChanged,
        e.FilesMerged,
        EntryRecorded,
        e.CheckpointSaved,
        e.TaskCompleted,
        e.MissionForked,
        e.MissionStarted,
    }
)


def named_by(event: Event) -> list[str]:
    if type(event) not in _NAMING:  # most events, and `isinstance` is slow on pydantic's classes
        return []
    match event:
        case e.TaskCompleted():
            return artifacts_of([event.result])
        case EntryRecorded() | e.CheckpointSaved():
            return [event.sha256]
        case e.FileEvent():
            return [piece for sha256 in sorted(hashes(event.changes)) for piece in event.pieces.get(sha256, [sha256])]
        case e.MissionForked():
            return artifacts_of(task.result for task in event.tasks)
        case e.MissionStarted(baseline=str(baseline)):
            return [baseline]
    return []


def artifacts_of(results: Iterable[Result | None]) -> list[str]:
    return [artifact.sha256 for result in results if result for artifact in result.artifacts if artifact.sha256]


def is_purged(mission: Mission, sha256: str) -> bool:
    """Whether the record accounts for this blob's absence."""
    if sha256 == mission.start.baseline:
        return False
    return mission.lifecycle.purged or (mission.lifecycle.fork is not None and sha256 in mission.lifecycle.fork.purged)


def must_be_purgeable(mission: Mission) -> None:
    if not mission.ending:
        raise Conflict(f"the mission is {mission.status}, and its jobs need their transcripts; cancel it first")
    if not mission.settled:
        raise Conflict("the mission has ended, but a job of it has not; wait for that, or stop its running tasks")


def purge(mission: Mission, count: int, reason: str) -> list[Event]:
    must_be_purgeable(mission)
    return [] if mission.lifecycle.purged else [e.MissionPurged(blobs=count, reason=reason)]
