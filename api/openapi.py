"""The OpenAPI file. FastAPI describes each route's own input and result, and this adds what all routes share."""

import re
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

import orjson
from fastapi.routing import APIRoute

from missionlog.contracts.models import Problem
from missionlog.domain.shared.access import MAX_NAME_CHARS
from missionlog.domain.shared.errors import Refusal, Unaffordable

Json = dict[str, Any]
SCHEMAS = "#/components/schemas/"

MEANINGS = {
    401: "The token is missing, unknown, expired or revoked",
    402: "The workspace has too few credits",
    403: "The token's role may not do this",
    404: "It does not exist, or belongs to another workspace",
    409: "It cannot be done in this state",
    410: "It was erased",
    413: "The request is too large",
    422: "The input is wrong",
    429: "The workspace has reached one of its limits",
    500: "The server met a fault of its own",
    503: "The database or the host is not available; send the request again",
}
_RETRY_AFTER = {"Retry-After": {"description": "In seconds", "required": True, "schema": {"type": "integer"}}}
ANSWER_HEADERS = {
    401: {"WWW-Authenticate": {"required": True, "schema": {"type": "string"}}},
    429: _RETRY_AFTER,
    503: _RETRY_AFTER,
}
TOKEN_IS_OPTIONAL: Json = {"security": [{}, {"token": []}]}  # the `openapi_extra` of such a route
ON_BEHALF_OF = {
    "name": "On-Behalf-Of",
    "in": "header",
    "description": "The person who is recorded as the actor, and who owns what the request starts",
    "schema": {"type": "string", "minLength": 1, "maxLength": MAX_NAME_CHARS},
}
IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A request that repeats a key of this workspace and route has no second effect",
    "schema": {"type": "string"},
}


def operation_id(route: APIRoute) -> str:
    return route.name


def completed(generated: Json) -> Json:
    document: Json = orjson.loads(re.sub(rb"#/components/schemas/[\w-]+", _plain_reference, orjson.dumps(generated)))
    components = document["components"]
    schemas = {_plain_name(name): schema for name, schema in components["schemas"].items()}
    del schemas["HTTPValidationError"], schemas["ValidationError"]  # FastAPI's errors, which this API never sends
    components["schemas"] = dict(sorted((schemas | {"Problem": Problem.model_json_schema()}).items()))
    statuses = {status for path in document["paths"].values() for item in path.items() for status in _complete(*item)}
    components["responses"] = {f"Problem{status}": _problem(status) for status in sorted(statuses)}
    for schema in _schemas_in(list(components["schemas"].values())):
        _put_default_in_words(schema)
        _type_the_values(schema)
    return document


def _complete(method: str, operation: Json) -> set[int]:
    """Gives the statuses that it can be refused with."""
    statuses, parameters = {413, 422, 500, 503}, operation.setdefault("parameters", [])
    for parameter in parameters:
        _leave_out_null(parameter["schema"])
    if "security" in operation:
        statuses |= {refusal.status for refusal in Refusal.__subclasses__()}
    if operation.get("security") == [{"token": []}]:
        parameters += [ON_BEHALF_OF, IDEMPOTENCY_KEY] if method == "post" else [ON_BEHALF_OF]
    if method == "get":
        statuses.discard(Unaffordable.status)
    for response in operation["responses"].values():
        for media_type, content in response.get("content", {}).items():
            text = {"type": "string"} if media_type.startswith("text/") else {"type": "string", "format": "binary"}
            content.setdefault("schema", text)
    for status in sorted(statuses):
        operation["responses"][str(status)] = {"$ref": f"#/components/responses/Problem{status}"}
    return statuses


def _problem(status: int) -> Json:
    return {
        "description": MEANINGS.get(status, HTTPStatus(status).phrase),
        "headers": ANSWER_HEADERS.get(status, {}),
        "content": {"application/problem+json": {"schema": {"$ref": SCHEMAS + "Problem"}}},
    }


def _plain_name(name: str) -> str:
    """Generators name their types after these."""
    name = re.sub(r"^Page_(\w+)_$", r"\1Page", name.removesuffix("-Output"))
    return name.replace("-Input", "Input")


def _plain_reference(reference: re.Match[bytes]) -> bytes:
    return (SCHEMAS + _plain_name(reference[0].decode().removeprefix(SCHEMAS))).encode()


def _schemas_in(schemas: list[Any]) -> Iterator[Json]:
    for schema in schemas:
        if isinstance(schema, dict):
            yield schema
            yield from _schemas_in([schema.get("items"), schema.get("additionalProperties")])
            yield from _schemas_in([*schema.get("properties", {}).values(), *schema.get("anyOf", ())])


def _put_default_in_words(schema: Json) -> None:
    """Generated clients send a field's default, or require the field. Sent, it would override an agent's preset."""
    if "default" in schema:
        words = f"Default: {orjson.dumps(schema.pop('default')).decode()}"
        schema["description"] = f"{schema['description'].rstrip('.')}. {words}" if "description" in schema else words


def _type_the_values(schema: Json) -> None:
    """Generators ignore `patternProperties`, and so would leave a map's values without a type."""
    for pattern, values in schema.pop("patternProperties", {}).items():
        schema["additionalProperties"] = values
        schema.setdefault("propertyNames", {})["pattern"] = pattern


def _leave_out_null(schema: Json) -> None:
    """A query or a header cannot say null. The parameter is left out instead."""
    choices = [choice for choice in schema.pop("anyOf", ()) if choice != {"type": "null"}]
    if choices:
        schema.update(choices[0] if len(choices) == 1 else {"anyOf": choices})
