"""Which project instructions a new mission starts with, where they do not simply come from its directory."""

from typing import NamedTuple

from missionlog.domain.mission.files.instructions import NAMES, kept_of
from missionlog.domain.mission.rules.files import StoredChanges
from missionlog.domain.mission.state.mission import Mission
from missionlog.store.log.database import Database
from missionlog.store.log.streams import mission_stream


class Instructions(NamedTuple):
    text: bytes
    changed_at: float = 0  # of the file that they were read from


async def among_given(database: Database, stream: str, given: StoredChanges) -> Instructions | None:
    hashes = {change.path: change.after.sha256 for change in given.changes if change.after}
    for name in NAMES:
        if sha256 := hashes.get(name):
            first = given.pieces.get(sha256, (sha256,))[0]
            if text := kept_of(name, (await database.blobs(stream, [first])).get(first, b"")):
                return Instructions(text)
    return None


async def inherited_from(
    database: Database, earlier: Mission, found: Instructions | None = None
) -> Instructions | None:
    """Those that were `found` count only if they changed after the earlier mission, whose agents could edit them."""
    sha256 = earlier.start.project_instructions or ""
    if found and not earlier.has_directory_in_log and found.changed_at > earlier.updated_at.timestamp():
        return found
    kept = await database.blobs(mission_stream(earlier.workspace, earlier.id), [sha256])
    return Instructions(kept[sha256]) if sha256 in kept else None
