"""Where in a mission's events its files changed. The changes themselves can be many, so they are read when needed."""

from immutables import Map
from msgspec import Struct


class FileVersions(Struct, frozen=True, kw_only=True, gc=False):
    first_of_task: Map[int, int] = Map()  # a task's number -> the version of its first change
    directory_changed_at: int = 0  # the version of the last change to the mission's directory itself
    merges: Map[str, bool] = Map()  # by id: whether it stands, or was withdrawn
