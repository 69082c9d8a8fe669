"""Events to stored bytes and back. The bytes are one JSON object, and the hash chain runs over them."""

import re
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from hashlib import sha256
from typing import Any, NamedTuple

import orjson
from pydantic import ValidationError

from missionlog.domain.shared.errors import Invalid
from missionlog.domain.shared.event import EVENT_TYPES, Event
from missionlog.domain.shared.explaining import explain
from missionlog.domain.shared.recorded import as_recorded
from missionlog.store.errors import Undecodable
from missionlog.store.log.stored import StoredEvent

_EVENT_ID = re.compile(r"([!-~]+/[!-~]+)/([1-9][0-9]{0,15})(@[0-9]+)?")
_REPLACEMENT = b'{"erased":"'  # and then the hash of the event that was erased


class TokenUsed(NamedTuple):
    """The token that a request came with. Its holder may have named somebody else as the actor."""

    id: str
    name: str


class DecodedEvent(NamedTuple):
    """An event with its envelope."""

    stream: str
    version: int
    event: Event
    time: datetime
    actor: str
    cause: str | None  # the id of the event that led to this one
    correlation: str  # shared by all that follows from one request
    token: TokenUsed | None = None  # None for the platform's own events
    generation: int = 0  # 0 until the store is first restored

    @property
    def id(self) -> str:
        return event_id(self.stream, self.version, self.generation)


def event_id(stream: str, version: int, generation: int = 0) -> str:
    """After a restore a stream's versions are used again, and the generation keeps the ids apart."""
    return f"{stream}/{version}@{generation}" if generation else f"{stream}/{version}"


def place_of(text: str) -> tuple[str, int] | None:
    """The stream and the version in an event's id. None if the text is no id."""
    match = _EVENT_ID.fullmatch(text)
    return (match[1], int(match[2])) if match else None


def id_of(stored: StoredEvent) -> str:
    generation = 0
    with suppress(orjson.JSONDecodeError, AttributeError):  # whoever decodes it reports the damage
        generation = orjson.loads(stored.state).get("generation", 0)
    return event_id(str(stored.originator_id), stored.originator_version, generation)


def hash_of(stored: bytes) -> str:
    return sha256(stored).hexdigest()


def replacement(erased: bytes, erasure_id: str, body: dict[str, Any]) -> bytes:
    return orjson.dumps({"erased": hash_in_chain(erased), "erasure": erasure_id, **body})


def is_replacement(stored: bytes) -> bool:
    return stored.startswith(_REPLACEMENT)


def erasure_of(replacement: bytes) -> str:
    """The id of the event that accounts for it."""
    return str(orjson.loads(replacement).get("erasure"))


def hash_in_chain(stored: bytes) -> str:
    """The hash that the next event and a checkpoint hold of this one. An erasure does not change it."""
    if is_replacement(stored):
        return stored[len(_REPLACEMENT) :][:64].decode(errors="replace")
    return hash_of(stored)


def _plain(value: Any) -> Any:
    return format(value, "f") if type(value) is Decimal else vars(value)


def dumps(value: Any) -> bytes:
    try:
        return bytes(memoryview(orjson.dumps(value, _plain)))  # orjson's own keeps room for eight times as much
    except orjson.JSONEncodeError as error:
        raise Invalid(f"this cannot be stored as JSON: {error}") from None


def encode(
    event: Event,
    place: str,
    time: str,
    actor: str,
    cause: str | None,
    correlation: str,
    previous_hash: str,
    token: TokenUsed | None = None,
    generation: int = 0,
) -> bytes:
    """`place` is the event's id without its generation."""
    body = {
        "id": place,
        "type": type(event).__name__,
        "schema": event.schema_version,
        "time": time,
        "actor": actor,
        "cause": cause,
        "correlation": correlation,
        "prev": previous_hash,
        "data": event.__dict__,
    }
    if token:
        body["token_id"], body["token_name"] = token
    if generation:
        body["generation"] = generation
    return dumps(body)


def decode(stored: StoredEvent) -> DecodedEvent:
    stream, version = str(stored.originator_id), stored.originator_version
    try:
        body = orjson.loads(stored.state)
        name, schema, data = body["type"], body["schema"], body["data"]
        event_type = EVENT_TYPES.get(name)
        if event_type is None or schema > event_type.schema_version:
            raise Undecodable(
                f"event {event_id(stream, version)} is a {name} of schema {schema}, which a newer missionlog wrote; "
                "upgrade to read it"
            )
        if schema < event_type.schema_version:
            data = event_type.upcast(data, schema)
        event, time = as_recorded(event_type, data), datetime.fromisoformat(body["time"])
        token = TokenUsed(body["token_id"], body["token_name"]) if "token_id" in body else None
        actor, cause, correlation = body["actor"], body["cause"], body["correlation"]
        return DecodedEvent(stream, version, event, time, actor, cause, correlation, token, body.get("generation", 0))
    except (ValueError, KeyError, TypeError) as error:
        fault = explain(error.errors()) if isinstance(error, ValidationError) else repr(error)
        raise Undecodable(f"event {event_id(stream, version)} is damaged: {fault}") from None
