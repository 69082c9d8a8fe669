"""What the log holds in place of that which was erased."""

from missionlog.domain.shared.event import Event

Ranges = tuple[tuple[int, int], ...]  # of versions: the first and the last of each


class EventErased(Event):
    """It stands where an event was erased, with that event's id, time and hash."""


class Erasure(Event, abstract=True):
    """The signed account of the events that one erasure has replaced, written in the same commit."""

    reason: str
    replaced: dict[str, Ranges]  # by stream
    digest: str  # of what stands in their places
    public_key: str
    signature: str
