"""A prepared statement that runs on the event loop. Handing it to a thread and back would take as long as it does."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from struct import Struct
from typing import Any

import psycopg
from psycopg import pq
from psycopg.errors import error_from_result
from psycopg.postgres import types

_NAME = b"missionlog_call"
_HEAD, _LENGTH, _BIGINT = Struct("!iiIii"), Struct("!i"), Struct("!q")
_NULL = _LENGTH.pack(-1)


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
    return _array("text", list(map(str.encode, items)))


def bigints(items: Iterable[int]) -> bytes:
    return _array("int8", list(map(_BIGINT.pack, items)))


def byte_strings(items: Sequence[bytes | None]) -> bytes:
    return _array("bytea", items)


def _array(kind: str, items: Sequence[bytes | None]) -> bytes:
    """It has one dimension, may hold nulls, and is numbered from 1. Each item follows its length."""
    parts = [_NULL if each is None else _LENGTH.pack(len(each)) + each for each in items]
    return b"".join([_HEAD.pack(1, 1, types[kind].oid, len(items), 1), *parts])
