"""Reading events."""

import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import suppress
from typing import NamedTuple

import httpx2

from missionlog.client.blocking import call
from missionlog.client.transport import ApiError, Transport, Unreachable, checked, path
from missionlog.contracts.models import CloudEvent
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.recorded import as_recorded

RECONNECT_PAUSES_S = (0.1, 0.2, 0.5, 1.0, 2.0)
SILENCE_S = 45  # the server sends a keep-alive well within this


class Received(NamedTuple):
    position: int  # store it, and pass it as `after` to go on from here
    envelope: CloudEvent
    event: Event | None  # None if this version of the client does not know it; `envelope.data` has it still


def typed(envelope: CloudEvent) -> Event | None:
    """The payload as its class in `missionlog.domain`, unless a newer server wrote it."""
    from missionlog.domain.events import EVENT_TYPES  # here, as only a subscriber needs every class

    event_type = EVENT_TYPES.get(envelope.name)
    if event_type is None or envelope.data is None or envelope.schemaversion > event_type.schema_version:
        return None
    is_older = envelope.schemaversion < event_type.schema_version
    data = event_type.upcast(envelope.data, envelope.schemaversion) if is_older else envelope.data
    return as_recorded(event_type, data, ignore_unknown=True)


class EventCalls(Transport):
    @call
    def events(self, mission_id: str, after: int = 0) -> AsyncIterator[CloudEvent]:
        """A mission's events after a version."""
        return self.each(CloudEvent, path("missions", mission_id, "events"), after=after, limit=1000)

    @call
    async def resolve(self, envelope: CloudEvent) -> CloudEvent:
        """With its `data`, which is fetched if it travelled by reference."""
        if envelope.dataref is None:
            return envelope
        # Always a path on this client's own server, so that a forged reference cannot draw the token elsewhere.
        route = path(*envelope.dataref.removeprefix("/v1/").split("/"))
        return envelope.model_copy(update={"data": (await self.send("GET", route)).json()})

    @call
    async def subscribe(
        self,
        *,
        mission_id: str | None = None,
        conversation: str | None = None,
        types: Iterable[str | type[Event]] = (),
        after: int | None = None,
        give_up_s: float | None = None,
    ) -> AsyncGenerator[Received]:
        """Each event once and in order, for ever, through lost connections and restarts of the server.

        `after` is a position, 0 for the start; by default events come from the first `next()` on. `Unreachable` is
        raised if the first connection fails, or when the server has been away for `give_up_s`.
        """
        names = ",".join(each if isinstance(each, str) else each.__name__ for each in types)
        filters = {"mission_id": mission_id, "conversation": conversation, "type": names}
        query = {name: value for name, value in filters.items() if value}
        heard_at, failures = None, 0
        while True:
            with suppress(httpx2.TransportError, httpx2.DecodingError, Unreachable):  # a proxy may cut a frame short
                try:
                    async with self._wire.stream(self._subscription(query, after)) as response:
                        async for message in self._wire.messages(checked(response)):
                            heard_at, failures, position = time.monotonic(), 0, int(message.id or after or 0)
                            if message.data and (after is None or position > after):
                                envelope = await self.resolve(CloudEvent.model_validate_json(message.data))
                                yield Received(position, envelope, typed(envelope))
                                heard_at = time.monotonic()
                            after = max(position, after or 0)
                except ApiError as error:
                    if not error.may_pass or heard_at is None:
                        raise
            if heard_at is None or (give_up_s is not None and time.monotonic() - heard_at > give_up_s and failures):
                raise Unreachable(f"cannot reach missionlog at {self.url}")
            await self._wire.sleep(RECONNECT_PAUSES_S[min(failures, len(RECONNECT_PAUSES_S) - 1)])
            failures += 1

    def _subscription(self, query: dict[str, str], after: int | None) -> httpx2.Request:
        headers = {} if after is None else {"Last-Event-ID": str(after)}
        if "zstd" in self._wire.http.headers["Accept-Encoding"]:  # Python 3.14 can be built without it
            headers["Accept-Encoding"] = "zstd"
        return self._wire.http.build_request("GET", "/events/stream", params=query, headers=headers, timeout=SILENCE_S)
