"""The record of a request with an idempotency key, written in the same commit as what it did."""

from datetime import datetime
from typing import Any

from missionlog.domain.shared.event import Event


class RequestRecorded(Event):
    """A request took effect. A retry gets this answer, or this refusal, and changes nothing."""

    fingerprint: str
    answer: Any = None
    refused: tuple[int, str] | None = None


def evolve(receipt: RequestRecorded | None, event: Event, at: datetime) -> RequestRecorded:
    assert isinstance(event, RequestRecorded)
    return event
