"""The log in PostgreSQL."""

import asyncio
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from eventsourcing.persistence import DatabaseError, InterfaceError, StoredEvent
from eventsourcing.postgres import PostgresApplicationRecorder, PostgresDatastore
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq.abc import PGconn
from psycopg.rows import dict_row, tuple_row
from psycopg.sql import SQL
from sqlalchemy import Connection, ExceptionContext, create_engine, event

from missionlog.store.errors import Unavailable
from missionlog.store.log.postgres_append import APPEND, APPEND_LOCK, CREATE_APPEND, Appender, arguments_of
from missionlog.store.log.postgres_sessions import CONNECTION_DEFAULTS, connect, is_dead, must_keep_sessions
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

SCHEMA_LOCK = 0x6D6C6F67_02
POLL_S = 1.0
LISTEN = f"LISTEN {EVENTS}"  # every version has said it so

LEAP = f"""
SELECT setval(counter, greatest(%s, nextval(counter)), false)
FROM pg_get_serial_sequence('{EVENTS}', 'notification_id') AS counter, pg_advisory_xact_lock({APPEND_LOCK})
"""
# A restored dump is in a new table, and recovery from an archive or a promotion begins a new timeline.
IDENTITY = f"""
SELECT concat_ws(
    '/', system_identifier, left(pg_walfile_name(pg_current_wal_lsn()), 8), pg_database.oid, '{EVENTS}'::regclass::oid
) FROM pg_control_system(), pg_database WHERE datname = current_database()
"""


def _drop_if_read_only(context: ExceptionContext) -> None:
    """After a failover, a new connection may reach the server that takes writes."""
    if isinstance(context.original_exception, psycopg.errors.ReadOnlySqlTransaction):
        context.is_disconnect = True


class _Datastore(PostgresDatastore):
    """One connection for each of our few threads.

    The library's pool takes no URL, and while the server is down it makes each caller wait out a timeout.
    """

    def __init__(self, conninfo: str, schema: str) -> None:
        super().__init__("", "", "", "", "", schema=schema, originator_id_type="text")
        self._conninfo = conninfo
        self._connections: dict[int, psycopg.Connection[Any]] = {}

    @contextmanager
    def get_connection(self) -> Iterator[psycopg.Connection[Any]]:
        thread = threading.get_ident()
        connection = self._connections.get(thread)
        if connection is None or is_dead(connection):
            connection = self._connections[thread] = connect(self._conninfo, row_factory=dict_row)
        try:
            yield connection
        except psycopg.Error as error:  # the library tries its reads again after an InterfaceError
            raise (InterfaceError if connection.broken else DatabaseError)(str(error)) from error

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()


class PostgresRecorder(PostgresApplicationRecorder, Recorder):
    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(url)
        except psycopg.ProgrammingError:  # its text would repeat the password
            raise Unavailable("the database URL cannot be read; write postgresql://USER:PASSWORD@HOST/NAME") from None
        self.conninfo = make_conninfo("", **{**CONNECTION_DEFAULTS, **given, "client_encoding": "UTF8"})
        self._name, self._appender = secrets.token_hex(4), Appender(self.conninfo)
        must_keep_sessions(self.conninfo)
        with connect(self.conninfo) as connection:
            schema = connection.execute("SELECT current_schema()").fetchall()[0][0]
            encoding = connection.info.parameter_status("server_encoding")
        if encoding not in ("UTF8", "SQL_ASCII"):  # the second stores bytes as they come
            raise Unavailable(f"the database is in {encoding}; make one with `createdb --encoding UTF8 -T template0`")
        datastore = _Datastore(self.conninfo, schema or "")
        super().__init__(datastore, events_table_name=EVENTS)
        del self.sql_create_statements[self.create_insert_function_statement_index]  # it would take no lock
        self.sql_create_statements += [
            SQL(f'ALTER TABLE {EVENTS} ALTER originator_id TYPE text COLLATE "C"').format(),
            SQL(CREATE_APPEND).format(),
        ]
        self.engine = create_engine("postgresql+psycopg://", creator=self._connect_for_tables, pool_pre_ping=True)
        event.listen(self.engine, "handle_error", _drop_if_read_only)

    def _connect_for_tables(self) -> psycopg.Connection[Any]:
        connection = connect(self.conninfo)
        connection.autocommit = False
        return connection

    def append(
        self, read: Mapping[str, int], rows: Sequence[EventRow], blobs: Blobs, first_position: int = 0
    ) -> AppendOutcome:
        with self.engine.begin() as connection:
            if first_position:
                connection.exec_driver_sql(LEAP, (first_position,))
            return self.append_in(connection, read, rows, blobs)

    async def append_from_loop(
        self, thread: Executor, read: Mapping[str, int], rows: Sequence[EventRow], blobs: Blobs
    ) -> AppendOutcome:
        return await self._appender.append(thread, arguments_of(self._name, read, rows, blobs))

    def append_in(
        self, connection: Connection, read: Mapping[str, int], rows: Sequence[EventRow], blobs: Blobs | None = None
    ) -> AppendOutcome:
        stale, head = connection.exec_driver_sql(APPEND, arguments_of(self._name, read, rows, blobs or {})).one()
        return AppendOutcome(stale or (), head or 0)

    def identity(self) -> str:
        return str(self._select(IDENTITY)[0][0])

    def select_after(self, versions: Mapping[str, int], limit: int = NO_LIMIT) -> list[StoredEvent]:
        rows = self._select(
            "SELECT later.* FROM unnest(%b::text[], %b::bigint[]) AS seen(id, version), LATERAL ("
            f"SELECT originator_id, originator_version, topic, state FROM {EVENTS} "
            "WHERE originator_id = id AND originator_version > version ORDER BY originator_version LIMIT %b) AS later",
            list(versions),
            list(versions.values()),
            limit,
        )
        return [StoredEvent(*row) for row in rows]

    def select_changes(self, after: int, limit: int) -> LogChanges:
        rows = self._select(CHANGES_AFTER.format(position="notification_id", value="%s"), after, limit)
        return changes_from(rows, after, limit)

    def select_changes_between(self, start: str, end: str, after: int, limit: int) -> LogChanges:
        rows = self._select(CHANGES_BETWEEN.format(position="notification_id", value="%s"), start, end, after, limit)
        return changes_from(rows, after, limit)

    def select_streams(self, start: str, end: str) -> list[str]:
        return [
            row[0] for row in self._select(STREAMS_BETWEEN.format(position="notification_id", value="%s"), start, end)
        ]

    def _select(self, query: str, *parameters: object) -> list[Any]:
        with self.datastore.get_connection() as connection:
            return connection.cursor(row_factory=tuple_row, binary=True).execute(query, parameters).fetchall()

    @contextmanager
    def changing_schema(self) -> Iterator[None]:
        with connect(self.conninfo) as connection:
            connection.execute("SELECT pg_advisory_lock(%s)", [SCHEMA_LOCK])
            yield

    def has_running_server(self) -> bool:
        listeners = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND query = %s"
        return bool(self._select(listeners, LISTEN))

    async def listen(self, on_commit: Callable[[], None]) -> None:
        while True:
            with suppress(psycopg.OperationalError):
                async with await psycopg.AsyncConnection.connect(self.conninfo, autocommit=True) as connection:
                    await connection.execute(LISTEN)
                    await self._hear(connection.pgconn, on_commit)
            await asyncio.sleep(POLL_S)

    async def _hear(self, connection: PGconn, on_commit: Callable[[], None]) -> None:
        """Until the connection is lost. Each commit of our own is heard too, so hearing one wakes no task."""
        loop, socket = asyncio.get_running_loop(), connection.socket
        lost: asyncio.Future[None] = loop.create_future()

        def read() -> None:
            try:
                connection.consume_input()
            except psycopg.OperationalError:
                loop.remove_reader(socket)
                lost.set_result(None)
                return
            writers = {notice.extra.decode(errors="replace") for notice in iter(connection.notifies, None)}
            if writers - {self._name}:
                on_commit()

        loop.add_reader(socket, read)
        try:
            while not lost.done():
                on_commit()  # for what came before the LISTEN, or was lost by a connection pooler
                await asyncio.wait([lost], timeout=POLL_S)
        finally:
            if not lost.done():  # or the number may be another socket's by now
                loop.remove_reader(socket)

    def close(self) -> None:
        self._appender.close()
        self.engine.dispose()
        self.datastore.close()
