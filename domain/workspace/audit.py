"""The audit trail of what changes no state of a mission or a workspace: copies that were taken, and endpoints."""

from datetime import datetime
from typing import Literal

from missionlog.domain.shared.event import Event

DownloadKind = Literal["file", "diff", "artifact"]


class AuditEvent(Event, abstract=True):
    pass


class MissionExported(AuditEvent):
    """Somebody began to download the mission's export."""

    mission_id: str


class FileDownloaded(AuditEvent):
    """Somebody began to download a file, the diff or an artifact. An erasure empties `name`."""

    mission_id: str
    kind: DownloadKind
    name: str


class CheckpointTaken(AuditEvent):
    """The host admin began to download a checkpoint."""


class WebhookAdded(AuditEvent):
    """A webhook was added. The rest of its URL is left out, as it can hold a secret."""

    id: str
    host: str
    types: tuple[str, ...]
    mission_id: str | None
    allow_private: bool


class WebhookRemoved(AuditEvent):
    """A webhook was removed."""

    id: str


class ChannelSaved(AuditEvent):
    """A channel was added, or given another URL."""

    name: str
    scheme: str


class ChannelRemoved(AuditEvent):
    """A channel was removed."""

    name: str


class DeliveriesRetried(AuditEvent):
    """What a webhook or a channel had failed to take is tried again, and it is on if it was disabled."""

    kind: Literal["webhook", "channel"]
    name: str
    deliveries: int


def evolve(length: int | None, event: Event, at: datetime) -> int:
    return (length or 0) + 1
