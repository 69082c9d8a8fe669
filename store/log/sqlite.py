"""The log in one SQLite file."""

import asyncio
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

import orjson
from eventsourcing.persistence import StoredEvent
from eventsourcing.sqlite import SQLiteApplicationRecorder, SQLiteDatastore
from filelock import FileLock
from sqlalchemy import URL, Connection, create_engine, event

from missionlog.store.errors import Unavailable
from missionlog.store.log.recorder import (
    CHANGES_AFTER,
    CHANGES_BETWEEN,
    NO_LIMIT,
    STREAMS_BETWEEN,
    AppendOutcome,
    Blobs,
    EventRow,
    LogChanges,
    Recorder,
    changes_from,
)
from missionlog.store.tables.schema import EVENTS
from missionlog.store.tables.schema import blobs as blob_table

BUSY_TIMEOUT_S = 30
POLL_S = 0.05
INSERT_EVENT = f"INSERT INTO {EVENTS} (rowid, originator_id, originator_version, topic, state) VALUES (?, ?, ?, ?, ?)"
SELECT_STALE = (
    "SELECT key FROM json_each(?) WHERE value <> coalesce("
    f"(SELECT max(originator_version) FROM {EVENTS} WHERE originator_id = key), 0)"
)
OVERWRITE_DELETED = "PRAGMA secure_delete = ON"  # or what is purged or erased would stay in the file


class SQLiteRecorder(SQLiteApplicationRecorder, Recorder):
    def __init__(self, path: Path) -> None:
        uri = path.resolve().as_uri()
        super().__init__(SQLiteDatastore(uri, lock_timeout=BUSY_TIMEOUT_S, originator_id_type="text"), EVENTS)
        self._identity_file = Path(f"{path}.identity")
        self._schema_lock = FileLock(f"{path}.lock")
        self.engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": BUSY_TIMEOUT_S})
        # The library's transactions are deferred, and one that reads before it writes fails instead of waiting.
        self._writer = sqlite3.connect(path, timeout=BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False)
        with self.changing_schema():
            self._writer.execute("PRAGMA journal_mode = WAL")
        self._writer.execute("PRAGMA synchronous = FULL")
        self._writer.execute(OVERWRITE_DELETED)
        event.listen(self.engine, "connect", lambda connection, _: connection.execute(OVERWRITE_DELETED))

    def append(
        self, read: Mapping[str, int], rows: Sequence[EventRow], blobs: Blobs, first_position: int = 0
    ) -> AppendOutcome:
        try:
            with self._writer as db:
                db.execute("BEGIN IMMEDIATE" if rows else "BEGIN")
                stale = db.execute(SELECT_STALE, [orjson.dumps(read).decode()]).fetchall()
                if stale or not rows:
                    return AppendOutcome([stream for (stream,) in stale], 0)
                db.executemany(
                    f"INSERT OR IGNORE INTO {blob_table.name} VALUES (?, ?, ?)",
                    [(*key, content) for key, content in blobs.items() if content is not None],
                )
                db.executemany(
                    f"DELETE FROM {blob_table.name} WHERE owner = ? AND sha256 = ?",
                    [key for key, content in blobs.items() if content is None],
                )
                if first_position:  # the rows after this one are numbered on from it
                    db.execute(INSERT_EVENT, (first_position, *rows[0]))
                    rows = rows[1:]
                db.executemany(INSERT_EVENT, [(None, *row) for row in rows])
                return AppendOutcome((), db.execute("SELECT last_insert_rowid()").fetchone()[0])
        except sqlite3.DatabaseError as error:
            raise Unavailable(f"the SQLite store cannot be written: {error}") from error

    def append_in(self, connection: Connection, read: Mapping[str, int], rows: Sequence[EventRow]) -> AppendOutcome:
        if stale := connection.exec_driver_sql(SELECT_STALE, (orjson.dumps(read).decode(),)).scalars().all():
            return AppendOutcome(stale, 0)
        connection.exec_driver_sql(INSERT_EVENT, [(None, *row) for row in rows])
        return AppendOutcome((), connection.exec_driver_sql("SELECT last_insert_rowid()").scalar_one())

    def identity(self) -> str:
        """The time at which an empty file beside the database was made. No tool can give a copy the same `ctime`."""
        with suppress(FileExistsError):
            self._identity_file.touch(0o600, exist_ok=False)
        return str(self._identity_file.stat().st_ctime_ns)

    def select_after(self, versions: Mapping[str, int], limit: int = NO_LIMIT) -> list[StoredEvent]:
        # SQLite has no LATERAL, so the inner query finds the version at which each stream's share ends.
        rows = self._select(
            f"SELECT originator_id, originator_version, topic, state FROM json_each(?) CROSS JOIN {EVENTS} "
            "ON originator_id = key AND originator_version > value AND originator_version <= coalesce(("
            f"SELECT originator_version FROM {EVENTS} WHERE originator_id = key AND originator_version > value "
            f"ORDER BY 1 LIMIT 1 OFFSET ? - 1), {NO_LIMIT}) ORDER BY 1, 2",
            orjson.dumps(versions).decode(),
            limit,
        )
        return [StoredEvent(*row) for row in rows]

    def select_changes(self, after: int, limit: int) -> LogChanges:
        rows = self._select(CHANGES_AFTER.format(position="rowid", value="?"), after, limit)
        return changes_from(rows, after, limit)

    def select_changes_between(self, start: str, end: str, after: int, limit: int) -> LogChanges:
        rows = self._select(CHANGES_BETWEEN.format(position="rowid", value="?"), start, end, after, limit)
        return changes_from(rows, after, limit)

    def select_streams(self, start: str, end: str) -> list[str]:
        return [row[0] for row in self._select(STREAMS_BETWEEN.format(position="rowid", value="?"), start, end)]

    def _select(self, query: str, *parameters: object) -> list[Any]:
        with self.datastore.transaction(commit=False) as cursor:
            cursor.execute(query, parameters)
            return list(cursor.fetchall())

    def changing_schema(self) -> AbstractContextManager[object]:
        return self._schema_lock

    async def listen(self, on_commit: Callable[[], None]) -> None:
        while True:  # SQLite has no notifications
            await asyncio.sleep(POLL_S)
            on_commit()

    def close(self) -> None:
        self.engine.dispose()
        self.datastore.close()
        self._writer.close()
