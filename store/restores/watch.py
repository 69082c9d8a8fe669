"""Telling that the database is not the one that was last written to, with no step that somebody could forget.

There are two signs. The database holds its own identity, which no copy of it shares. And the data directory holds
the highest position seen, which shows a database that was put back in place. The Kafka relay knows a third.
A false alarm, as after a move to another disk, only tells subscribers of a restore that lost nothing.
"""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec
import sqlalchemy as sql

from missionlog.store.log.database import Database, as_unavailable
from missionlog.store.log.follower import Follower
from missionlog.store.restores.notice import announce
from missionlog.store.tables.schema import identity as identity_table

CHECK_EVERY_S = 5


class Mark(msgspec.Struct):
    identity: str
    position: int


class RestoreWatch:
    def __init__(self, database: Database, home: Path, clock: Callable[[], datetime]) -> None:
        """Making one checks the database, so that nothing is written to a restored one before the notice."""
        self._database, self._file, self._clock = database, home / "last-position.json", clock
        self._identity = ""
        with as_unavailable():
            self._check()

    async def run(self, follower: Follower) -> None:
        """A failover can lose commits under a running server, so the check is repeated."""
        try:
            while True:
                await asyncio.sleep(CHECK_EVERY_S)
                self._save_mark(follower.head)
                await self._database.run(self._check)
        finally:
            self._save_mark(follower.head)

    def _check(self) -> None:
        recorder = self._database.recorder
        identity = recorder.identity()
        if self._recorded_identity() != identity or self._was_restored(identity):
            with recorder.changing_schema():  # of the processes that start together, one announces it
                if self._was_restored(identity):
                    mark = self._read_mark()
                    announce(self._database, self._clock(), mark.position if mark else 0)
                with self._database.engine.begin() as connection:
                    connection.execute(sql.delete(identity_table))
                    connection.execute(sql.insert(identity_table).values(identity=identity))
        self._identity = identity

    def _was_restored(self, identity: str) -> bool:
        mark, recorded = self._read_mark(), self._recorded_identity()
        head = self._database.recorder.max_notification_id() or 0  # after the mark, so that it is never behind it
        if mark and mark.identity == identity and mark.position > head:
            return True
        if recorded is None:  # a new store, or one of 0.2.0, which is a backup if this directory has served a later one
            return mark is not None and head > 0
        return recorded != identity

    def _recorded_identity(self) -> str | None:
        with self._database.engine.connect() as connection:
            recorded: str | None = connection.scalar(sql.select(identity_table.c.identity))
        return recorded

    def _read_mark(self) -> Mark | None:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=Mark)
        except (FileNotFoundError, msgspec.DecodeError):  # a power cut can leave it empty
            return None

    def _save_mark(self, position: int) -> None:
        with suppress(OSError):  # on a full disk, the last mark stays
            mark = self._read_mark()
            if mark and mark.identity == self._identity and mark.position >= position:
                return
            draft = self._file.with_suffix(f".{secrets.token_hex(4)}")  # processes may share the directory
            try:
                draft.write_bytes(msgspec.json.encode(Mark(self._identity, position)))
                draft.replace(self._file)
            finally:
                draft.unlink(missing_ok=True)
