"""Moves the contents of files between this host and the log."""

from collections.abc import Iterator, Sequence
from hashlib import sha256
from io import BytesIO
from tempfile import TemporaryFile

from missionlog.agents.files.contents import Contents
from missionlog.agents.files.pool import FilePool
from missionlog.domain.mission.files.changes import FileChange, hashes
from missionlog.domain.mission.rules.files import Pieces, StoredChanges
from missionlog.store.blobs import contents as stored
from missionlog.store.log.database import Database

SMALL_BYTES = 64 * 1024  # contents up to this size are fetched many at a time


class Transfer:
    """`stream` is the mission's, which owns the blobs."""

    def __init__(self, database: Database, stream: str, contents: Contents, pool: FilePool) -> None:
        self._database, self._stream, self._contents, self._pool = database, stream, contents, pool

    async def store(self, changes: Sequence[FileChange], pool: FilePool | None = None) -> StoredChanges:
        """Contents go to the store a piece at a time. The last few are left for the commit that records the changes."""
        pieces: dict[str, tuple[str, ...]] = {}
        batches = self._batches(sorted(hashes(changes)), pieces)
        while True:
            batch, is_last = await (pool or self._pool).run(self._stream, batches.__next__)
            if is_last:
                return StoredChanges(changes, pieces, list(batch.values()))
            await self._save(batch)

    def _batches(
        self, contents: list[str], pieces: dict[str, tuple[str, ...]]
    ) -> Iterator[tuple[dict[str, bytes], bool]]:
        """Blobs by hash, about a piece at a time, and whether they are the last. It fills `pieces` as it goes."""
        batch: dict[str, bytes] = {}
        size = 0
        for content in contents:
            own: list[str] = []
            with self._contents.open(content) as file:
                while (piece := file.read(stored.PIECE_BYTES)) or not own:
                    own.append(sha256(piece).hexdigest())
                    batch[own[-1]], size = piece, size + len(piece)
                    if size >= stored.PIECE_BYTES:
                        yield batch, False
                        batch, size = {}, 0
            if len(own) > 1:
                pieces[content] = tuple(own)
        yield batch, True

    async def _save(self, batch: dict[str, bytes]) -> None:
        known = await stored.present(self._database, self._stream, list(batch))
        await stored.save(self._database, self._stream, [piece for name, piece in batch.items() if name not in known])

    async def fetch(self, changes: Sequence[FileChange], pieces: Pieces) -> None:
        """Bring here what the changes name, and this host lacks."""
        missing = await self._pool.run(self._stream, self._contents.missing, changes)
        sizes = {side.sha256: side.size for change in changes for side in (change.before, change.after) if side}
        small = [content for content in missing if sizes[content] <= SMALL_BYTES]
        for start in range(0, len(small), 100):
            found = await self._database.blobs(self._stream, small[start : start + 100])
            await self._pool.run(self._stream, self._add_all, list(found.values()))
        for content in await self._pool.run(self._stream, self._contents.missing, changes) if missing else ():
            with TemporaryFile(dir=self._contents.folder) as file:
                async for piece in stored.read(self._database, self._stream, content, pieces):
                    await self._pool.run(self._stream, file.write, piece)
                file.seek(0)
                await self._pool.run(self._stream, self._contents.add, file)

    def _add_all(self, contents: list[bytes]) -> None:
        for content in contents:
            self._contents.add(BytesIO(content))
