"""All that differs between the two clients: how a request is sent, how an answer is read, and how to wait."""

import time
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Protocol

import httpx2


class Wire(Protocol):
    @property
    def http(self) -> httpx2.Client | httpx2.AsyncClient: ...

    async def send(self, request: httpx2.Request) -> httpx2.Response: ...

    def stream(self, request: httpx2.Request) -> AbstractAsyncContextManager[httpx2.Response]:
        """The body of a refusal is read already. That of a success is left to `pieces` or `messages`."""

    def pieces(self, response: httpx2.Response) -> AsyncIterator[bytes]: ...

    def messages(self, response: httpx2.Response) -> AsyncIterator[httpx2.ServerSentEvent]: ...

    def content(self, pieces: Iterable[bytes]) -> Iterable[bytes] | AsyncIterable[bytes]: ...

    async def sleep(self, seconds: float) -> None: ...


class BlockingWire:
    def __init__(self, **options: Any) -> None:
        self.http = httpx2.Client(**options)

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        return self.http.send(request)

    @asynccontextmanager
    async def stream(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Response]:
        response = self.http.send(request, stream=True)
        try:
            if not response.is_success:
                response.read()
            yield response
        finally:
            response.close()

    async def pieces(self, response: httpx2.Response) -> AsyncIterator[bytes]:
        for piece in response.iter_bytes():
            yield piece

    async def messages(self, response: httpx2.Response) -> AsyncIterator[httpx2.ServerSentEvent]:
        for message in httpx2.EventSource(response):
            yield message

    def content(self, pieces: Iterable[bytes]) -> Iterable[bytes]:
        return pieces

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class AsyncWire:
    def __init__(self, **options: Any) -> None:
        self.http = httpx2.AsyncClient(**options)

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        return await self.http.send(request)

    @asynccontextmanager
    async def stream(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Response]:
        response = await self.http.send(request, stream=True)
        try:
            if not response.is_success:
                await response.aread()
            yield response
        finally:
            await response.aclose()

    def pieces(self, response: httpx2.Response) -> AsyncIterator[bytes]:
        return response.aiter_bytes()

    def messages(self, response: httpx2.Response) -> AsyncIterator[httpx2.ServerSentEvent]:
        return aiter(httpx2.EventSource(response))

    def content(self, pieces: Iterable[bytes]) -> AsyncIterable[bytes]:
        return _ReadOnThread(pieces)

    async def sleep(self, seconds: float) -> None:
        import asyncio  # here, as a program that uses only `Client` should not pay for it

        await asyncio.sleep(seconds)


class _ReadOnThread:
    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._pieces = pieces

    async def __aiter__(self) -> AsyncIterator[bytes]:
        import asyncio

        pieces = iter(self._pieces)
        while piece := await asyncio.to_thread(next, pieces, b""):
            yield piece
