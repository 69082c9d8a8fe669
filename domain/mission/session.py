"""A job's session: its checkpoints, which are also its transcript."""

from datetime import datetime
from typing import Any, NamedTuple

from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.choices import EntryKind as EntryKind
from missionlog.domain.shared.event import Event


class Entry(NamedTuple):
    """`data` is JSON, in the shape that the kind's writer gives it."""

    kind: EntryKind
    data: Any


class EntryRecorded(Event):
    """The session grew by one entry. Its content is the blob that `sha256` names, so it can be purged."""

    job: str
    kind: EntryKind
    sha256: str


def evolve(length: int | None, event: Event, at: datetime) -> int:
    return (length or 0) + 1


def session_of(mission: Mission, job: str) -> str:
    """Every reply of a goal continues one session. Any other job has its own."""
    return "goal" if mission.spec.kind == "goal" and mission.task_of(job) else job
