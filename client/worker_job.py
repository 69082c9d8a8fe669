"""A claimed job, as the function of a `Worker` sees it."""

import asyncio
import secrets
import threading
import time
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn, TypeVar

from missionlog.client.client import AsyncClient
from missionlog.client.jobs import UsageLike
from missionlog.client.transport import ApiError, Unreachable
from missionlog.contracts.models import ClaimedJob

T = TypeVar("T")
RETRY_PAUSE_S = 1.0


class Interrupted(BaseException):
    """The job must stop. Like `KeyboardInterrupt`, it passes an `except Exception`."""


class FinalFailure(Exception):
    """Raise it to fail a task with no further attempt."""


def will_pass(error: Exception) -> bool:
    return isinstance(error, Unreachable) or (isinstance(error, ApiError) and error.may_pass)


async def persist(send: Callable[[], Awaitable[T]], for_s: float) -> T:
    """Waits out a restart of the server. Sending again must have no second effect."""
    deadline = time.monotonic() + for_s
    while True:
        try:
            return await send()
        except (ApiError, Unreachable) as error:
            if not will_pass(error) or time.monotonic() > deadline:
                raise
        await asyncio.sleep(RETRY_PAUSE_S)


class HeldJob:
    """The worker's side of a job: its lease, and whether it must stop."""

    def __init__(self, client: AsyncClient, claimed: ClaimedJob, lease_s: float) -> None:
        self.client, self.claimed, self.lease_s = client, claimed, lease_s
        self.checkpoint, self.directives = claimed.checkpoint, list(claimed.context.get("directives", ()))
        self.loop, self.stopping, self.stopping_for_threads = (
            asyncio.get_running_loop(),
            asyncio.Event(),
            threading.Event(),
        )
        self.reports: set[asyncio.Task[None]] = set()
        self.is_held = True

    def stop(self) -> None:
        self.stopping.set()
        self.stopping_for_threads.set()

    async def keep_alive(self, every_s: float) -> None:
        while self.is_held:
            await asyncio.sleep(every_s)
            await self._beat()

    async def report(self, **news: Any) -> None:
        """It goes on if the function is cancelled, as the usage in it has been spent."""
        report = asyncio.create_task(self._beat(**news))
        self.reports.add(report)
        report.add_done_callback(self.reports.discard)
        await asyncio.shield(report)
        if self.stopping.is_set():
            raise Interrupted
        if news["checkpoint"] is not None:
            self.checkpoint = news["checkpoint"]

    async def ask_approval(self, tool: str, payload: Any, checkpoint: Any) -> NoReturn:
        await persist(lambda: self.client.ask_approval(self.claimed, tool, payload, checkpoint), self.lease_s)
        self.is_held = False
        raise Interrupted

    async def _beat(self, **news: Any) -> None:
        key = secrets.token_hex(16)
        try:
            answer = await persist(lambda: self.client.heartbeat(self.claimed, key=key, **news), self.lease_s)
        except (ApiError, Unreachable) as error:
            if isinstance(error, ApiError) and error.status in (413, 422):  # the report is at fault, not the lease
                raise
            self.is_held = False
            self.stop()
        else:
            self.directives = answer.directives
            if answer.interrupt:
                self.stop()


class _JobFacts:
    def __init__(self, held: HeldJob) -> None:
        self._held, claimed = held, held.claimed
        self.id, self.mission_id, self.iteration = claimed.id, claimed.mission_id, claimed.iteration
        self.task, self.context = claimed.task, claimed.context

    @property
    def checkpoint(self) -> Any:
        """The last one that this attempt or an earlier one reported, or None."""
        return self._held.checkpoint

    @property
    def directives(self) -> list[str]:
        """All that people have said up to the last heartbeat, oldest first."""
        return self._held.directives

    @property
    def interrupted(self) -> bool:
        return self._held.stopping_for_threads.is_set()


class WorkerJob(_JobFacts):
    """What a plain function is given. Its thread cannot be cancelled, so `report` and `sleep` raise `Interrupted`."""

    def report(self, *, checkpoint: Any = None, usage: UsageLike = None, progress: float | None = None) -> None:
        """It is durable when this returns. `usage` is what was spent since the last report."""
        report = self._held.report(checkpoint=checkpoint, usage=usage, progress=progress)
        asyncio.run_coroutine_threadsafe(report, self._held.loop).result()

    def ask_approval(self, tool: str, payload: Any = None, checkpoint: Any = None) -> None:
        """Ends this run of the function. The next one finds the decision in `context["approvals"]`."""
        asyncio.run_coroutine_threadsafe(self._held.ask_approval(tool, payload, checkpoint), self._held.loop).result()

    def sleep(self, seconds: float) -> None:
        if self._held.stopping_for_threads.wait(seconds):
            raise Interrupted


class AsyncWorkerJob(_JobFacts):
    """What an `async` function is given. An interrupt cancels it."""

    async def report(self, *, checkpoint: Any = None, usage: UsageLike = None, progress: float | None = None) -> None:
        """As `WorkerJob.report`."""
        await self._held.report(checkpoint=checkpoint, usage=usage, progress=progress)

    async def ask_approval(self, tool: str, payload: Any = None, checkpoint: Any = None) -> None:
        """As `WorkerJob.ask_approval`."""
        await self._held.ask_approval(tool, payload, checkpoint)
