"""Files that were uploaded for missions to come. They are rows and not events, so that they can expire."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Collection
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import Any, NamedTuple

import sqlalchemy as sql

from missionlog.domain.mission.rules.blobs import Content
from missionlog.store.blobs import contents
from missionlog.store.log.database import Database
from missionlog.store.log.walk import events
from missionlog.store.tables.schema import blobs, uploads

KEPT_FOR = timedelta(hours=24)


class Upload(NamedTuple):
    id: str
    owner: str  # of its blobs
    content: Content
    is_executable: bool
    expires_at: datetime


async def receive(
    database: Database, workspace: str, file_id: str, chunks: AsyncIterator[bytes], is_executable: bool, now: datetime
) -> tuple[Content, Upload]:
    """What was received, and the upload that has the id, which may be an earlier one."""
    await forget_expired(database, now)
    owner = f"upload/{workspace}/{secrets.token_hex(16)}"  # not the id, which a retry under way beside this shares
    await reserve(database, owner, now)
    upload = None
    try:
        content = await _save(database, owner, chunks)
        file = {"content": content, "is_executable": is_executable}
        row = {"owner": owner, "name": f"{workspace}/{file_id}", "file": file, "expires_at": _expiry(now)}

        def name(connection: sql.Connection) -> Upload:
            connection.execute(sql.delete(uploads).where(uploads.c.owner == owner))
            connection.execute(database.insert(uploads).values(row).on_conflict_do_nothing())
            return _upload(connection.execute(sql.select(uploads).where(uploads.c.name == row["name"])).one())

        upload = await database.transaction(name)
        return content, upload
    finally:
        if upload is None or upload.owner != owner:
            await asyncio.shield(discard(database, owner))


async def _save(database: Database, owner: str, chunks: AsyncIterator[bytes]) -> Content:
    whole, size, pieces = sha256(), 0, []
    async for piece in _in_pieces(chunks):
        await asyncio.to_thread(whole.update, piece)
        pieces += await contents.save(database, owner, [piece])
        size += len(piece)
    return Content(whole.hexdigest(), size, tuple(pieces))


async def _in_pieces(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """An empty file is one empty piece."""
    held = bytearray()
    async for chunk in chunks:
        held += chunk
        while len(held) > contents.PIECE_BYTES:
            yield bytes(held[: contents.PIECE_BYTES])
            del held[: contents.PIECE_BYTES]
    yield bytes(held)


async def find(database: Database, workspace: str, file_ids: Collection[str], now: datetime) -> dict[str, Upload]:
    chosen = uploads.c.name.in_([f"{workspace}/{file_id}" for file_id in file_ids])
    rows = await database.query(sql.select(uploads).where(chosen, uploads.c.expires_at > now.timestamp()))
    return {upload.id: upload for upload in map(_upload, rows)}


async def remove(database: Database, workspace: str, file_ids: Collection[str]) -> None:
    await _discard_all(database, uploads.c.name.in_([f"{workspace}/{file_id}" for file_id in file_ids]))


async def forget_expired(database: Database, now: datetime) -> None:
    await _discard_all(database, uploads.c.expires_at <= now.timestamp())


async def reserve(database: Database, owner: str, now: datetime) -> None:
    """Before an owner gets its first blob, so that what a crash leaves of them expires."""
    await database.execute(sql.insert(uploads).values(owner=owner, expires_at=_expiry(now)))


async def discard(database: Database, owner: str) -> None:
    """With its blobs, unless the owner is a mission that has started by now."""

    def delete(connection: sql.Connection) -> None:
        connection.execute(sql.delete(uploads).where(uploads.c.owner == owner))
        has_started = sql.exists().where(events.c.originator_id == owner)
        connection.execute(sql.delete(blobs).where(blobs.c.owner == owner, ~has_started))

    await database.transaction(delete)


async def _discard_all(database: Database, chosen: sql.ColumnElement[bool]) -> None:
    for (owner,) in await database.query(sql.select(uploads.c.owner).where(chosen)):
        await discard(database, owner)


def _expiry(now: datetime) -> float:
    return (now + KEPT_FOR).timestamp()


def _upload(row: Any) -> Upload:
    whole, size, pieces = row.file["content"]
    content, expires_at = Content(whole, size, tuple(pieces)), datetime.fromtimestamp(row.expires_at, UTC)
    return Upload(row.name.rpartition("/")[2], row.owner, content, row.file["is_executable"], expires_at)
