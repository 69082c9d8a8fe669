"""A prepared statement that runs on the event loop. Handing it to a thread and back would take as long as it does."""

import asyncio
import struct
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import psycopg
from psycopg import pq
from psycopg.errors import error_from_result
from psycopg.postgres import types

_NAME = b"missionlog_call"
_NULL = (-1).to_bytes(4, signed=True)


class PreparedCall:
    def __init__(self, connection: psycopg.Connection[Any], statement: str) -> None:
        """This blocks. The connection is for this statement alone, and must be closed if a call fails."""
        self.connection, self._libpq = connection, connection.pgconn
        _raise_if_failed(self._libpq.prepare(_NAME, statement.encode()))

    async def run(self, arguments: Sequence[bytes]) -> list[bytes | None]:
        """The arguments are in PostgreSQL's binary form. It gives the first row, as text."""
        libpq, loop = self._libpq, asyncio.get_running_loop()
        libpq.send_query_prepared(_NAME, arguments, [pq.Format.BINARY] * len(arguments))
        while libpq.flush():
            await self._until_ready(loop.add_writer, loop.remove_writer)
        results = []
        while result := await self._next_result():  # to the very end, as only that shows the commit or a lost server
            results.append(result)
        for result in results:
            _raise_if_failed(result)
        return [results[0].get_value(0, column) for column in range(results[0].nfields)]

    async def _next_result(self) -> pq.abc.PGresult | None:
        loop = asyncio.get_running_loop()
        while self._libpq.is_busy():
            await self._until_ready(loop.add_reader, loop.remove_reader)
            self._libpq.consume_input()
        return self._libpq.get_result()

    async def _until_ready(self, watch: Callable[..., object], unwatch: Callable[[int], object]) -> None:
        ready, socket = asyncio.Event(), self._libpq.socket
        watch(socket, ready.set)
        try:
            await ready.wait()
        finally:
            unwatch(socket)


def _raise_if_failed(result: pq.abc.PGresult) -> None:
    if result.status == pq.ExecStatus.FATAL_ERROR:
        raise error_from_result(result)


def texts(items: Iterable[str]) -> bytes:
    return _array("text", [each.encode() for each in items])


def bigints(items: Iterable[int]) -> bytes:
    return _array("int8", [each.to_bytes(8, signed=True) for each in items])


def byte_strings(items: Collection[bytes | None]) -> bytes:
    return _array("bytea", items)


def _array(kind: str, items: Collection[bytes | None]) -> bytes:
    """It has one dimension, may hold nulls, and is numbered from 1."""
    parts = [struct.pack("!iiIii", 1, 1, types[kind].oid, len(items), 1)]
    for each in items:
        parts += (_NULL,) if each is None else (len(each).to_bytes(4), each)
    return b"".join(parts)
