"""A worker runtime: it claims jobs, keeps their leases alive, calls a function for each, and reports the result."""

import asyncio
import inspect
import logging
import secrets
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

from missionlog.client.client import AsyncClient
from missionlog.client.transport import ApiError, Unreachable
from missionlog.client.worker_job import (
    RETRY_PAUSE_S,
    AsyncWorkerJob,
    FinalFailure,
    HeldJob,
    Interrupted,
    WorkerJob,
    persist,
    will_pass,
)
from missionlog.contracts.bodies import ExternalKind
from missionlog.contracts.models import ClaimedJob

__all__ = ["AsyncWorkerJob", "FinalFailure", "Interrupted", "Worker", "WorkerJob"]

Function = Callable[[Any], Any]
F = TypeVar("F", bound=Function)
CLAIM_WAIT_S = 30
HEARTBEAT_S = 2.0  # at most; it is also how soon an interrupt is noticed
GRACE_S = 2.0  # for a function to stop, and then again for its job to be handed back
MAX_ERROR_CHARS = 2000

log = logging.getLogger(__name__)


class _Outcome(NamedTuple):
    result: Any = None
    error: BaseException | None = None


class Worker:
    """Decorate a function with `task`, `plan` or `evaluation`, and call `run`.

    A plain function runs on a thread and is given a `WorkerJob`. An `async` one is given an `AsyncWorkerJob`.
    """

    def __init__(
        self,
        url: str,
        token: str,
        *,
        queue: str = "default",
        concurrency: int = 1,
        lease_s: float = 60,
        drain_s: float = 25,
    ) -> None:
        if not 1 <= concurrency <= 1000:
            raise ValueError("concurrency: give a number from 1 to 1,000")
        self._url, self._token, self._queue = url, token, queue
        self._concurrency, self._lease_s, self._drain_s = concurrency, lease_s, drain_s
        self._functions: dict[ExternalKind, Function] = {}
        self._running: dict[asyncio.Task[None], HeldJob] = {}
        self._draining = asyncio.Event()

    def task(self, function: F) -> F:
        """It returns the task's result, or just its summary."""
        return self._register("task", function)

    def plan(self, function: F) -> F:
        return self._register("plan", function)

    def evaluation(self, function: F) -> F:
        return self._register("evaluation", function)

    def run(self) -> None:
        """Until SIGTERM, which drains. Ctrl-C, or a second signal, hands the running jobs back at once."""

        def on_signal(number: int) -> None:
            self.stop(drain=number == signal.SIGTERM and not self._draining.is_set())

        async def serve() -> None:
            for number in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
            await self.serve()

        asyncio.run(serve())

    async def serve(self) -> None:
        """As `run`, in the caller's event loop and with no signal handlers. It returns after `stop`."""
        if not self._functions:
            raise ValueError("decorate a function with `task`, `plan` or `evaluation` first")
        async with AsyncClient(self._url, self._token) as client:
            claiming = asyncio.create_task(self._claim_for_ever(client))
            claiming.add_done_callback(lambda _: self._draining.set())
            try:
                await self._draining.wait()
                claiming.cancel()
                await self._wait_for_jobs(self._drain_s)
            finally:
                claiming.cancel()
                self.stop(drain=False)
                await self._wait_for_jobs(2 * GRACE_S)
                for task in self._running:
                    task.cancel()
            with suppress(asyncio.CancelledError):
                await claiming  # raises a refusal that no retry would mend, such as that of a wrong token

    def stop(self, *, drain: bool = True) -> None:
        """Claims no more. Running jobs get `drain_s` to finish, and are then handed back. Call it in the loop."""
        self._draining.set()
        if not drain:
            for job in self._running.values():
                job.stop()

    def _register(self, kind: ExternalKind, function: F) -> F:
        if kind in self._functions:
            raise ValueError(f"this worker has a function for `{kind}` already; give each queue a worker of its own")
        self._functions[kind] = function
        return function

    async def _wait_for_jobs(self, timeout_s: float) -> None:
        if self._running:
            await asyncio.wait(self._running, timeout=timeout_s)

    async def _claim_for_ever(self, client: AsyncClient) -> None:
        while True:
            while len(self._running) >= self._concurrency:
                await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
            for claimed in await self._claim(client, self._concurrency - len(self._running)):
                job = HeldJob(client, claimed, self._lease_s)
                task = asyncio.create_task(self._do(job))
                self._running[task] = job
                task.add_done_callback(self._running.pop)

    async def _claim(self, client: AsyncClient, limit: int) -> list[ClaimedJob]:
        key = secrets.token_hex(16)  # the same for each try, so that jobs whose answer was lost are not left leased
        while True:
            try:
                return await client.claim(
                    *self._functions,
                    queue=self._queue,
                    limit=limit,
                    wait_s=CLAIM_WAIT_S,
                    lease_s=self._lease_s,
                    key=key,
                )
            except (ApiError, Unreachable) as error:
                if not will_pass(error):
                    raise
                log.warning("%s; trying again", error)
            await asyncio.sleep(RETRY_PAUSE_S)

    async def _do(self, job: HeldJob) -> None:
        function = self._functions[job.claimed.kind]
        is_async = inspect.iscoroutinefunction(function)
        working: asyncio.Future[Any] = (
            asyncio.create_task(_await(function, job)) if is_async else _on_thread(function, job)
        )
        beating = asyncio.create_task(job.keep_alive(min(HEARTBEAT_S, self._lease_s / 3)))
        stopping: asyncio.Future[Any] = asyncio.create_task(job.stopping.wait())
        try:
            await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
            if is_async:
                working.cancel()
            await asyncio.wait(job.reports | {working}, timeout=GRACE_S)
            has_ended = working.done() and not working.cancelled()
            await _tell(job, working.result() if has_ended else _Outcome(error=Interrupted()))
        except (ApiError, Unreachable) as error:
            log.warning("job %s: its ending was not accepted: %s", job.claimed.id, error)
        finally:
            beating.cancel()
            stopping.cancel()
        while not (working.done() or self._draining.is_set()):  # a function that has not stopped keeps its slot
            await asyncio.wait([working], timeout=GRACE_S)


async def _await(function: Function, job: HeldJob) -> _Outcome:
    try:
        return _Outcome(await function(AsyncWorkerJob(job)))
    except (Exception, Interrupted) as error:
        return _Outcome(error=error)


def _on_thread(function: Function, job: HeldJob) -> asyncio.Future[_Outcome]:
    """On a daemon thread, so that a function which never returns cannot keep a drained process alive."""
    outcome: Future[_Outcome] = Future()

    def work() -> None:
        try:
            outcome.set_result(_Outcome(function(WorkerJob(job))))
        except BaseException as error:
            outcome.set_result(_Outcome(error=error))

    threading.Thread(target=work, name=job.claimed.id, daemon=True).start()
    return asyncio.wrap_future(outcome)


async def _tell(job: HeldJob, outcome: _Outcome) -> None:
    client, claimed, (result, error) = job.client, job.claimed, outcome
    if not job.is_held:
        return
    if isinstance(error, Interrupted):
        await persist(partial(client.release, claimed), job.lease_s)
        return
    if error is None:
        try:
            result = {"summary": result} if isinstance(result, str) else result
            await persist(partial(client.complete, claimed, result), job.lease_s)
            return
        except (ApiError, TypeError, ValueError) as fault:  # the last two, if the result is not JSON
            if isinstance(fault, ApiError) and fault.status not in (413, 422):
                raise
            error = fault
    is_final = isinstance(error, FinalFailure)
    log.warning("job %s failed: %s", claimed.id, error, exc_info=None if is_final else error)
    reason = (str(error) if is_final else f"{type(error).__name__}: {error}")[:MAX_ERROR_CHARS]
    await persist(partial(client.fail, claimed, reason, retry=not is_final), job.lease_s)
