"""The rows that take the places of erased events.

A replacement has the position, id, time and hash of its event, so chains and checkpoints still hold. No chain covers
its own bytes, so the erasure that made it signs their digest.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

import orjson

from missionlog.domain.shared.access import PLATFORM
from missionlog.domain.shared.erasure import EventErased, Ranges
from missionlog.store.log import codec
from missionlog.store.log.recorder import EventRow
from missionlog.store.log.stored import StoredEvent

_EARLIER = "earlier_replacement"


class Replacements:
    """Those of one erasure. An event that an earlier one has replaced stays as it is."""

    def __init__(self, erasure_stream: str, erasure_version: int) -> None:
        self._erasure = codec.event_id(erasure_stream, erasure_version)
        self._rows: dict[tuple[str, int], EventRow] = {}
        self.correlations: set[str] = set()  # of the requests that led to these events

    def erase(self, stored: StoredEvent) -> None:
        body = orjson.loads(stored.state)
        self._add(stored, _emptied(body), body["correlation"])

    def erase_again(self, stored: StoredEvent) -> None:
        """Also if an earlier erasure has blanked it. That one's digest still finds the hash of what it had left."""
        self.erase(stored)
        if codec.is_replacement(stored.state) and stored.topic != EventErased.__name__:
            self._put(stored, _emptied(orjson.loads(stored.state)) | {_EARLIER: codec.hash_of(stored.state)})

    def blank(self, stored: StoredEvent, fields: Mapping[str, Any], *, keeps_actor: bool = False) -> None:
        """For an event that its stream's state still needs, such as a charge. Only these of its fields change."""
        body = orjson.loads(stored.state)
        body["data"] |= fields
        if not keeps_actor:
            body = {name: part for name, part in body.items() if not name.startswith("token_")} | {"actor": PLATFORM}
        self._add(stored, body, body["correlation"])

    def _add(self, stored: StoredEvent, body: dict[str, Any], correlation: str) -> None:
        if not codec.is_replacement(stored.state):
            self._put(stored, body)
            self.correlations.add(correlation)

    def _put(self, stored: StoredEvent, body: dict[str, Any]) -> None:
        stream, version = str(stored.originator_id), stored.originator_version
        state = codec.replacement(stored.state, self._erasure, body)
        self._rows[stream, version] = (stream, version, body["type"], state)

    @property
    def rows(self) -> list[EventRow]:
        return [self._rows[place] for place in sorted(self._rows)]

    @property
    def ranges(self) -> dict[str, Ranges]:
        found: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        for stream, version in sorted(self._rows):
            of_stream = found[stream]
            first = of_stream.pop()[0] if of_stream and of_stream[-1][1] == version - 1 else version
            of_stream.append((first, version))
        return {stream: tuple(of_stream) for stream, of_stream in found.items()}

    @property
    def digest(self) -> str:
        return digest_of(self._erasure, (state for *_, state in self.rows))


def _emptied(body: Mapping[str, Any]) -> dict[str, Any]:
    kept = {name: body[name] for name in ("id", "time", "prev", "generation") if name in body}
    return kept | {
        "type": EventErased.__name__,
        "schema": 1,
        "actor": PLATFORM,
        "cause": None,
        "correlation": "",
        "data": {},
    }


def digest_of(erasure_id: str, states: Iterable[bytes]) -> str:
    """They are in the order of their streams' ids, and then of their versions."""
    digest = sha256()
    for state in states:
        is_its_own = not codec.is_replacement(state) or codec.erasure_of(state) == erasure_id
        digest.update((codec.hash_of(state) if is_its_own else str(orjson.loads(state).get(_EARLIER))).encode())
    return digest.hexdigest()
