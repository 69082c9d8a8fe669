"""The database as the event loop sees it: no call blocks it, and every call fails in one way."""

import asyncio
import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import orjson
import sqlalchemy as sql
from eventsourcing.persistence import PersistenceError

from missionlog.store.errors import Unavailable, Undecodable
from missionlog.store.keyring import Keyring
from missionlog.store.log.recorder import AppendOutcome, Blobs, EventRow, LogChanges, LogPage, Recorder, lower_limit
from missionlog.store.tables import schema

T = TypeVar("T")
READ_THREADS = 6


@contextmanager
def as_unavailable() -> Iterator[None]:
    try:
        yield
    except (PersistenceError, sqlite3.DatabaseError, sql.exc.DBAPIError, sql.exc.TimeoutError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]  # without SQLAlchemy's echo of the data
        cause = cause.replace("disk I/O error", "disk I/O error, as when the disk is full")  # SQLite's, on opening
        raise Unavailable(f"the database is not available: {cause}") from error


class Database:
    keyring: Keyring  # an engine gives it, as only an engine reads or writes secrets

    def __init__(self, location: str | Path) -> None:
        """Open a PostgreSQL URL or an SQLite file, and create what is missing."""
        with as_unavailable():
            self.recorder = _recorder(location)
            self.engine = self.recorder.engine
            try:
                self._set_up()
            except BaseException:
                self.recorder.close()
                raise
        self._is_postgres = self.engine.dialect.name == "postgresql"
        self._upserts: dict[sql.Table, Any] = {}  # making one costs more than running it
        self._upserts_of_json: dict[sql.Table, Any] = {}
        self._write_thread = ThreadPoolExecutor(1, "missionlog-writer")
        self._read_threads = ThreadPoolExecutor(READ_THREADS, "missionlog-reader")
        self._background_thread = ThreadPoolExecutor(1, "missionlog-background")

    def _set_up(self) -> None:
        self.create_tables(schema.metadata)
        with self.changing_schema() as connection:
            version = connection.scalar(sql.select(schema.cursors.c.position).where(schema.cursors.c.name == "format"))
            if version is None:
                self.recorder.create_table()
                connection.execute(sql.insert(schema.cursors).values(name="format", position=schema.FORMAT_VERSION))
            elif version > schema.FORMAT_VERSION:
                raise Undecodable(
                    f"the store has format {version}, and this missionlog reads up to {schema.FORMAT_VERSION}; upgrade"
                )
            elif version < schema.FORMAT_VERSION:  # so that an older release refuses to start, rather than misread it
                if self.recorder.has_running_server():  # it has looked at the format only when it started
                    raise Undecodable(
                        f"an older missionlog still runs on this store of format {version}; stop all of its processes"
                    )
                is_format = schema.cursors.c.name == "format"
                connection.execute(sql.update(schema.cursors).where(is_format).values(position=schema.FORMAT_VERSION))

    @contextmanager
    def changing_schema(self) -> Iterator[sql.Connection]:
        """A transaction that no other starting process runs beside. It blocks, so it is for start-up."""
        with as_unavailable(), self.recorder.changing_schema(), self.engine.begin() as connection:
            yield connection

    def create_tables(self, metadata: sql.MetaData) -> None:
        with self.changing_schema() as connection:
            metadata.create_all(connection)

    def close(self) -> None:
        self._write_thread.shutdown()
        self._read_threads.shutdown(cancel_futures=True)
        self._background_thread.shutdown(cancel_futures=True)
        self.recorder.close()

    def in_background(self, work: Callable[..., T], *arguments: Any) -> Future[T]:
        """For work that nobody waits for. What has not begun when the database closes is dropped."""
        return self._background_thread.submit(work, *arguments)

    async def run(self, work: Callable[..., T], *arguments: Any) -> T:
        with as_unavailable():
            return await asyncio.get_running_loop().run_in_executor(self._read_threads, work, *arguments)

    # The log

    async def append(self, read: Mapping[str, int], rows: Sequence[EventRow], blobs: Blobs) -> AppendOutcome:
        with as_unavailable():
            return await self.recorder.append_from_loop(self._write_thread, read, rows, blobs)

    async def head(self) -> int:
        return await self.run(self.recorder.max_notification_id) or 0

    async def read(self, after: int, limit: int, stop: int | None = None, topics: Sequence[str] = ()) -> LogPage:
        """Stored events of all streams, in commit order, from a stretch like that of `changes`. `topics` are names."""

        def select() -> LogPage:
            reach = self._changes(after, limit)
            end = stop if stop is not None and (reach.at_head or stop < reach.position) else reach.position
            return LogPage(self.recorder.select_notifications(after + 1, limit, end, topics), end)

        return await self.run(select)

    async def changes(self, after: int, limit: int = 20_000) -> LogChanges:
        """What the next `limit` events have changed, or fewer of them if they are large."""
        return await self.run(self._changes, after, limit)

    def _changes(self, after: int, limit: int) -> LogChanges:
        changes = self.recorder.select_changes(after, limit)
        return self._changes(after, lower) if (lower := lower_limit(limit, changes.size)) else changes

    async def streams(self, prefix: str) -> list[str]:
        return await self.run(self.streams_under, prefix)

    def streams_under(self, prefix: str) -> list[str]:
        """The ids under a prefix that ends in a slash, in the order in which the streams began. This blocks."""
        return self.recorder.select_streams(prefix, prefix.removesuffix("/") + "0")  # "0" follows "/"

    async def skip_gap(self, position: int) -> int:
        """The position just before the next event. A restore leaves a gap that is far too wide to walk through."""
        changes = await self.changes(position, 1)
        return max(position, changes.position - 1)

    # The other tables

    async def transaction(self, work: Callable[[sql.Connection], T]) -> T:
        """On SQLite the transaction begins at its first write, so make a write the first statement."""

        def in_transaction() -> T:
            with self.engine.begin() as connection:
                return work(connection)

        return await self.run(in_transaction)

    async def query(self, statement: sql.Executable) -> Sequence[Any]:
        return await self.transaction(lambda connection: connection.execute(statement).all())

    async def execute(self, statement: sql.Executable, rows: Sequence[Mapping[str, Any]] | None = None) -> int:
        return await self.transaction(lambda connection: connection.execute(statement, rows).rowcount)

    async def execute_alone(self, statement: sql.Executable) -> int:
        """With no transaction around it, in which a process could freeze and keep the row from its successor."""

        def execute() -> int:
            with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                return connection.execute(statement, execution_options={"preserve_rowcount": True}).rowcount

        return await self.run(execute)

    def insert(self, table: sql.Table) -> Any:
        """An INSERT that has `on_conflict_do_update` and `on_conflict_do_nothing`, in this database's dialect."""
        return getattr(sql.dialects, self.engine.dialect.name).insert(table)

    def upsert(self, table: sql.Table) -> Any:
        """An INSERT that replaces the row with the same primary key."""
        if table not in self._upserts:
            self._upserts[table] = _replacing(self.insert(table))
        return self._upserts[table]

    def upsert_all(self, connection: sql.Connection, table: sql.Table, rows: Sequence[Mapping[str, Any]]) -> None:
        """Of rows that JSON can hold, each with a key of its own. PostgreSQL takes them several times faster as one."""
        if not self._is_postgres:
            connection.execute(self.upsert(table), rows)
            return
        if table not in self._upserts_of_json:
            columns = [sql.column(column.name, column.type) for column in table.c]
            given = sql.func.json_to_recordset(sql.cast(sql.bindparam("rows", type_=sql.Text), sql.JSON))
            records = sql.select(given.table_valued(*columns).render_derived(with_types=True))
            self._upserts_of_json[table] = _replacing(self.insert(table).from_select(columns, records))
        connection.execute(self._upserts_of_json[table], {"rows": orjson.dumps(rows).decode()})

    def is_among(self, column: sql.ColumnElement[str], texts: Collection[str]) -> sql.ColumnElement[bool]:
        """As `in_`, for which psycopg would have to parse another statement for each number of texts."""
        if not self._is_postgres:
            return column.in_(texts)
        return column == sql.any_(sql.literal(list(texts), sql.ARRAY(sql.Text)))

    async def blobs(self, owner: str, hashes: Sequence[str]) -> dict[str, bytes]:
        """Those that have been purged are left out."""
        found: dict[str, bytes] = {}
        column, wanted = schema.blobs.c, list(dict.fromkeys(hashes))
        for start in range(0, len(wanted), 500):
            chosen = (column.owner == owner) & column.sha256.in_(wanted[start : start + 500])
            found.update(await self.query(sql.select(column.sha256, column.content).where(chosen)))
        return found


def _replacing(insert: Any) -> Any:
    table = insert.table
    others = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
    return insert.on_conflict_do_update(index_elements=table.primary_key, set_=others)


def _recorder(location: str | Path) -> Recorder:
    # Imported here, so that a laptop never pays for loading psycopg.
    if isinstance(location, Path):
        from missionlog.store.log.sqlite import SQLiteRecorder

        return SQLiteRecorder(location)
    from missionlog.store.log.postgres import PostgresRecorder

    return PostgresRecorder(location)
