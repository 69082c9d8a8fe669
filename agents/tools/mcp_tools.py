"""An MCP server's tools, in the form that the Messages API takes. It refuses a whole request for one bad tool."""

import re
from base64 import b64decode
from contextlib import suppress
from hashlib import sha256
from typing import TYPE_CHECKING, NamedTuple

from missionlog.agents.providers.provider import Block
from missionlog.domain.shared.wording import brief

if TYPE_CHECKING:
    from mcp.types import ContentBlock, Tool

LONGEST_NAME = 64
_PROPERTY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_NOT_AT_THE_ROOT = ("anyOf", "oneOf", "allOf", "$schema")  # the server still holds its tool's input to the whole


class RemoteTool(NamedTuple):
    server: str
    name: str  # as its server knows it
    definition: Block


def offered(server: str, tool: "Tool") -> RemoteTool:
    schema = {word: part for word, part in tool.input_schema.items() if word not in _NOT_AT_THE_ROOT}
    definition = {
        "name": _safe(f"{server}__{tool.name}"),
        "description": tool.description or "",
        "input_schema": schema | {"type": "object"},
    }
    return RemoteTool(server, tool.name, definition)


def _safe(name: str) -> str:
    """One that has to change is kept distinct by a hash."""
    safe = re.sub(r"[^a-zA-Z0-9_-]", "_", name)
    if safe == name and len(name) <= LONGEST_NAME:
        return name
    return f"{safe[: LONGEST_NAME - 9]}_{sha256(name.encode(errors='replace')).hexdigest()[:8]}"


def fault_in(tool: RemoteTool) -> str | None:
    from jsonschema import Draft202012Validator, SchemaError  # type: ignore[import-untyped]  # of the `mcp` extra

    schema = tool.definition["input_schema"]
    try:
        Draft202012Validator.check_schema(schema, format_checker=None)  # a pattern need not be one of Python's
    except SchemaError as error:
        return f"its input is not described in JSON Schema 2020-12: {brief(error.message)}"
    refused = [name for name in schema.get("properties", ()) if not _PROPERTY.fullmatch(name)]
    return f"the provider does not take a parameter named {brief(refused[0])!r}" if refused else None


def content_of(part: "ContentBlock") -> str | bytes:
    """One part of a tool's result: its text, or the bytes of an image or a PDF."""
    held = getattr(part, "resource", part)
    if (getattr(held, "mime_type", None) or "").startswith(("image/", "application/pdf")):
        with suppress(ValueError):
            if content := b64decode(getattr(held, "blob", None) or getattr(held, "data", "")):
                return content
    return getattr(held, "text", None) or f"[{part.type} content is not shown]"
