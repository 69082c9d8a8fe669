"""Changes as one patch for `git apply`, made a few files at a time."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Iterator, Sequence
from itertools import chain

from missionlog.domain.mission.files import diffs
from missionlog.domain.mission.files.changes import FileChange, FileVersion, net
from missionlog.projections.queries.file_contents import RecordedContents

BATCH_BYTES = 2**20
BATCH_CHANGES = 200


async def diff(contents: RecordedContents, changes: Sequence[FileChange], binary: bool) -> AsyncIterator[bytes]:
    """Without `binary`, a large or binary file is only named."""
    for batch in await asyncio.to_thread(list, _batches(changes)):
        before = await contents.comparable(change.before for change in batch)
        after = await contents.comparable(change.after for change in batch)
        patches = await asyncio.to_thread(list, map(diffs.text_patch, batch, before, after))
        ready = bytearray()
        for change, patch in zip(batch, patches, strict=True):
            if patch is None and binary:
                yield bytes(ready)
                ready.clear()
                async for part in _binary_patch(contents, change):
                    yield part
            else:
                ready += diffs.named_only(change) if patch is None else patch
        yield bytes(ready)


def _batches(changes: Sequence[FileChange]) -> Iterator[list[FileChange]]:
    batch, size = list[FileChange](), 0
    for change in chain.from_iterable(map(diffs.as_git_sees, net(changes))):
        batch.append(change)
        size += sum(side.size for side in (change.before, change.after) if side)
        if size >= BATCH_BYTES or len(batch) == BATCH_CHANGES:
            yield batch
            batch, size = [], 0
    yield batch


async def _binary_patch(contents: RecordedContents, change: FileChange) -> AsyncIterator[bytes]:
    ids = (await _git_id(contents, change.before), await _git_id(contents, change.after))
    yield diffs.heading(change) + b"index %s..%s\nGIT binary patch\n" % ids
    for side in (change.after, change.before):  # the second is for `git apply --reverse`
        hunk = diffs.BinaryHunk()
        yield b"literal %d\n" % (side.size if side else 0)
        if side:
            async for piece in contents.in_pieces(side.sha256):
                yield await asyncio.to_thread(hunk.add, piece)
        yield hunk.end()


async def _git_id(contents: RecordedContents, version: FileVersion | None) -> bytes:
    if version is None:
        return b"0" * 40
    digest = hashlib.sha1(b"blob %d\0" % version.size, usedforsecurity=False)
    async for piece in contents.in_pieces(version.sha256):
        digest.update(piece)
    return digest.hexdigest().encode()
