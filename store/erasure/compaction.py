"""Clearing what a database keeps of deleted rows: unused space and the write-ahead log, or samples of columns."""

import logging
import math
import sqlite3
import time
from contextlib import closing
from functools import cache

import sqlalchemy as sql

from missionlog.store.errors import Unavailable
from missionlog.store.log.database import Database
from missionlog.store.tables.schema import cursors

MOST_BYTES_REWRITTEN = 256 * 2**20  # unasked, as an SQLite store takes no commit while its file is rewritten
CHECKPOINT_WAIT_MS, CHECKPOINT_PAUSE_S, CHECKPOINT_TRIES = 1000, 0.2, 10
_OWED = "compaction-owed"  # a cursor, which counts the erasures since the last one
_is_owed = cursors.c.name == _OWED

log = logging.getLogger(__name__)


def owe(database: Database, connection: sql.Connection) -> None:
    """In an erasure's transaction, so that a crash after the commit only puts the compaction off."""
    insert = database.insert(cursors).values(name=_OWED, position=1)
    connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_={"position": cursors.c.position + 1}))


async def compact_if_owed(database: Database) -> None:
    owed = await database.query(sql.select(cursors.c.position).where(_is_owed))
    if not owed:
        return
    try:
        await database.run(compact, database, MOST_BYTES_REWRITTEN)
    except Unavailable as error:  # the erasure stands, and may be what a full disk needs
        log.warning("the store could not be compacted after an erasure, and that is tried again later: %s", error)
    else:
        await database.execute(sql.delete(cursors).where(_is_owed, cursors.c.position == owed[0].position))


def compact(database: Database, most_bytes: float = math.inf) -> None:
    """An SQLite file that is larger only has its write-ahead log emptied. This blocks."""
    with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        if database.engine.dialect.name == "sqlite":
            _compact_sqlite(connection, most_bytes)
        else:
            tables = [name for name in sql.inspect(connection).get_table_names() if name.startswith("missionlog_")]
            connection.exec_driver_sql(f"ANALYZE (SKIP_LOCKED) {', '.join(tables)}")


def _compact_sqlite(connection: sql.Connection, most_bytes: float) -> None:
    """`secure_delete` zeroes a deleted row, but not a copy that was left when the row once moved between pages."""
    _empty_write_ahead_log(connection)
    size = connection.exec_driver_sql("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    if size.scalar_one() <= most_bytes:
        if not _vacuum_keeps_positions():
            raise Unavailable(f"the VACUUM of SQLite {sqlite3.sqlite_version} would renumber the log")
        connection.exec_driver_sql("VACUUM")
        _empty_write_ahead_log(connection)


def _empty_write_ahead_log(connection: sql.Connection) -> None:
    """Commits wait while this waits for readers, so it does not wait long."""
    patience_ms = connection.exec_driver_sql("PRAGMA busy_timeout").scalar_one()
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {CHECKPOINT_WAIT_MS}")
    try:
        for _ in range(CHECKPOINT_TRIES):  # it does not wait at all for another checkpoint
            is_busy, *_ = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()
            if not is_busy:
                return
            time.sleep(CHECKPOINT_PAUSE_S)
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {patience_ms}")
    raise Unavailable("a long read keeps SQLite's write-ahead log from being emptied")


@cache
def _vacuum_keeps_positions() -> bool:
    """They are rowids. SQLite keeps those of a table that has an index, but does not promise to."""
    with closing(sqlite3.connect(":memory:")) as trial:
        trial.executescript(
            "CREATE TABLE log (stream, version, PRIMARY KEY (stream, version)); "
            "INSERT INTO log (rowid, stream, version) VALUES (7, 'a', 1); VACUUM"
        )
        return trial.execute("SELECT rowid FROM log").fetchall() == [(7,)]
