"""The bodies and answers of the routes for webhooks and channels."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from missionlog.contracts.models import Answer
from missionlog.domain.shared.fields import PRINTABLE, Name, Value

Url = Annotated[str, Field(pattern=PRINTABLE, min_length=1, max_length=4000)]


class NewWebhook(Value):
    url: Url
    types: Annotated[tuple[str, ...], Field(max_length=200, description="Event names; none means all")] = ()
    mission_id: Name | None = None
    allow_private: Annotated[bool, Field(description="Only the host admin may set it")] = False


class ChannelUrl(Value):
    url: Annotated[Url, Field(description="An Apprise URL")]


class NewChannel(ChannelUrl):
    name: Name


class Backlog(Answer):
    owed: int = 0  # deliveries that have not arrived
    failed: int = 0  # those of them that have been tried


class WebhookView(Backlog):
    id: str
    url: str
    types: list[str]
    mission_id: str | None
    allow_private: bool
    disabled: bool = False  # it answered 410, and gets nothing until it is retried


class WebhookMade(WebhookView):
    secret: str


class ChannelView(Backlog):
    name: str
    scheme: str  # the rest of the URL is secret


class Failure(Answer):
    event_id: str
    type: str
    attempts: int
    error: str
    failed_at: datetime
    retry_at: datetime | None  # null once it has been given up


class Retried(Answer):
    deliveries: int
