"""The AsyncAPI document, generated from the event classes."""

from functools import cache
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from missionlog.contracts.models import CloudEvent
from missionlog.domain.shared.event import EVENT_TYPES
from missionlog.store.log.cloudevent import PUBLIC_EVENTS, RELAYED_KINDS, TYPE_PREFIX

router = APIRouter(tags=["events"])


class _OpenSchemas(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        """A later version may add a field, and a subscriber's validator should let it pass."""
        generated = super().model_schema(schema)
        generated.pop("additionalProperties", None)
        return generated

    def field_is_required(self, field: Any, total: bool) -> bool:
        """An event that an earlier version wrote lacks the fields that were added since, which have defaults."""
        return bool(field["schema"]["type"] != "default") and super().field_is_required(field, total)


@router.get("/asyncapi.json")
async def get_asyncapi() -> dict[str, Any]:
    """Every event that a subscriber can receive, and the ways to receive it."""
    return document()


@cache
def document() -> dict[str, Any]:
    models: list[type[BaseModel]] = [CloudEvent, *(EVENT_TYPES[name] for name in PUBLIC_EVENTS)]
    _, schemas = models_json_schema(
        [(model, "serialization") for model in models],
        ref_template="#/components/schemas/{model}",
        schema_generator=_OpenSchemas,
    )
    channels = {
        "stream": _channel("/v1/events/stream", "Server-sent events, one CloudEvent a message."),
        "webhook": _channel(None, "A POST to the webhook's URL, signed as Standard Webhooks."),
        **{
            f"{kind}s": _channel(f"missionlog.{kind}s", "A Kafka topic in structured mode, keyed by `subject`.", kind)
            for kind in RELAYED_KINDS
        },
    }
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "missionlog", "version": "1", "description": "Each event is a CloudEvent 1.0 in JSON."},
        "defaultContentType": "application/cloudevents+json",
        "channels": channels,
        "operations": {
            f"send_{name}": {"action": "send", "channel": {"$ref": f"#/channels/{name}"}} for name in channels
        },
        "components": {"schemas": schemas["$defs"], "messages": {name: _message(name) for name in PUBLIC_EVENTS}},
    }


def _channel(address: str | None, description: str, kind: str | None = None) -> dict[str, Any]:
    names = [name for name, its_kind in PUBLIC_EVENTS.items() if kind is None or its_kind in (kind, "restore", "any")]
    messages = {name: {"$ref": f"#/components/messages/{name}"} for name in names}
    return {"address": address, "description": description, "messages": messages}


def _message(name: str) -> dict[str, Any]:
    own = {
        "type": "object",
        "properties": {"type": {"const": TYPE_PREFIX + name}, "data": {"$ref": f"#/components/schemas/{name}"}},
        "oneOf": [{"required": ["data"]}, {"required": ["dataref"]}],
    }
    return {
        "name": TYPE_PREFIX + name,
        "summary": " ".join((EVENT_TYPES[name].__doc__ or "").split()),
        "payload": {"allOf": [{"$ref": "#/components/schemas/CloudEvent"}, own]},
    }
