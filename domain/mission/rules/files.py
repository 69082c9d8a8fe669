"""Recording changes to files."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from missionlog.domain.mission import events as e
from missionlog.domain.mission.files.changes import FileChange, hashes, latest
from missionlog.domain.mission.state.graph import Task
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Conflict
from missionlog.domain.shared.event import Event

CHANGES_AN_EVENT = 500  # so that an event stays small enough to travel whole
Pieces = Mapping[str, tuple[str, ...]]


class StoredChanges(NamedTuple):
    """Changes whose contents are in the store, or go there in the commit that records them."""

    changes: Sequence[FileChange]
    pieces: Pieces
    blobs: Sequence[bytes] = ()  # those that go with the commit


class DirectoryChanged(Conflict):
    """Another host has changed the mission's directory since this one last read the log."""


def changed(
    stored: StoredChanges, job: str, task: Task | None, *, call: str | None, tool: str | None, in_place: bool
) -> list[Event]:
    number, key = (task.number, task.key) if task else (None, None)
    return [
        e.FilesChanged(
            changes=some, pieces=pieces, task=number, key=key, job=job, call=call, tool=tool, in_place=in_place
        )
        for some, pieces in _parts(stored)
    ]


def merged(
    mission: Mission,
    stored: StoredChanges,
    merge: str,
    cause: e.MergeCause,
    task: Task | None,
    planned_at: int | None = None,
) -> list[Event]:
    """`planned_at` is the version of the last change to the directory that the merge was planned on."""
    if merge in mission.files.merges:
        return []
    if planned_at not in (None, mission.files.directory_changed_at):
        raise DirectoryChanged("the mission's files changed while the merge was planned; try again")
    number, key = (task.number, task.key) if task else (None, None)
    return [
        e.FilesMerged(changes=some, pieces=pieces, task=number, key=key, merge=merge, cause=cause)
        for some, pieces in _parts(stored)
    ]


def given(stored: StoredChanges) -> list[e.FilesMerged]:
    """What a new mission starts with."""
    return [e.FilesMerged(changes=some, pieces=pieces, merge="given", cause="given") for some, pieces in _parts(stored)]


def as_given(merges: Sequence[e.FilesMerged]) -> StoredChanges:
    """What the merges have left in a directory that was empty, without the steps on the way."""
    left = latest(change for merge in merges for change in merge.changes)
    changes = [FileChange(path=path, after=version) for path, version in sorted(left.items()) if version]
    return StoredChanges(changes, {sha256: pieces for merge in merges for sha256, pieces in merge.pieces.items()})


def repeated(event: e.FileEvent, place: str) -> e.FilesMerged:
    """A change to a mission's directory, as its fork records it. `place` is unique to the event."""
    if isinstance(event, e.FilesMerged):
        return event.model_copy(update={"cause": "fork"}) if event.cause == "task" else event
    return e.FilesMerged(
        changes=event.changes, pieces=event.pieces, task=event.task, key=event.key, merge=place, cause="fork"
    )


def withdraw(mission: Mission, merge: str) -> list[Event]:
    return [e.MergeWithdrawn(merge=merge)] if mission.files.merges.get(merge) else []


def _parts(stored: StoredChanges) -> Iterator[tuple[tuple[FileChange, ...], dict[str, tuple[str, ...]]]]:
    for start in range(0, len(stored.changes), CHANGES_AN_EVENT):
        some = tuple(stored.changes[start : start + CHANGES_AN_EVENT])
        yield some, {sha256: stored.pieces[sha256] for sha256 in sorted(hashes(some)) if sha256 in stored.pieces}
