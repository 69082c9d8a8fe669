"""A guest's standard streams, as the transport of the protocol's library.

The library's own transport reads lines of any length, skips what it cannot parse, and handles each update in a task
of its own. Here an update is recorded before the next message is read, which keeps their order and holds a flood back.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic
from typing import Any

from acp import CLIENT_METHODS

from missionlog.agents.environment.resident import MAX_LINE_BYTES, RunningResident
from missionlog.agents.guests.faults import FaultAlarm, GuestFault
from missionlog.agents.providers.storable import storable

MAX_ERROR_BYTES = 64 * 2**20
KEPT_ERROR_BYTES = 16_000
# Between two finished tool calls.
MAX_MESSAGES = 200_000
MAX_BYTES = 128 * 2**20


class GuestWire:
    def __init__(self, guest: RunningResident, alarm: FaultAlarm, on_update: Callable[[Any], Awaitable[bool]]) -> None:
        """`on_update` says whether the update was a step forward."""
        self._guest, self._alarm, self._on_update = guest, alarm, on_update
        self.heard_at = monotonic()
        self._messages = self._bytes = 0
        self._errors = b""
        self._listening = asyncio.create_task(self._keep_errors())

    @property
    def error_output(self) -> str:
        return self._errors.decode(errors="replace")

    async def send(self, message: dict[str, Any]) -> None:
        with suppress(ConnectionError, RuntimeError):  # it has ended, which reading finds out
            self._guest.input.write(json.dumps(message).encode() + b"\n")
            await self._guest.input.drain()

    async def receive(self) -> dict[str, Any] | None:
        try:
            while (message := await self._next()).get("method") == CLIENT_METHODS["session_update"]:
                if await self._on_update(message.get("params")):
                    self._messages = self._bytes = 0
        except Exception as error:
            self._alarm.ring(error)
            return None
        return message

    async def close(self) -> None:
        await asyncio.wait([self._listening], timeout=0.05)  # for what it wrote just before its last message
        self._listening.cancel()
        await asyncio.wait([self._listening])

    async def _next(self) -> dict[str, Any]:
        while not (line := await self._line()).strip():
            pass
        with suppress(ValueError, RecursionError):
            if _is_json_rpc(message := storable(json.loads(line))):
                return dict(message)
        shown = line[:200].decode(errors="replace").strip()
        raise GuestFault(f"wrote something that is not the Agent Client Protocol: {shown!r}")

    async def _line(self) -> bytes:
        await asyncio.sleep(0)  # reading what is buffered would never let another task run
        try:
            line = await self._guest.output.readline()
        except ValueError:
            raise GuestFault(f"flooded its output, with a line of over {MAX_LINE_BYTES >> 20} MiB") from None
        if not line:
            code = await self._guest.exit_code()
            raise GuestFault("closed its output" if code is None else f"ended with status {code}")
        self._messages, self._bytes, self.heard_at = self._messages + 1, self._bytes + len(line), monotonic()
        if self._messages > MAX_MESSAGES or self._bytes > MAX_BYTES:
            raise GuestFault(f"flooded its output, with {self._messages:,} messages in {self._bytes:,} bytes")
        return line

    async def _keep_errors(self) -> None:
        size = 0
        while chunk := await self._guest.errors.read(2**20):
            self._errors, size = (self._errors + chunk)[-KEPT_ERROR_BYTES:], size + len(chunk)
            if size > MAX_ERROR_BYTES:
                return self._alarm.ring(GuestFault(f"flooded its error output, with over {MAX_ERROR_BYTES >> 20} MiB"))
        return None


def _is_json_rpc(message: Any) -> bool:
    if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
        return False
    if "method" in message:
        return isinstance(message["method"], str)
    return "id" in message and ("result" in message or isinstance(message.get("error"), dict))
