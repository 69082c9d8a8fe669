"""An HTTP proxy for the hosts that a mission allows. HTTPS passes through it as a tunnel, unread."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing, suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

import h11

from missionlog.agents.network import addresses
from missionlog.domain.mission.hosts import HostAndPort, is_listed, parse_host

CHUNK_BYTES = 2**16
CONNECT_S = 10  # for each address
_NOT_PASSED_ON = (b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization")
Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
# Answers a request that is for the engine itself, of which the head has been read.
OwnService = Callable[[h11.Request, h11.Connection, Streams], Awaitable[None]]


class NotAllowed(Exception):
    def __init__(self, host: HostAndPort, reason: str) -> None:
        self.host, self.reason = host.as_listed(), reason  # `host` is what would have to be listed


def _destination(request: h11.Request) -> tuple[HostAndPort, str]:
    """The host that a request is for, and its path. Raises ValueError."""
    target = request.target.decode("ascii")
    if request.method == b"CONNECT":
        host, path, usual_port = parse_host(target), "", 443
    elif (url := urlsplit(target)).scheme == "http":
        host, usual_port = parse_host(url.netloc.rpartition("@")[2]), 80
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    else:
        raise ValueError("this is a proxy, which takes a whole http:// address, or CONNECT for HTTPS")
    if host.name.startswith("*"):
        raise ValueError(f"{host} is not one host")
    return HostAndPort(host.name, host.port or usual_port), path


async def allowed_addresses(wanted: HostAndPort, hosts: Sequence[str]) -> list[str]:
    """A name that is not listed is never looked up, as a look-up can itself carry data out."""
    if not is_listed(wanted, hosts):
        raise NotAllowed(wanted, "it is not among the allowed hosts")
    found = [str(ip_address(address)) for address in await addresses.resolve(wanted.name)]
    usable = [
        address
        for address in found
        if addresses.is_public(address) or is_listed(HostAndPort(address, wanted.port), hosts)
    ]
    if not usable:
        raise NotAllowed(HostAndPort(found[0], wanted.port), f"it is the private address of {wanted.name}")
    return usable


async def connect(checked: Sequence[str], port: int | None) -> Streams:
    """To the very addresses that were checked: a second look-up could give others."""
    for address in checked[:-1]:
        with suppress(OSError):
            return await asyncio.wait_for(asyncio.open_connection(address, port), CONNECT_S)
    return await asyncio.wait_for(asyncio.open_connection(checked[-1], port), CONNECT_S)


async def answer(
    command: Streams, reach: Callable[[HostAndPort], Awaitable[Streams]], own: OwnService | None = None
) -> None:
    """After the first request's head, bytes are copied as they are. They can reach only that one host."""
    (from_command, to_command), http = command, h11.Connection(h11.SERVER)
    while (request := http.next_event()) is h11.NEED_DATA:
        http.receive_data(await from_command.read(CHUNK_BYTES))
    if not isinstance(request, h11.Request):
        return None
    if own and request.target.startswith(b"/"):
        return await own(request, http, command)
    try:
        host, path = _destination(request)
        from_host, to_host = await reach(host)
    except ValueError as error:
        return to_command.write(_refusal(400, str(error)))
    except NotAllowed as refused:
        return to_command.write(_refusal(403, f"the sandbox may not reach {refused.host}, as {refused.reason}"))
    except OSError as error:
        return to_command.write(_refusal(502, f"{host} cannot be reached: {error.strerror or 'it did not answer'}"))
    with closing(to_host):
        if request.method == b"CONNECT":
            to_command.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        else:
            to_host.write(_head_for_host(request, host, path))
        to_host.write(http.trailing_data[0])
        upload = asyncio.create_task(_upload(from_command, to_host))
        try:
            return await _copy(from_host, to_command)
        finally:
            upload.cancel()


def _refusal(status: int, why: str) -> bytes:
    """Of a refused tunnel, most programs show only the status line."""
    text = f"missionlog: {why}\n".encode("ascii", "replace")
    headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(text))), ("Connection", "close")]
    return (
        h11.Connection(h11.SERVER).send(h11.Response(status_code=status, headers=headers, reason=text.strip())) + text
    )


def _head_for_host(request: h11.Request, host: HostAndPort, path: str) -> bytes:
    """The host is asked to close, as the command's next request on this connection might be for another."""
    kept = [(name, value) for name, value in request.headers.raw_items() if name.lower() not in _NOT_PASSED_ON]
    authority = str(HostAndPort(host.name) if host.port == 80 else host).encode()
    headers = [(b"Host", authority), *kept, (b"Connection", b"close")]
    return h11.Connection(h11.CLIENT).send(h11.Request(method=request.method, target=path, headers=headers))


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    while chunk := await source.read(CHUNK_BYTES):
        if target.is_closing():
            return
        target.write(chunk)
        await target.drain()


async def _upload(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    """A command that has finished sending may still be waiting for its answer."""
    with suppress(OSError):
        await _copy(source, target)
    with suppress(OSError):
        if not target.is_closing():
            target.write_eof()
