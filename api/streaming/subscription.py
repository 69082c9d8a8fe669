"""One subscriber's stream of server-sent events."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse
from starlette.types import Send

from missionlog.api.calls import Caller
from missionlog.api.streaming.broadcast import Broadcast
from missionlog.api.streaming.segments import CHUNK_BYTES, Coding, Selection
from missionlog.domain.shared.errors import Unauthenticated
from missionlog.store.errors import Unavailable
from missionlog.store.log.streams import workspace_stream

KEEP_ALIVE_S = 9


def _compressed(frames: bytes) -> bytes:
    """A zstd frame that stands alone, so that all subscribers can be sent the same one."""
    import zstandard  # here, as most processes never need it

    return zstandard.compress(frames, level=1)


class Subscription(EventSourceResponse):
    """`conversation` is the stream whose new missions join the selection.

    Only a client that accepts nothing but zstd gets it: many that list it by default stop at the first of its frames.
    """

    def __init__(
        self,
        caller: Caller,
        broadcast: Broadcast,
        selection: Selection,
        conversation: str | None,
        after: int,
        head: int,
        accept_encoding: str,
    ) -> None:
        self._call, self._broadcast, self._selection, self._conversation = caller, broadcast, selection, conversation
        self._position, self._head = after, head
        self._revocations_seen = -1
        self._coding: Coding = bytes
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no", "Vary": "Accept-Encoding"}
        if accept_encoding.lower() == "zstd":
            self._coding, headers["Content-Encoding"] = _compressed, "zstd"
        self._frames = self._run()
        super().__init__(self._frames, headers=headers)

    async def stream_response(self, send: Send) -> None:
        async with aclosing(self._frames):  # else one that left in mid-write would count until it is collected
            await super().stream_response(send)

    async def _run(self) -> AsyncGenerator[bytes]:
        broadcast, closing = self._broadcast, self._call.services.closing
        # The stream just ends on these, and the client's reconnection is told why.
        with broadcast.joined(self._head), suppress(Unauthenticated, Unavailable):
            yield self._coding(self._bookmark())
            written_at = time.monotonic()
            while broadcast.position < self._head and not closing.is_set():  # until then it may hold what was erased
                await broadcast.news()
            while not closing.is_set():
                frames = await self._gather()
                await self._check_token()
                if frames or time.monotonic() - written_at > KEEP_ALIVE_S:
                    await broadcast.turn(len(frames))
                    yield frames or self._coding(KEEPALIVE_COMMENT + self._bookmark())
                    written_at = time.monotonic()
                if self._position >= broadcast.position and not closing.is_set():
                    await broadcast.news()

    def _bookmark(self) -> bytes:
        """An id with no data moves a client's Last-Event-ID, and is not a message."""
        return b"id: %d\n\n" % self._position

    async def _gather(self) -> bytes:
        pieces, size, deadline = [], 0, time.monotonic() + 0.05  # what has been found does not wait for a long search
        while self._position < self._broadcast.position and size < CHUNK_BYTES and time.monotonic() < deadline:
            span = await self._broadcast.span_after(self._position)
            if self._conversation and (started := span.missions_started_in(self._conversation)):
                self._selection = self._selection._replace(streams=self._selection.streams.union(started))
            frames, self._position = span.chunk(self._selection, self._position, self._coding)
            pieces.append(frames)
            size += len(frames)
        return b"".join(pieces)

    async def _check_token(self) -> None:
        """A revocation is an event, so it is noticed before anything that follows it is sent."""
        caller = self._call
        if (revocations := self._broadcast.revocations[caller.workspace]) != self._revocations_seen:
            self._revocations_seen = revocations
            await caller.services.repository.get(workspace_stream(caller.workspace))  # another process may have revoked
            await caller.services.workspaces.authenticate(caller.token)
