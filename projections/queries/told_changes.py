"""The changes to a mission's files, as an evaluator is told them."""

import asyncio

from missionlog.domain.mission.context_types import ToldChange
from missionlog.domain.mission.files import diffs
from missionlog.domain.mission.files.changes import FileChange, net
from missionlog.domain.mission.files.paths import to_bytes
from missionlog.domain.mission.state.mission import Mission
from missionlog.projections.queries.file_changes import kind_of
from missionlog.projections.queries.file_contents import RecordedContents
from missionlog.projections.queries.file_history import file_history
from missionlog.store.log.repository import Repository

MAX_CHANGES = 2_000
MAX_DIFF_CHARS = 2_000_000  # of them all
MAX_READ_BYTES = 64 * 2**20  # to make them
MOST_NULS = 0.01  # of a text's bytes; one NUL in a comment must not hide a file from its reader


async def told_changes(repository: Repository, mission: Mission) -> tuple[list[ToldChange], int]:
    """They, and how many more there are. A flood of new or large files does not push a small edit out."""
    history = (await file_history(repository, mission)).standing()
    changes = await asyncio.to_thread(_edits_first, history.changes)
    contents = RecordedContents(repository.database, mission, history.pieces)
    told: list[ToldChange] = []
    chars_left, bytes_left = MAX_DIFF_CHARS, MAX_READ_BYTES
    for change in changes[:MAX_CHANGES]:
        diff = None
        if chars_left and _size(change) <= bytes_left:
            bytes_left -= _size(change)
            before, after = await contents.comparable([change.before, change.after])
            diff = await asyncio.to_thread(_diff, change, before, after)
        if diff and len(diff) > chars_left:
            diff = None
        chars_left -= len(diff or "")
        told.append({"path": to_bytes(change.path).decode(errors="replace"), "kind": kind_of(change), "diff": diff})
    return told, len(changes) - len(told)


def _edits_first(changes: list[FileChange]) -> list[FileChange]:
    parts = [part for change in net(changes) for part in diffs.as_git_sees(change)]
    return sorted(parts, key=lambda change: (kind_of(change) != "modified", _size(change), change.path))


def _size(change: FileChange) -> int:
    return sum(side.size for side in (change.before, change.after) if side)


def _diff(change: FileChange, before: bytes | None, after: bytes | None) -> str | None:
    patch = diffs.text_patch(change, _without_stray_nuls(before), _without_stray_nuls(after))
    return None if patch is None else patch.decode(errors="replace")


def _without_stray_nuls(content: bytes | None) -> bytes | None:
    if content and content.count(b"\0") <= max(1, len(content) * MOST_NULS) and _is_utf8(content):
        return content.replace(b"\0", "␀".encode())
    return content


def _is_utf8(content: bytes) -> bool:
    return content.decode(errors="ignore").encode() == content
