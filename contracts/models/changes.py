"""What a mission did to files."""

from datetime import datetime
from typing import Literal

from missionlog.contracts.models.base import Answer, Page
from missionlog.domain.mission.events import MergeCause
from missionlog.domain.mission.files.changes import FileVersion

ChangeKind = Literal["added", "modified", "deleted"]


class ChangeOrigin(Answer):
    """The event that holds a change."""

    version: int
    time: datetime
    actor: str
    cause: MergeCause  # `task` for the mission's own work
    task: str | None  # null where tasks ran side by side in the directory itself
    task_number: int | None = None
    iteration: int | None  # the task's
    call: str | None  # the id of the tool call, as in the transcript
    tool: str | None


class ChangeView(ChangeOrigin):
    path: str
    kind: ChangeKind
    before: FileVersion | None
    after: FileVersion | None
    merged: bool  # it reached the mission's directory
    undone: bool  # and has been taken out again


class UndoneView(Answer):
    task: str | None  # null for the whole mission
    version: int
    time: datetime


class ChangePage(Page[ChangeView]):
    total: int  # on all pages


class FilePatch(Answer):
    """What became of one file, for a person to read."""

    path: str
    hunks: str | None  # of a unified diff; null for a large or binary file
    is_cut: bool  # the diff has more of them
    made_by: list[ChangeOrigin]  # the latest calls and commands that changed it, oldest first


class LineAuthor(ChangeOrigin):
    title: str | None  # these three are the task's
    prompt: str | None
    run: str | None
    said: str | None  # the model's words in the reply that made the call


class BlamedLine(Answer):
    text: str  # without its ending
    version: int | None  # that of one of the `authors`; null for a line that the mission did not write


class Blame(Answer):
    path: str
    lines: list[BlamedLine]
    authors: list[LineAuthor]


class UndoResult(Answer):
    task: str | None
    redo: bool
    version: int | None  # null if the files were as wanted already, so that nothing was recorded
    changed: int  # how many files and links
    paths: list[str]  # the first 100 of them


class CommitResult(Answer):
    commit: str
    branch: str | None
    left_out: list[str]  # the first 100 changed files that git ignores, or that belong to a nested repository
