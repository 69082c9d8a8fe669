"""Threads for file work that can be slow. Nothing else uses them, so nothing else waits behind it."""

import asyncio
import contextvars
import threading
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, ParamSpec, TypeVar

from missionlog.agents.files import local_disks

P = ParamSpec("P")
T = TypeVar("T")
Work = tuple[Callable[[], Any], Future[Any]]


class FilePool:
    """No owner has more than its `share` of the threads, and a free one goes to the owner that has fewest."""

    def __init__(self, threads: int, share: int) -> None:
        self._threads, self._share = ThreadPoolExecutor(threads, "missionlog-files"), share
        self._lock = threading.Lock()
        self._waiting: dict[str, deque[Work]] = {}  # the owner that was served last comes last
        self._running: Counter[str] = Counter()

    async def run(self, owner: str, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """As with `asyncio.to_thread`, a cancel drops work that still waits, and lets work that runs go on."""
        call = partial(contextvars.copy_context().run, partial(work, *args, **kwargs))
        answer: Future[T] = Future()
        with self._lock:
            self._waiting.setdefault(owner, deque()).append((call, answer))
        try:
            self._threads.submit(self._work)
            return await asyncio.wrap_future(answer)
        finally:
            answer.cancel()  # for when no thread could be started

    async def run_quick(self, owner: str, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """For a few system calls, which take less time than a thread's waking does, unless a disk may hang."""
        if local_disks.are_all_local():
            return work(*args, **kwargs)
        return await self.run(owner, work, *args, **kwargs)

    def _work(self) -> None:
        while taken := self._take():
            owner, (call, answer) = taken
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(call())
                except BaseException as error:
                    answer.set_exception(error)
            with self._lock:
                self._running -= Counter([owner])  # which also forgets an owner that has none left

    def _take(self) -> tuple[str, Work] | None:
        with self._lock:
            owner = min(self._waiting, key=lambda owner: self._running[owner], default=None)
            if owner is None or self._running[owner] >= self._share:
                return None
            queue = self._waiting.pop(owner)
            work = queue.popleft()
            if queue:
                self._waiting[owner] = queue
            self._running[owner] += 1
            return owner, work


for_jobs = FilePool(threads=16, share=4)  # the owner is a mission's id
for_requests = FilePool(threads=8, share=2)  # somebody waits for the answer, so it never queues behind a job's work
