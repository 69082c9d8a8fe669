"""The one envelope in which events leave: CloudEvents 1.0, in JSON."""

from collections.abc import Iterable
from typing import Any

import orjson

from missionlog.domain.billing.account import AccountEvent
from missionlog.domain.conversation.conversation import ConversationEvent
from missionlog.domain.mission.events import MissionEvent
from missionlog.domain.shared.erasure import EventErased
from missionlog.domain.shared.errors import Invalid
from missionlog.domain.shared.event import EVENT_TYPES, Event
from missionlog.domain.workspace import server_arguments
from missionlog.domain.workspace.audit import AuditEvent
from missionlog.domain.workspace.restore import StoreRestored
from missionlog.domain.workspace.schedules import ScheduleEvent
from missionlog.domain.workspace.workspace import WorkspaceEvent
from missionlog.store.log.stored import StoredEvent
from missionlog.store.log.streams import kind_of, subject_of, workspace_of

TYPE_PREFIX = "missionlog."
MAX_PAYLOAD_BYTES = 256 * 1024

_BASES: dict[str, type[Event]] = {
    "mission": MissionEvent,
    "account": AccountEvent,
    "workspace": WorkspaceEvent,
    "conversation": ConversationEvent,
    "schedule": ScheduleEvent,
    "audit": AuditEvent,
    "restore": StoreRestored,
}
PUBLIC_KINDS = tuple(_BASES)
RELAYED_KINDS = ("mission", "account", "conversation")  # each has a Kafka topic
# Each event that may leave, with the kind of its stream.
PUBLIC_EVENTS = {
    name: kind for kind, base in _BASES.items() for name, it in EVENT_TYPES.items() if issubclass(it, base)
} | {EventErased.__name__: "any"}


def event_names(types: Iterable[str]) -> frozenset[str]:
    """A subscriber's filter, with or without the prefix and commas. A misspelt name would match nothing for ever."""
    names = frozenset(name.strip().removeprefix(TYPE_PREFIX) for each in types for name in each.split(","))
    if unknown := names - PUBLIC_EVENTS.keys():
        raise Invalid(f"no event is called {min(unknown)[:100]!r}; /asyncapi.json lists them")
    return names


def to_cloudevent(stored: StoredEvent) -> dict[str, Any]:
    """The event as it may be shown to its workspace."""
    event = to_unredacted_cloudevent(stored)
    event["data"] = server_arguments.hidden_in_event(event["data"])
    return event


def to_unredacted_cloudevent(stored: StoredEvent) -> dict[str, Any]:
    """Built from the stored JSON as it is, so that it also carries events which a newer version wrote."""
    stream, body = str(stored.originator_id), orjson.loads(stored.state)
    workspace = workspace_of(stream)
    event = {
        "specversion": "1.0",
        "id": f"{body['id']}@{body['generation']}" if "generation" in body else body["id"],
        "source": f"/missionlog/{workspace}/{kind_of(stream)}s",
        "type": TYPE_PREFIX + body["type"],
        "subject": subject_of(stream),
        "time": body["time"],
        "datacontenttype": "application/json",
        "sequence": f"{stored.originator_version:010d}",
        "workspace": workspace,
        "actor": body["actor"],
        "schemaversion": body["schema"],
        "correlationid": body["correlation"],
        "data": body["data"],
    }
    if body["cause"]:
        event["causationid"] = body["cause"]
    if "erasure" in body:
        event["erasureid"] = body["erasure"]
    if "token_id" in body:
        event["tokenid"], event["tokenname"] = body["token_id"], body["token_name"]
    return event


def to_message(stored: StoredEvent, max_payload_bytes: int = MAX_PAYLOAD_BYTES) -> bytes:
    """The CloudEvent as one line of JSON. A large payload is left behind, and `dataref` is the API's path to it."""
    event = to_cloudevent(stored)
    if len(stored.state) > max_payload_bytes and len(orjson.dumps(event["data"])) > max_payload_bytes:
        del event["data"]
        kind = kind_of(str(stored.originator_id))
        event["dataref"] = f"/v1/{kind}s/{event['subject']}/events/{stored.originator_version}"
    return orjson.dumps(event)
