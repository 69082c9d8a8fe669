"""Whose erasures a check of the store accepts. All of it blocks."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from missionlog.domain.workspace.signing import SigningKey
from missionlog.store.errors import Undecodable
from missionlog.store.log.database import Database
from missionlog.store.log.repository import fold
from missionlog.store.log.streams import KEYS_STREAM, Stream


class TrustedSigners:
    """Whoever can write to the database can put a key on record, so that record counts only up to a checkpoint.

    With no checkpoint, such a writer could as well delete a mission, and any key on record will do.
    """

    def __init__(self, database: Database, given: Collection[str] = ()) -> None:
        self._database, self._keys = database, set(given)
        self._vouched: Mapping[str, int] | None = None

    def go_by_checkpoint(self, vouched: Mapping[str, int]) -> None:
        """`vouched` has its versions of the stream of keys, and of the streams that ended in an erasure."""
        self._vouched = vouched
        self._keys.update(key.public_key for key in self._on_record(vouched.get(KEYS_STREAM, 0)) if not key.retired_at)

    def trusts(self, key: str, stream: str, version: int) -> bool:
        """For the erasure that is in this stream at this version."""
        if self._vouched is not None:
            return key in self._keys or self._vouched.get(stream, 0) >= version
        if key not in self._keys:
            self._keys.update(each.public_key for each in self._on_record(None))
        return key in self._keys

    def _on_record(self, version: int | None) -> tuple[SigningKey, ...]:
        with suppress(Undecodable):  # the check reports that when it comes to the stream
            events = self._database.recorder.select_events(KEYS_STREAM)
            return fold(Stream(KEYS_STREAM), events[:version]).state or ()
        return ()
