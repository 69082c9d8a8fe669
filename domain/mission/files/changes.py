"""What a file was and became, and the sums of such changes."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, TypeGuard

from pydantic import Field

from missionlog.domain.mission.files.paths import FilePath
from missionlog.domain.shared.fields import Value

MAX_FILE_BYTES = 128 * 2**20

# Why something is not recorded.
Reason = Literal[
    "repository", "environment", "data", "large", "unreadable", "protected", "output", "cache", "special", "secret"
]
ConflictKind = Literal[
    "content", "binary", "delete/edit", "file/directory", "mode", "markers", "unrecorded", "repository", "rules"
]

_REASONS: dict[Reason, str] = {
    "repository": "it is a git repository's own data",
    "environment": "it holds installed tools or packages",
    "data": "it is large, and git ignores it",
    "large": f"it is over {MAX_FILE_BYTES // 2**20} MiB, or its path is too long",
    "unreadable": "it cannot be read",
    "protected": "it holds programs that run outside the sandbox",
    "output": "it is build output",
    "cache": "it is a cache",
    "secret": "it holds secrets, or stands in for a file that does",
    "special": "it is a pipe, a socket or a device",
}
_CONFLICTS: dict[ConflictKind, str] = {
    "content": "the same lines were changed on both sides",
    "binary": "it was changed on both sides, and cannot be merged by lines",
    "delete/edit": "it was deleted on one side and changed on the other",
    "file/directory": "it is a directory on one side and not on the other",
    "mode": "its permissions were changed on both sides",
    "markers": "it is left from a conflict that has not been resolved",
    "unrecorded": "what is there now could not be restored, so it may not be changed",
    "repository": "git would take this folder for a repository, and run what its settings name",
    "rules": "git might never finish reading it, as it is a link or is over 16 MiB",
}


class FileVersion(Value):
    """A link's content is its target. A directory has no content, and what it holds has versions of its own."""

    kind: Literal["file", "link", "directory"]
    mode: Annotated[int, Field(ge=0, le=0o7777)]  # always 0o777 for a link
    size: Annotated[int, Field(ge=0)] = 0
    sha256: Annotated[str, Field(pattern=r"^([0-9a-f]{64})?$")] = ""


class FileChange(Value):
    """None means that nothing is at the path."""

    path: FilePath
    before: FileVersion | None = None
    after: FileVersion | None = None


class Unrecorded(Value):
    """Something in a tree that is left out of the record, with all that it holds."""

    path: str
    reason: Reason

    def __str__(self) -> str:
        return f"{self.path} is not recorded: {_REASONS[self.reason]}"


class FileConflict(Value):
    path: str
    kind: ConflictKind

    def __str__(self) -> str:
        return f"{self.path}: {_CONFLICTS[self.kind]}"


def is_directory(version: FileVersion | None) -> bool:
    return version is not None and version.kind == "directory"


def is_file(version: FileVersion | None) -> TypeGuard[FileVersion]:
    return version is not None and version.kind == "file"


def net(changes: Iterable[FileChange]) -> list[FileChange]:
    """The shortest sequence with the same effect, by path. `net(net(a) + b)` equals `net(a + b)`.

    A path has one change, unless somebody else changed it between two of these. Then both stay, in their order, so that
    the other's edit is never undone or committed as if it were part of them.
    """
    by_path: dict[str, list[FileChange]] = {}
    for change in changes:
        steps = by_path.setdefault(change.path, [])
        if steps and steps[-1].after == change.before:
            change = change.model_copy(update={"before": steps.pop().before})
        if change.before != change.after:
            steps.append(change)
    return [change for path in sorted(by_path) for change in by_path[path]]


def inverse(changes: Sequence[FileChange]) -> list[FileChange]:
    return [FileChange(path=change.path, before=change.after, after=change.before) for change in reversed(changes)]


def latest(changes: Iterable[FileChange]) -> dict[str, FileVersion | None]:
    """What each path is after the changes."""
    return {change.path: change.after for change in changes}


def earliest(changes: Sequence[FileChange]) -> dict[str, FileVersion | None]:
    """What each path was before the changes."""
    return {change.path: change.before for change in reversed(changes)}


def hashes(changes: Iterable[FileChange]) -> set[str]:
    """The sha256 of every content that the changes name."""
    return {side.sha256 for change in changes for side in (change.before, change.after) if side and side.sha256}
