"""The requests of the Agent Client Protocol that missionlog makes, and what their errors mean."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime, timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from acp import AGENT_METHODS, CLIENT_METHODS, PROTOCOL_VERSION, WIRE_VALIDATION_CONTEXT, RequestError, schema
from acp.connection import Connection
from pydantic import BaseModel, ValidationError

from missionlog.agents.guests.faults import FaultAlarm, GuestFault, GuestUnusable
from missionlog.agents.guests.wire import GuestWire
from missionlog.agents.providers.errors import Stop
from missionlog.domain.mission.guest import Guest
from missionlog.domain.mission.outcomes import Wait
from missionlog.domain.shared.explaining import explain
from missionlog.domain.shared.wording import brief

Message = TypeVar("Message", bound=BaseModel)
AskPermission = Callable[[schema.RequestPermissionRequest], Awaitable[str | None]]  # gives the option that is chosen

_NOT_SIGNED_IN, _OVERLOADED, _OTHER_VERSION = -32000, -32004, -32022
_USAGE_LIMITS = (-32003, 429)  # the protocol's own code, and the status that some agents give instead
_USUAL_WAIT, _SHORTEST_WAIT, _LONGEST_WAIT = timedelta(minutes=15), timedelta(minutes=1), timedelta(days=31)


def read(shape: type[Message], given: Any) -> Message:
    try:
        return shape.model_validate(given, context=WIRE_VALIDATION_CONTEXT)
    except ValidationError as error:
        raise GuestFault(f"sent a {shape.__name__} that is not valid: {brief(explain(error.errors()), 500)}") from None


class GuestConversation:
    """missionlog offers a guest no files and no terminal: it has the sandbox's own."""

    def __init__(
        self, guest: Guest, wire: GuestWire, alarm: FaultAlarm, ask: AskPermission, now: Callable[[], datetime]
    ) -> None:
        self._guest, self._alarm, self._ask, self._now = guest, alarm, ask, now
        self._connection = Connection(self._answer, wire)
        self.id = ""
        self.is_loaded = False

    async def open(self, directory: Path, earlier: str | None) -> None:
        """It goes on with the `earlier` one if the guest can, and otherwise begins a new one."""
        place = {"cwd": str(directory), "mcpServers": [], "_meta": self._guest.session}
        try:
            if await self._can_load() and earlier:
                with suppress(RequestError):  # it has lost it, or had it on another host
                    await self._request("session_load", place | {"sessionId": earlier})
                    self.id, self.is_loaded = earlier, True
            if not self.is_loaded:
                self.id = read(schema.NewSessionResponse, await self._request("session_new", place)).session_id
            if self._guest.mode:
                await self._request("session_set_mode", {"sessionId": self.id, "modeId": self._guest.mode})
        except RequestError as error:
            raise self._meaning_of(error) from None

    async def _can_load(self) -> bool:
        client = {"name": "missionlog", "version": version("missionlog")}
        offer = {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}, "clientInfo": client}
        answer = await self._request("initialize", offer)
        if isinstance(answer, dict) and (spoken := answer.get("protocolVersion")) != PROTOCOL_VERSION:
            raise _other_version(f"version {brief(str(spoken), 40)}")
        capabilities = read(schema.InitializeResponse, answer).agent_capabilities
        return bool(capabilities and capabilities.load_session)

    async def prompt(self, text: str) -> dict[str, Any]:
        """One turn. It gives the answer as it came, which has a valid `stopReason`."""
        try:
            answer: dict[str, Any] = await self._request(
                "session_prompt", {"sessionId": self.id, "prompt": [{"type": "text", "text": text}]}
            )
        except RequestError as error:
            raise self._meaning_of(error) from None
        read(schema.PromptResponse, answer)
        return answer

    async def cancel(self) -> None:
        with suppress(ConnectionError):
            await self._connection.send_notification(AGENT_METHODS["session_cancel"], {"sessionId": self.id})

    async def close(self) -> None:
        await self._connection.close()

    async def _request(self, method: str, params: dict[str, Any]) -> Any:
        try:
            return await self._connection.send_request(AGENT_METHODS[method], params)
        except ConnectionError:
            self._alarm.raise_if_rung()
            raise GuestFault("closed its output") from None

    async def _answer(self, method: str, params: Any, is_notification: bool) -> Any:
        if is_notification:
            return None
        if method != CLIENT_METHODS["session_request_permission"]:
            raise RequestError.method_not_found(method)
        option = None
        try:
            option = await self._ask(read(schema.RequestPermissionRequest, params))
        except Exception as error:
            self._alarm.ring(error)
        return {"outcome": {"outcome": "cancelled"} if option is None else {"outcome": "selected", "optionId": option}}

    def _meaning_of(self, error: RequestError) -> Exception:
        data = error.data if isinstance(error.data, dict) else {}
        said = brief(f"{error} {data.get('details') or data.get('message') or ''}", 1000)
        if error.code in _USAGE_LIMITS or data.get("errorKind") == "rate_limit":  # as Claude's older adapters say it
            return Stop(Wait(reason="the guest's usage limit", until=self._end_of_limit(data.get("resetsAt"))))
        if error.code == _OVERLOADED:
            return Stop(Wait(reason="the guest's provider, which is overloaded", until=self._now() + _SHORTEST_WAIT))
        if error.code == _OTHER_VERSION:
            return _other_version("another version")
        if error.code == _NOT_SIGNED_IN:
            remedy = "the host admin opens its credential with `env` or `sign_in` in the profile's `acp`"
            return GuestUnusable(f"is not signed in ({said}); {remedy}")
        return GuestFault(f"answered with an error: {said}")

    def _end_of_limit(self, resets_at: Any) -> datetime:
        wait, now = _USUAL_WAIT, self._now()
        with suppress(TypeError, ValueError):
            wait = datetime.fromisoformat(resets_at) - now
        return now + min(max(wait, _SHORTEST_WAIT), _LONGEST_WAIT)


def _other_version(spoken: str) -> GuestUnusable:
    return GuestUnusable(f"speaks {spoken} of the Agent Client Protocol, and missionlog speaks {PROTOCOL_VERSION}")
