"""Telling an erasure from tampering that poses as one. All of it blocks."""

from collections.abc import Iterator
from contextlib import suppress

from cachetools import LRUCache

from missionlog.domain.shared.erasure import Erasure
from missionlog.store.erasure import signature
from missionlog.store.erasure.replacements import digest_of
from missionlog.store.erasure.signers import TrustedSigners
from missionlog.store.errors import Undecodable
from missionlog.store.log import codec
from missionlog.store.log.database import Database
from missionlog.store.log.stored import StoredEvent

EVENTS_A_READ = 2_000


class ErasureProof:
    def __init__(self, database: Database, signers: TrustedSigners) -> None:
        self._recorder, self._signers = database.recorder, signers
        self._erasures: LRUCache[str, Erasure | None] = LRUCache(100)

    def check_replacement(self, stored: StoredEvent) -> None:
        """Its erasure must list it. That erasure's own check then covers its bytes."""
        stream, version = str(stored.originator_id), stored.originator_version
        erasure = self._erasure(codec.erasure_of(stored.state))
        if not any(first <= version <= last for first, last in (erasure.replaced.get(stream, ()) if erasure else ())):
            raise Undecodable(f"event {codec.event_id(stream, version)} was replaced: no erasure accounts for that")

    def check_erasure(self, stored: StoredEvent, erasure: Erasure) -> None:
        stream, version = str(stored.originator_id), stored.originator_version
        name = f"the erasure {codec.event_id(stream, version)}"
        if codec.is_replacement(stored.state) or not signature.is_signed(stored.state, erasure):
            raise Undecodable(f"{name} was forged or edited: its signature does not match")
        if not self._signers.trusts(erasure.public_key, stream, version):
            raise Undecodable(
                f"{name} is signed by key {erasure.public_key}, which is not trusted; if you trust it, give --key"
            )
        digest = None
        with suppress(ValueError):  # one of them is not JSON
            digest = digest_of(codec.event_id(stream, version), self._replacements(erasure))
        if digest != erasure.digest:
            raise Undecodable(f"an event that {name} replaced was edited, removed or put back")

    def _erasure(self, event_id: str) -> Erasure | None:
        if event_id not in self._erasures:
            place = codec.place_of(event_id)
            found = self._recorder.select_events(place[0], gt=place[1] - 1, lte=place[1]) if place else ()
            event = codec.decode(found[0]).event if found else None
            self._erasures[event_id] = event if isinstance(event, Erasure) else None
        return self._erasures[event_id]

    def _replacements(self, erasure: Erasure) -> Iterator[bytes]:
        for stream, ranges in sorted(erasure.replaced.items()):
            for first, last in ranges:
                for after in range(first - 1, last, EVENTS_A_READ):
                    for stored in self._recorder.select_events(stream, gt=after, lte=min(after + EVENTS_A_READ, last)):
                        yield stored.state
