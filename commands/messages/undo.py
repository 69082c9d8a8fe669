"""What a person does with a mission's changes."""

from dataclasses import dataclass

from missionlog.commands.messages.base import MissionCommand
from missionlog.contracts.files import GitPerson


@dataclass(frozen=True)
class UndoChanges(MissionCommand):
    key: str | None = None
    redo: bool = False


@dataclass(frozen=True)
class CommitChanges(MissionCommand):
    branch: str | None = None
    author: GitPerson | None = None
    committer: GitPerson | None = None
