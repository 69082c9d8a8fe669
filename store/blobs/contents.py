"""The contents of files, as blobs. A large one is cut into pieces, so that no more than one is ever held in memory."""

from collections.abc import AsyncIterator, Mapping, Sequence
from hashlib import sha256

import sqlalchemy as sql

from missionlog.domain.shared.errors import Conflict
from missionlog.store.log.database import Database
from missionlog.store.tables.schema import blobs

PIECE_BYTES = 4 * 2**20
HASHES_A_QUERY = 500


async def save(database: Database, owner: str, contents: Sequence[bytes]) -> None:
    """Ahead of the event that will name them. If that never comes, the owner's purge still removes them."""
    rows = [{"owner": owner, "sha256": sha256(content).hexdigest(), "content": content} for content in contents]
    if rows:
        await database.execute(database.insert(blobs).on_conflict_do_nothing(), rows)


async def present(database: Database, owner: str, hashes: Sequence[str]) -> set[str]:
    found: set[str] = set()
    for start in range(0, len(hashes), HASHES_A_QUERY):
        chosen = (blobs.c.owner == owner) & blobs.c.sha256.in_(hashes[start : start + HASHES_A_QUERY])
        found.update(row.sha256 for row in await database.query(sql.select(blobs.c.sha256).where(chosen)))
    return found


async def copy(database: Database, source: str, target: str, hashes: Sequence[str]) -> None:
    """Give another owner these blobs, inside the database."""
    for start in range(0, len(hashes), HASHES_A_QUERY):
        chosen = (blobs.c.owner == source) & blobs.c.sha256.in_(hashes[start : start + HASHES_A_QUERY])
        rows = sql.select(sql.literal(target), blobs.c.sha256, blobs.c.content).where(chosen)
        await database.execute(database.insert(blobs).from_select(list(blobs.c), rows).on_conflict_do_nothing())


async def read(
    database: Database, owner: str, content: str, pieces: Mapping[str, Sequence[str]]
) -> AsyncIterator[bytes]:
    """`content` is a file's sha256, and `pieces` are those of an event that names it."""
    for piece in pieces.get(content, [content]):
        found = (await database.blobs(owner, [piece])).get(piece)
        if found is None:
            raise Conflict(
                f"the content {content} is not in the store: it was purged, or else run `missionlog verify --store`"
            )
        if sha256(found).hexdigest() != piece:
            raise Conflict(f"the content {content} is damaged in the store; run `missionlog verify --store`")
        yield found
