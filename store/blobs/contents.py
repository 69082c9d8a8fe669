"""The contents of files, as blobs. A large one is cut into pieces, so that no more than one is ever held in memory."""

from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from hashlib import sha256

import sqlalchemy as sql

from missionlog.domain.mission.rules.blobs import Content
from missionlog.domain.shared.errors import Conflict
from missionlog.store.log.database import Database
from missionlog.store.tables.schema import blobs

PIECE_BYTES = 2**20
HASHES_A_QUERY = 500


async def save(database: Database, owner: str, contents: Sequence[bytes]) -> list[str]:
    """Ahead of the event that will name them. If that never comes, the owner's purge still removes them."""
    hashes = [sha256(content).hexdigest() for content in contents]
    rows = [{"owner": owner, "sha256": name, "content": each} for name, each in zip(hashes, contents, strict=True)]
    if rows:
        await database.execute(database.insert(blobs).on_conflict_do_nothing(), rows)
    return hashes


async def present(database: Database, owner: str, hashes: Sequence[str]) -> set[str]:
    found: set[str] = set()
    for start in range(0, len(hashes), HASHES_A_QUERY):
        chosen = (blobs.c.owner == owner) & blobs.c.sha256.in_(hashes[start : start + HASHES_A_QUERY])
        found.update(row.sha256 for row in await database.query(sql.select(blobs.c.sha256).where(chosen)))
    return found


async def copy(database: Database, source: str, target: str, hashes: Sequence[str]) -> set[str]:
    """Give another owner these blobs, inside the database. Gives the hashes of those that the source lacks."""
    for start in range(0, len(hashes), HASHES_A_QUERY):
        chosen = (blobs.c.owner == source) & blobs.c.sha256.in_(hashes[start : start + HASHES_A_QUERY])
        rows = sql.select(sql.literal(target), blobs.c.sha256, blobs.c.content).where(chosen)
        await database.execute(database.insert(blobs).from_select(list(blobs.c), rows).on_conflict_do_nothing())
    return set(hashes) - await present(database, target, hashes)


async def copy_contents(database: Database, source: str, target: str, contents: Iterable[Content]) -> bool:
    """A little at a time, as SQLite's writer waits meanwhile. Says whether the source had them all."""
    for batch in _batches(sorted(set(contents))):
        if await copy(database, source, target, batch):
            return False
    return True


async def each_piece(
    database: Database, owner: str, contents: Iterable[Content]
) -> AsyncIterator[tuple[str, bytes | None]]:
    """The hash and the blob of every piece, in order. One that is absent has no bytes."""
    for batch in _batches(contents):
        found = await database.blobs(owner, batch)
        for piece in batch:
            yield piece, found.get(piece)


def _batches(contents: Iterable[Content]) -> Iterator[list[str]]:
    """The hashes of the pieces, as many at a time as can be held in memory."""
    batch: list[str] = []
    size = 0
    for content in contents:
        for piece in content.pieces:
            batch.append(piece)
            size += min(content.size, PIECE_BYTES)
            if size >= PIECE_BYTES or len(batch) == HASHES_A_QUERY:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


class WholeContent:
    """Adds up a content's pieces, to hold them against its hash and its size."""

    def __init__(self, content: Content) -> None:
        self._content, self._digest, self._size, self._is_complete = content, sha256(), 0, True

    def add(self, piece: bytes | None) -> None:
        if piece is None:
            self._is_complete = False
        else:
            self._digest.update(piece)
            self._size += len(piece)

    @property
    def fault(self) -> str | None:
        """An absent piece is for the caller to account for."""
        if self._is_complete and (self._digest.hexdigest(), self._size) != self._content[:2]:
            return f"the pieces of the content {self._content.sha256} do not add up to its hash and its size"
        return None


async def read(
    database: Database, owner: str, content: str, pieces: Mapping[str, Sequence[str]]
) -> AsyncIterator[bytes]:
    """`content` is a file's sha256, and `pieces` are those of an event that names it."""
    for piece in pieces.get(content, [content]):
        found = (await database.blobs(owner, [piece])).get(piece)
        if found is None:
            raise _absent(content)
        if sha256(found).hexdigest() != piece:
            raise _damaged(content)
        yield found


async def read_in_slices(database: Database, owner: str, content: str, size: int) -> AsyncIterator[bytes]:
    """Of a content that is one blob, as an artifact is. The last slice is given only if they add up to the hash."""
    digest, chosen = sha256(), (blobs.c.owner == owner) & (blobs.c.sha256 == content)
    for start in range(0, size, PIECE_BYTES):
        rows = await database.query(sql.select(sql.func.substr(blobs.c.content, start + 1, PIECE_BYTES)).where(chosen))
        if not rows:
            raise _absent(content)
        found = rows[0][0] or b""
        digest.update(found)
        if start + PIECE_BYTES >= size and digest.hexdigest() != content:
            raise _damaged(content)
        yield found


def _absent(content: str) -> Conflict:
    return Conflict(
        f"the content {content} is not in the store: it was purged, or else run `missionlog verify --store`"
    )


def _damaged(content: str) -> Conflict:
    return Conflict(f"the content {content} is damaged in the store; run `missionlog verify --store`")
