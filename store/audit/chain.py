"""Checking that stored events follow one another unchanged."""

from typing import Any

import msgspec

from missionlog.domain.mission.events import MissionErased
from missionlog.domain.shared.erasure import EventErased
from missionlog.store.errors import Undecodable
from missionlog.store.log import codec
from missionlog.store.log.stored import StoredEvent
from missionlog.store.log.streams import EVOLVE, kind_of

_LEAVE_NO_STATE = frozenset({EventErased, MissionErased})
_ERASED_WHOLE = ("mission", "session", "schedule")  # the other kinds of stream go on after an erasure


class _Link(msgspec.Struct, gc=False):
    id: Any = None
    type: Any = None
    prev: Any = None


_read_link = msgspec.json.Decoder(_Link).decode  # it skips the data


class Chain:
    def __init__(self, stream: str, version: int = 0, head: str = "") -> None:
        self.stream, self.version, self.head = stream, version, head

    def extend(self, stored: StoredEvent) -> None:
        """Take the stream's next event, which `codec.decode` has been able to read."""
        version, link = self.version + 1, _read_link(stored.state)
        own_id = codec.event_id(self.stream, version)
        if stored.originator_version != version:
            raise Undecodable(f"event {own_id} is missing")
        if link.id != own_id or link.type != stored.topic:
            raise Undecodable(f"event {own_id} was edited or moved: it calls itself {link.id}, a {link.type}")
        if link.prev != self.head:
            suspect = codec.event_id(self.stream, max(self.version, 1))
            raise Undecodable(f"event {suspect} was edited: the hash that event {own_id} holds of it does not match")
        self.version, self.head = version, codec.hash_in_chain(stored.state)


def apply(state: Any, record: codec.DecodedEvent) -> Any:
    if type(record.event) in _LEAVE_NO_STATE and kind_of(record.stream) in _ERASED_WHOLE:
        return None
    try:
        return EVOLVE[kind_of(record.stream)](state, record.event, record.time)
    except (LookupError, AssertionError, AttributeError, ValueError, TypeError, ArithmeticError) as error:
        raise Undecodable(f"event {record.id} does not fit the events before it: {error!r}") from error
