"""What is kept beside the log and named in it by hash, so that it can be purged."""

from collections.abc import Iterable
from typing import NamedTuple

from missionlog.domain.mission import events as e
from missionlog.domain.mission.outcomes import Result
from missionlog.domain.mission.session import EntryRecorded
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Conflict
from missionlog.domain.shared.event import Event

_NAMING = frozenset(
    {
        EntryRecorded,
        e.CheckpointSaved,
        e.ChecksBaselined,
        e.ChecksFinished,
        e.TaskCompleted,
        e.MissionForked,
        e.MissionStarted,
    }
)


class Content(NamedTuple):
    """What a file holds. It is stored as one blob, or as several in a row."""

    sha256: str
    size: int
    pieces: tuple[str, ...]


def contents_of(event: e.FileEvent) -> list[Content]:
    """Each once, by its hash."""
    sides = (side for change in event.changes for side in (change.before, change.after) if side and side.sha256)
    return sorted({Content(side.sha256, side.size, event.pieces.get(side.sha256, (side.sha256,))) for side in sides})


def new_contents(event: Event, seen: set[Content]) -> list[Content]:
    """Those that the event names, and that are not in `seen`. They are added to it."""
    if type(event) not in (e.FilesChanged, e.FilesMerged):
        return []
    assert isinstance(event, e.FileEvent)
    new = [content for content in contents_of(event) if content not in seen]
    seen.update(new)
    return new


def named_by(event: Event) -> list[str]:
    """All but the contents of files, for which there is `contents_of`."""
    if type(event) not in _NAMING:  # most events, and `isinstance` is slow on pydantic's classes
        return []
    match event:
        case e.TaskCompleted():
            return artifacts_of([event.result])
        case EntryRecorded() | e.CheckpointSaved():
            return [event.sha256]
        case e.ChecksBaselined():
            return [each.sha256 for each in event.baselines]
        case e.ChecksFinished():
            results = [each.tests.results_sha256 for each in event.results if each.tests]
            return [each.sha256 for each in event.baselines] + list(filter(None, results))
        case e.MissionForked():
            return artifacts_of(task.result for task in event.tasks)
        case e.MissionStarted():
            return list(filter(None, [event.baseline, event.project_instructions]))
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
