"""HTTP to an address that a tenant has named."""

import ssl
from collections.abc import AsyncIterator

import httpx2

from missionlog.agents.network import addresses

NOT_PUBLIC = "the address is private, loopback or otherwise not public"
MAX_ANSWER_BYTES = 32 * 2**20


class NotPublic(httpx2.ConnectError):
    pass


class PinnedTransport(httpx2.AsyncBaseTransport):
    """A name is looked up once for a request, and the connection goes to the very address that was checked.

    It takes no proxy from the environment, and a redirect that a client follows comes through here again.
    """

    def __init__(self, tls: ssl.SSLContext, *, allows_private: bool = False) -> None:
        self._transport, self._allows_private = httpx2.AsyncHTTPTransport(verify=tls), allows_private

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        host = request.url.raw_host.decode()
        failure: Exception = NotPublic(NOT_PUBLIC)
        for address in await addresses.resolve(host):
            if not (self._allows_private or addresses.is_public(address)):
                continue
            pinned = httpx2.Request(
                request.method,
                request.url.copy_with(host=address),
                headers=request.headers,  # with the name as its Host
                stream=request.stream,
                extensions={**request.extensions, "sni_hostname": host},
            )
            try:
                return _within_limit(await self._transport.handle_async_request(pinned))
            except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
                failure = error
        raise failure

    async def aclose(self) -> None:
        await self._transport.aclose()


def _within_limit(response: httpx2.Response) -> httpx2.Response:
    """The answer must not fill this host's memory, so it is never unpacked either."""
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _LimitedStream(response.stream)
    response.headers.pop("Content-Encoding", None)
    return response


class _LimitedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > MAX_ANSWER_BYTES:
                raise httpx2.ReadError(f"an answer is limited to {MAX_ANSWER_BYTES // 2**20} MiB")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
