"""What a mission has done and made."""

from datetime import datetime
from typing import Any, Literal

from pydantic import ConfigDict

from missionlog.contracts.models.base import Answer, Page
from missionlog.domain.shared.choices import EntryKind


class FeedItem(Answer):
    version: int
    time: datetime
    actor: str
    type: str
    text: str
    task: str | None
    task_number: int | None = None
    priority: Literal["normal", "high"]


class TranscriptEntry(Answer):
    session: str
    number: int = 0  # in its session, from 1
    job: str
    task: str | None
    task_number: int | None = None
    time: datetime
    kind: EntryKind
    data: Any  # null once purged


class EntryPage(Page[TranscriptEntry]):
    position: int  # as `after`, it gives what is recorded later


class ArtifactView(Answer):
    task: str
    task_number: int = 0
    iteration: int
    type: str
    name: str
    sha256: str
    size: int
    content: str | None  # null once purged, or if it was not asked for
    encoding: Literal["utf-8", "base64"] = "utf-8"  # of `content`


class CloudEvent(Answer):
    model_config = ConfigDict(json_schema_serialization_defaults_required=False)  # what is unset is left out

    specversion: str
    id: str
    source: str
    type: str
    subject: str
    time: datetime
    datacontenttype: str
    sequence: str
    workspace: str
    actor: str
    schemaversion: int
    correlationid: str
    causationid: str | None = None
    tokenid: str | None = None  # the token that the request came with, whoever its holder named as the actor
    tokenname: str | None = None
    erasureid: str | None = None  # the event that erased this one, or a part of it
    data: dict[str, Any] | None = None
    dataref: str | None = None

    @property
    def name(self) -> str:
        """The type without its prefix, as in `MissionEnded`."""
        return self.type.removeprefix("missionlog.")
