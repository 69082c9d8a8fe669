"""Snapshots: the saved state of a long stream, so that loading it replays only the events since.

They can be deleted at any time. One holds only what its events add up to, so nothing that a purge removes.
An erasure deletes those of each stream that it changes.
The `eventsourcing` recorders are not used for them, since those can neither replace nor delete a row.
"""

import logging
import time

import sqlalchemy as sql

from missionlog.store.log import codec
from missionlog.store.log.database import Database, as_unavailable
from missionlog.store.log.snapshot_codec import SnapshotCodec
from missionlog.store.log.streams import Stream
from missionlog.store.tables.schema import Id

EVENTS_A_SNAPSHOT = 5_000
BYTES_AN_EVENT = 40  # a large state is saved less often, so that saving stays a small share of the work
MAKERS_A_STREAM = 4  # containers come and go, and each may have a new secret

log = logging.getLogger(__name__)

metadata = sql.MetaData()
table = sql.Table(
    "missionlog_snapshots",
    metadata,
    sql.Column("stream", Id, primary_key=True),
    sql.Column("maker", Id, primary_key=True),  # it stands for a secret: a server trusts only what it has sealed
    sql.Column("version", sql.BigInteger, nullable=False),
    sql.Column("saved_at", sql.Double, nullable=False),
    sql.Column("content", sql.LargeBinary, nullable=False),
)


class Snapshots:
    def __init__(self, database: Database, secret: str, every: int = EVENTS_A_SNAPSHOT) -> None:
        database.create_tables(metadata)
        self._database, self.every = database, every
        self._codec = SnapshotCodec(secret)
        self._maker = codec.hash_of(f"maker of snapshots {secret}".encode())[:16]
        self._due: dict[str, int] = {}  # for long streams only: the version at which each is next saved

    def later_than(self, known: Stream) -> Stream | None:
        """A later state of the stream, if there is a snapshot that can be trusted. This blocks."""
        self._due.pop(known.id, None)
        chosen = (table.c.stream == known.id) & (table.c.maker == self._maker) & (table.c.version > known.version)
        try:
            with as_unavailable(), self._database.engine.connect() as connection:
                content = connection.scalar(sql.select(table.c.content).where(chosen))
            stream = self._codec.decode(content) if content else None
        except Exception as error:  # whatever it is, the events still give the state
            log.warning("the snapshot of %s could not be read, so its events are replayed: %s", known.id, error)
            return None
        if not content or not stream or stream.id != known.id or not self._is_in_log(stream):
            return None
        self._put_off(stream, len(content))
        return stream

    def save_if_due(self, stream: Stream) -> None:
        """`stream` has been committed. This returns at once."""
        if stream.version >= self._due.get(stream.id, self.every):
            self._put_off(stream, 0)
            self._database.in_background(self._save, stream)

    def _put_off(self, stream: Stream, size: int) -> None:
        self._due[stream.id] = stream.version + max(self.every, size // BYTES_AN_EVENT)

    def _is_in_log(self, stream: Stream) -> bool:
        """After a restore or an erasure, the log may have another event at that version, or none."""
        last = self._database.recorder.select_events(stream.id, gt=stream.version - 1, limit=1)
        return bool(last) and codec.hash_of(last[0].state) == stream.head

    def _save(self, stream: Stream) -> None:
        of_stream = table.c.stream == stream.id
        newest = sql.select(table.c.maker).where(of_stream).order_by(table.c.saved_at.desc()).limit(MAKERS_A_STREAM)
        try:
            content = self._codec.encode(stream)
            self._put_off(stream, len(content))
            row = {"stream": stream.id, "maker": self._maker, "version": stream.version, "content": content}
            with as_unavailable(), self._database.engine.begin() as connection:
                connection.execute(self._database.upsert(table), {**row, "saved_at": time.time()})
                connection.execute(sql.delete(table).where(of_stream & table.c.maker.not_in(newest)))
            if not self._is_in_log(stream):  # an erasure has overtaken it
                with as_unavailable(), self._database.engine.begin() as connection:
                    connection.execute(sql.delete(table).where(of_stream & (table.c.maker == self._maker)))
        except Exception as error:  # nobody waits for this, and the next one is tried when it is due
            log.warning("no snapshot of %s was saved: %s", stream.id, error)
