"""A workspace's limits on requests a second and on stored bytes. Without such a limit, neither costs a query."""

import asyncio
import math
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from missionlog.commands.runtime.writer import Writer
from missionlog.domain.shared.access import Actor
from missionlog.domain.shared.errors import OverLimit
from missionlog.domain.workspace.settings import WorkspaceLimits
from missionlog.domain.workspace.workspace import limits_of
from missionlog.store.log.streams import workspace_stream
from missionlog.store.tables import usage

BATCHES_A_SECOND = 10  # a process takes this part of the limit at a time
LEAST_MEASURE_AGE_S = 1
MEASURES_APART = 20  # times as long as one takes, so that a large workspace is not measured all the time
STORAGE_RETRY_S = 60


@dataclass
class _Requests:
    second: int = 0
    left: int = 0  # of those that this process has taken
    are_used_up: bool = False  # by all processes
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


@dataclass
class _Stored:
    size: int = 0
    admitted: int = 0  # since it was measured
    began_at: float = -math.inf
    good_until: float = -math.inf
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Quotas:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._requests: defaultdict[str, _Requests] = defaultdict(_Requests)
        self._stored: defaultdict[str, _Stored] = defaultdict(_Stored)
        self.refusals: Counter[tuple[str, str]] = Counter()  # by workspace and reason

    async def _limits(self, workspace: str) -> WorkspaceLimits:
        """Authentication, or a job's claim, has just read the workspace."""
        repository, stream_id = self._writer.repository, workspace_stream(workspace)
        stream = repository.cached(stream_id) or await repository.get(stream_id)
        return limits_of(stream.state, workspace, self._writer.default_limits)

    async def admit(self, actor: Actor, adds_bytes: int | None) -> None:
        """For every request. `adds_bytes` is None for one that a full workspace may still make."""
        limits = await self._limits(actor.workspace)
        # The host admin must always be able to lift a limit.
        if limits.requests_per_second and not actor.is_host_admin:
            await self._take_request(actor.workspace, limits.requests_per_second)
        if limits.stored_bytes and adds_bytes is not None:
            await self.must_have_room(actor.workspace, adds_bytes)

    async def _take_request(self, workspace: str, limit: int) -> None:
        own = self._requests[workspace]
        async with own.lock:
            second = int(self._writer.clock().timestamp())
            if own.second != second:
                own.second, own.left, own.are_used_up = second, 0, False
            if not own.left and not own.are_used_up:
                wanted = max(1, limit // BATCHES_A_SECOND)
                own.left = await usage.take_requests(self._writer.database, workspace, second, wanted, limit)
                own.are_used_up = own.left < wanted
            if not own.left:
                raise OverLimit(f"the workspace is limited to {limit:,} requests a second", "requests_per_second")
            own.left -= 1

    async def must_have_room(self, workspace: str, more: int = 0, *, exactly: bool = False) -> None:
        """Unless `exactly`, a recent measure may let it pass. It is never refused on one."""
        if (limit := (await self._limits(workspace)).stored_bytes) is None:
            return
        own, asked_at = self._stored[workspace], time.monotonic()
        if exactly or asked_at > own.good_until or own.size + own.admitted + more > limit:
            await self._measure(workspace, asked_at)
            if own.size + more > limit:
                raise _no_room(limit, own.size)
        own.admitted += more

    async def _measure(self, workspace: str, asked_at: float) -> None:
        own = self._stored[workspace]
        async with own.lock:
            if own.began_at < asked_at:  # or one that began while this waited will do
                began_at = time.monotonic()
                own.size, own.admitted = await usage.stored_bytes(self._writer.database, workspace), 0
                now = time.monotonic()
                own.began_at = began_at
                own.good_until = now + max(LEAST_MEASURE_AGE_S, MEASURES_APART * (now - began_at))

    async def while_they_fit(self, workspace: str, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """For a body that may not have told its length."""
        limit = (await self._limits(workspace)).stored_bytes
        if limit:
            await self._measure(workspace, time.monotonic())
        own, received = self._stored[workspace], 0
        before = own.size
        async for chunk in chunks:
            received += len(chunk)
            if limit and before + received > limit:
                raise _no_room(limit, before)
            yield chunk


def _no_room(limit: int, size: int) -> OverLimit:
    reason = f"the workspace is limited to {limit:,} stored bytes, and has {size:,}; delete uploads or erase missions"
    return OverLimit(reason, "stored_bytes", STORAGE_RETRY_S)
