"""Appending to the log in PostgreSQL, in one round trip."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import orjson
import psycopg

from missionlog.store.errors import Unavailable, Uncertain
from missionlog.store.log.postgres_calls import PreparedCall, bigints, byte_strings, texts
from missionlog.store.log.postgres_sessions import connect, is_dead
from missionlog.store.log.recorder import AppendOutcome, Blobs, EventRow
from missionlog.store.tables.schema import EVENTS
from missionlog.store.tables.schema import blobs as blob_table

APPEND_LOCK = 0x6D6C6F67_01

# A function, because each statement in one takes a new snapshot: the versions are read after the lock is held.
# The advisory lock makes position order commit order, as the library's table lock does, without blocking autovacuum.
# Plans are cached for the connection's life, and one made on an empty table would scan it for ever.
CREATE_APPEND = f"""
CREATE OR REPLACE FUNCTION missionlog_append(
    writer text, read_ids text[], read_versions bigint[], ids text[], versions bigint[], topics text[], states bytea[],
    blob_owners text[], blob_hashes text[], blob_contents bytea[], OUT stale text[], OUT head bigint
) LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF cardinality(ids) > 0 THEN
        PERFORM pg_advisory_xact_lock({APPEND_LOCK});
    END IF;
    SELECT array_agg(id) INTO stale FROM unnest(read_ids, read_versions) AS seen(id, version)
    WHERE version <> coalesce(
        (SELECT originator_version FROM {EVENTS} WHERE originator_id = id ORDER BY originator_version DESC LIMIT 1), 0
    );
    IF stale IS NULL AND cardinality(ids) > 0 THEN
        IF cardinality(blob_owners) > 0 THEN
            INSERT INTO {blob_table.name} SELECT * FROM unnest(blob_owners, blob_hashes, blob_contents)
            AS blob(owner, sha256, content) WHERE content IS NOT NULL ON CONFLICT DO NOTHING;
            DELETE FROM {blob_table.name} AS kept USING unnest(blob_owners, blob_hashes, blob_contents)
            AS blob(owner, sha256, content)
            WHERE blob.content IS NULL AND kept.owner = blob.owner AND kept.sha256 = blob.sha256;
        END IF;
        INSERT INTO {EVENTS} (originator_id, originator_version, topic, state)
        SELECT * FROM unnest(ids, versions, topics, states);
        head := lastval();
        PERFORM pg_notify('{EVENTS}', writer);
    END IF;
END $$
"""
APPEND = (
    "SELECT * FROM missionlog_append(%s, %b::text[], %b::bigint[], %b::text[], %b::bigint[], %b::text[], "
    "%b::bytea[], %b::text[], %b::text[], %b::bytea[])"
)
_PREPARED_APPEND = "SELECT to_json(stale), head FROM missionlog_append($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)"
_ENCODERS: Sequence[Callable[[Any], bytes]] = (
    *(str.encode, texts, bigints),
    *(texts, bigints, texts, byte_strings),
    *(texts, texts, byte_strings),
)


def arguments_of(writer: str, read: Mapping[str, int], rows: Sequence[EventRow], blobs: Blobs) -> tuple[Any, ...]:
    """For `missionlog_append`."""
    columns = [list(column) for column in zip(*rows, strict=True)] or [[], [], [], []]
    stored_blobs = [[owner for owner, _ in blobs], [sha for _, sha in blobs], list(blobs.values())]
    return (writer, list(read), list(read.values()), *columns, *stored_blobs)


class Appender:
    """The writer's own connection."""

    def __init__(self, conninfo: str) -> None:
        self._conninfo, self._turn = conninfo, asyncio.Lock()
        self._call: PreparedCall | None = None

    async def append(self, thread: Executor, arguments: Sequence[Any]) -> AppendOutcome:
        """`thread` is for connecting."""
        encoded = [encode(each) for encode, each in zip(_ENCODERS, arguments, strict=True)]
        async with self._turn:
            call = self._call
            if call is None or is_dead(call.connection):
                call = await asyncio.get_running_loop().run_in_executor(thread, self._connect)
            try:
                stale, head = await call.run(encoded)
            except psycopg.Error as error:
                failure = Uncertain if call.connection.broken else Unavailable
                call.connection.close()  # after a failover, a new one may reach the server that takes writes
                raise failure(f"PostgreSQL did not take the commit: {error}") from error
            except asyncio.CancelledError:
                call.connection.close()  # or the next append would read this one's answer
                raise
        return AppendOutcome(orjson.loads(stale) if stale else (), int(head or 0))

    def _connect(self) -> PreparedCall:
        self.close()
        connection = connect(self._conninfo)
        try:
            self._call = PreparedCall(connection, _PREPARED_APPEND)
        except psycopg.Error as error:
            connection.close()
            raise Unavailable(f"PostgreSQL did not take the commit: {error}") from error
        return self._call

    def close(self) -> None:
        if self._call:
            self._call.connection.close()
