"""The public keys that have signed exports of this store. Each data directory has a private key of its own."""

from datetime import datetime
from typing import NamedTuple

from missionlog.domain.shared.event import Event


class SigningKeyAdded(Event):
    """A data directory began to sign with this Ed25519 key."""

    public_key: str


class SigningKeysRetired(Event):
    """No key that was added so far signs again. What they have signed stays valid."""


class SigningKey(NamedTuple):
    public_key: str
    added_at: datetime
    retired_at: datetime | None = None


def evolve(keys: tuple[SigningKey, ...] | None, event: Event, at: datetime) -> tuple[SigningKey, ...]:
    if isinstance(event, SigningKeyAdded):
        return (*(keys or ()), SigningKey(event.public_key, at))
    return tuple(key._replace(retired_at=key.retired_at or at) for key in keys or ())
