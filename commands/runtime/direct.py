"""A commit of events together with changes to tables. It goes past the writer, which commits only events and blobs.

The append checks the same versions, so to a writer it is as another process's commit.
"""

from collections.abc import Callable
from typing import TypeVar

import sqlalchemy as sql

from missionlog.commands.runtime.batch import Batch, NotLoaded, Tx
from missionlog.commands.runtime.requests import Request
from missionlog.commands.runtime.writer import Writer
from missionlog.store.log.codec import TokenUsed
from missionlog.store.log.streams import STORE_STREAM, Stream

T = TypeVar("T")


class Overtaken(Exception):
    """A stream has changed since it was read. Nothing was written, so read it again and start over."""


class DirectCommit:
    """For one transaction, on its thread."""

    def __init__(
        self, writer: Writer, request: Request, streams: dict[str, Stream], connection: sql.Connection
    ) -> None:
        self.connection, self._recorder, self._request = connection, writer.database.recorder, request
        self.batch = Batch(streams.get, writer.clock(), streams[STORE_STREAM].generation, writer.default_limits)
        self._read = {name: stream.version for name, stream in streams.items()}
        self.head = 0

    def decide(self, command: Callable[[Tx], T]) -> T:
        actor = self._request.actor
        token = TokenUsed(actor.token_id, actor.token_name) if actor.token_name else None
        return self.batch.decide(command, actor.name, self._request.correlation, token)

    def append(self) -> None:
        """After a change to a table, with which SQLite begins a transaction. Other commits wait from here on."""
        if self.batch.rows:
            stale, self.head = self._recorder.append_in(self.connection, self._read, self.batch.rows)
            if stale:
                raise Overtaken(*stale)


async def commit(writer: Writer, request: Request, read: dict[str, Stream], work: Callable[[DirectCommit], T]) -> T:
    """`read` has the streams that the work rests on. It is run again, from the start, if it asks for one more."""
    streams = read | {STORE_STREAM: await writer.repository.get(STORE_STREAM)}

    def in_transaction(connection: sql.Connection) -> tuple[T, int]:
        direct = DirectCommit(writer, request, streams, connection)
        return work(direct), direct.head

    while True:
        try:
            answer, head = await writer.database.transaction(in_transaction)
        except NotLoaded as missing:
            streams[missing.stream] = await writer.repository.get(missing.stream)
        except Overtaken as overtaken:
            for stream in overtaken.args:  # after a restore, the cache may be ahead of the log
                writer.repository.cache.forget(stream)
            raise
        else:
            writer.follower.advance(head)
            return answer
