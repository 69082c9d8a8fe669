"""Keeps a prompt in the provider's cache while a long command runs: reading it costs far less than writing it anew."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

MOST_REFRESHES = 12  # by then they have cost as much as one more write would


@asynccontextmanager
async def kept_warm(refresh: Callable[[], Awaitable[bool]], first_in_s: float, every_s: float) -> AsyncIterator[None]:
    is_over = asyncio.Event()
    tasks: list[asyncio.Task[None]] = []

    async def keep_refreshing() -> None:
        for _ in range(MOST_REFRESHES):
            if is_over.is_set() or not await refresh():
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(is_over.wait(), every_s)

    # A timer, as most commands end long before a task is needed.
    timer = asyncio.get_running_loop().call_later(
        first_in_s, lambda: tasks.append(asyncio.create_task(keep_refreshing()))
    )
    try:
        yield
    except asyncio.CancelledError:
        for task in tasks:
            task.cancel()
        raise
    finally:
        timer.cancel()
        is_over.set()
        if tasks:  # a refresh that is under way has a reservation, which must be charged before the next call's
            await asyncio.gather(*tasks, return_exceptions=True)
