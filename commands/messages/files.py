"""Putting changes to files on the record."""

from dataclasses import dataclass

from missionlog.commands.messages.base import Command
from missionlog.commands.messages.jobs import JobCommand, LeaseProof
from missionlog.domain.mission.events import MergeCause
from missionlog.domain.mission.files.changes import FileConflict
from missionlog.domain.mission.rules.files import StoredChanges


@dataclass(frozen=True)
class RecordChanges(JobCommand):
    """What was changed in place has happened, so that is recorded even if the lease has been lost."""

    stored: StoredChanges
    call: str | None = None
    tool: str | None = None
    in_place: bool = False
    is_the_tasks: bool = True  # false where other tasks ran in the same directory meanwhile


@dataclass(frozen=True)
class RecordMerge(Command):
    """It comes before the directory is written to. A task's merge needs its lease, and a task that was not stopped."""

    stream: str
    merge: str
    cause: MergeCause
    stored: StoredChanges
    proof: LeaseProof | None = None
    task: int | None = None
    planned_at: int | None = None  # for a directory that several hosts may each have made from the log


@dataclass(frozen=True)
class WithdrawMerge(Command):
    stream: str
    merge: str


@dataclass(frozen=True)
class RecordConflicts(JobCommand):
    conflicts: tuple[FileConflict, ...]
