"""How a guest's work is cut short."""

import asyncio


class GuestFault(Exception):
    """The guest has misbehaved. The text is the rest of a sentence that begins with its name."""


class GuestUnusable(GuestFault):
    """Another attempt would fare no better, so the mission pauses until a person has mended the cause."""


class FaultAlarm:
    """The first reason to end a guest's turn, from any of the tasks that serve it."""

    def __init__(self) -> None:
        self.rung: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()

    def ring(self, reason: Exception) -> None:
        if not self.rung.done():
            self.rung.set_result(reason)

    def raise_if_rung(self) -> None:
        if self.rung.done():
            raise self.rung.result()
