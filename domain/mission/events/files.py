"""Changes to files. The contents before and after are blobs, which these events name."""

from typing import Literal

from pydantic import Field

from missionlog.domain.mission.events.base import MissionEvent
from missionlog.domain.mission.files.changes import FileChange, FileConflict

MergeCause = Literal["task", "undo", "redo", "given", "fork"]


class FileEvent(MissionEvent, abstract=True):
    """Many changes at once are spread over several events in a row, which are the same in all other fields."""

    changes: tuple[FileChange, ...]
    # A large content is stored in pieces. By the content's sha256, these are the hashes of its pieces, in order.
    pieces: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    task: int | None = None
    key: str | None = None


class FilesChanged(FileEvent):
    """A job changed files: in its task's private copy or, with `in_place`, in the mission's directory itself."""

    job: str
    call: str | None = None  # the id of the tool call that did it, as in the transcript
    tool: str | None = None
    in_place: bool = False


class FilesMerged(FileEvent):
    """The mission's directory took these changes: a task's, an undo's, the files it was given, or a fork's parent's."""

    merge: str
    cause: MergeCause


class MergeWithdrawn(MissionEvent):
    """The merge could not be written to the directory after all, and changed nothing there."""

    merge: str


class MergeConflicted(MissionEvent):
    """A task's changes collide with what others have changed meanwhile, and went back to its worker."""

    task: int
    key: str
    conflicts: tuple[FileConflict, ...]


class DirectoryReleased(MissionEvent):
    """The volume that had the directory has no worker. The next job that needs the files makes them from the log."""

    volume: str


class ChangesCommitted(MissionEvent):
    """A person had the mission's changes made into a git commit."""

    commit: str
    branch: str | None = None  # a new one that it went on
