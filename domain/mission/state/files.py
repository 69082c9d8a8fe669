"""Where in a mission's events its files changed. The changes themselves can be many, so they are read when needed."""

from datetime import datetime
from typing import NamedTuple

from immutables import Map
from msgspec import Struct


class UndoMerge(NamedTuple):
    merge: str
    is_redo: bool
    key: str | None  # of the task, or None for the whole mission
    version: int
    at: datetime


class FileVersions(Struct, frozen=True, kw_only=True, gc=False):
    first_of_task: Map[int, int] = Map()  # a task's number -> the version of its first change
    job_changed_at: int = 0  # the version of the last change that a job made, in its copy or in the directory
    directory_changed_at: int = 0  # the version of the last change to the mission's directory itself
    merges: Map[str, bool] = Map()  # by id: whether it stands, or was withdrawn
    undos: tuple[UndoMerge, ...] = ()  # and redos, oldest first
