"""The gateway as a guest sees it: the Messages API over HTTP, behind a placeholder key that lasts for one run."""

import asyncio
import hmac
import json
import secrets
from http import HTTPStatus
from typing import Any

import h11
import orjson

from missionlog.agents.guests.model_calls import ModelCalls, WholeReply
from missionlog.agents.guests.screening import NotPassedOn
from missionlog.agents.network.proxy import CHUNK_BYTES, Streams
from missionlog.agents.providers.provider import CHARS_A_TOKEN, Block

MAX_BODY_BYTES = 32 * 2**20  # as the provider's own limit
MOST_REQUESTS = 16  # whose bodies are held in memory at a time
PING_EVERY_S = 15
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 404: "not_found_error", 413: "request_too_large"}


class GatewayEndpoint:
    def __init__(self, calls: ModelCalls) -> None:
        self._calls, self._room = calls, asyncio.Semaphore(MOST_REQUESTS)
        self.key = f"placeholder-{secrets.token_hex(16)}"

    async def __call__(self, request: h11.Request, http: h11.Connection, streams: Streams) -> None:
        exchange = _Exchange(http, streams)
        headers = {name.decode(): value.decode("ascii", "ignore") for name, value in request.headers}
        try:
            given = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
            if not hmac.compare_digest(given, self.key):
                await exchange.body(keep=False)
                raise NotPassedOn(401, "missionlog's gateway takes only the key in the guest's ANTHROPIC_API_KEY")
            async with self._room:
                await self._route(request, headers, exchange)
        except NotPassedOn as refused:
            exchange.refuse(refused)
        await streams[1].drain()

    async def _route(self, request: h11.Request, headers: dict[str, str], exchange: "_Exchange") -> None:
        body = await exchange.body()
        match request.method, request.target.partition(b"?")[0]:
            case b"POST", b"/v1/messages":
                await self._message(_parsed(body), headers.get("anthropic-beta", ""), exchange)
            case b"POST", b"/v1/messages/count_tokens":
                exchange.answer({"input_tokens": len(body) // CHARS_A_TOKEN})
            case b"GET", b"/v1/models":
                listed = [{"type": "model", "id": model, "display_name": model} for model in self._calls.models]
                exchange.answer({"data": listed, "has_more": False})
            case _:
                raise NotPassedOn(404, "missionlog's gateway serves only /v1/messages")

    async def _message(self, body: Any, betas: str, exchange: "_Exchange") -> None:
        is_streamed = isinstance(body, dict) and bool(body.get("stream"))
        call = self._calls.start(body, [beta.strip() for beta in betas.split(",") if beta.strip()], exchange.is_open)
        while not (await asyncio.wait([call], timeout=PING_EVERY_S))[0]:
            if is_streamed:
                exchange.stream([{"type": "ping"}])
        answer = None if call.cancelled() else call.result()
        if isinstance(answer, NotPassedOn):
            raise answer
        if answer is None:  # any error would be tried again, so the call is held until the guest is stopped
            await exchange.until_closed()
        elif is_streamed:
            exchange.stream(answer.events)
        else:
            exchange.answer(_as_message(answer))


def _parsed(body: bytes) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise NotPassedOn(400, f"the body is not JSON: {error}") from None


def _encoded(value: Block) -> bytes:
    """orjson takes no half emoji, which a model can write."""
    return json.dumps(value).encode()


def _as_message(whole: WholeReply) -> Block:
    message: Block = {}
    for event in whole.events:
        if event["type"] == "message_start":
            message = event["message"]
        elif event["type"] == "message_delta":
            counts = {name: count for name, count in (event.get("usage") or {}).items() if count is not None}
            message = message | event["delta"] | {"usage": (message.get("usage") or {}) | counts}
    return message | {"content": whole.reply.content}


class _Exchange:
    """One request and its answer, which ends when the connection closes."""

    def __init__(self, http: h11.Connection, streams: Streams) -> None:
        self._http, (self._reader, self._writer) = http, streams
        self._is_streaming = False

    def is_open(self) -> bool:
        return not (self._reader.at_eof() or self._writer.is_closing())

    async def until_closed(self) -> None:
        while await self._reader.read(CHUNK_BYTES):
            pass

    async def body(self, *, keep: bool = True) -> bytes:
        if self._http.they_are_waiting_for_100_continue:
            self._write(b"HTTP/1.1 100 Continue\r\n\r\n")
        pieces, size = [], 0
        while not isinstance(event := self._http.next_event(), h11.EndOfMessage):
            if not isinstance(event, h11.Data):
                self._http.receive_data(await self._reader.read(CHUNK_BYTES))
            elif (size := size + len(event.data)) > MAX_BODY_BYTES:
                raise NotPassedOn(413, f"a request is limited to {MAX_BODY_BYTES >> 20} MiB")
            elif keep:
                pieces.append(event.data)
        return b"".join(pieces)

    def answer(self, value: Block, status: int = 200) -> None:
        body = _encoded(value)
        self._write(_head(status, "application/json", f"content-length: {len(body)}") + body)

    def stream(self, events: list[Block]) -> None:
        head = b"" if self._is_streaming else _head(200, "text/event-stream", "cache-control: no-cache")
        self._is_streaming = True
        lines = (b"event: %b\ndata: %b\n\n" % (str(event["type"]).encode(), _encoded(event)) for event in events)
        self._write(head + b"".join(lines))

    def refuse(self, refused: NotPassedOn) -> None:
        kind = _ERROR_TYPES.get(refused.status, "invalid_request_error")
        error = {"type": "error", "error": {"type": kind, "message": str(refused)}}
        if self._is_streaming:
            self.stream([error])
        else:
            self.answer(error, refused.status)

    def _write(self, data: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(data)


def _head(status: int, content_type: str, header: str) -> bytes:
    lines = (f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", f"content-type: {content_type}", header)
    return "\r\n".join([*lines, "connection: close", "", ""]).encode()
