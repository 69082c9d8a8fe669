"""A guest's tool call, put together from its updates."""

import json
import re
from base64 import b64decode
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from acp import schema

from missionlog.agents.providers.provider import Block
from missionlog.domain.shared.wording import brief

ToolUpdate = schema.ToolCallStart | schema.ToolCallUpdate
# The built-in tools whose rules in a profile apply to each kind of call.
_LIKE = {
    "read": ("read_file",),
    "search": ("search_files", "list_files"),
    "edit": ("edit_file", "write_file"),
    "delete": ("edit_file", "write_file"),
    "move": ("edit_file", "write_file"),
    "fetch": ("web_fetch", "web_search"),
}
# The protocol's text is Markdown, so agents put a command's output in a fence, which is no part of that output.
_FENCED = re.compile(r"(`{3,}+)\w*\n(.*)\n\1\n?", re.DOTALL)
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


@dataclass
class GuestCall:
    id: str
    fields: Block = field(default_factory=dict)
    heard_at: float = 0
    is_recorded: bool = False

    def take(self, update: ToolUpdate) -> None:
        self.fields |= update.model_dump(mode="json", exclude_none=True)
        self.heard_at = monotonic()

    @property
    def kind(self) -> str:
        return str(self.fields.get("kind", "other"))

    @property
    def like(self) -> tuple[str, ...]:
        """A call of no known kind may do whatever a command can."""
        return _LIKE.get(self.kind, ("shell",))

    @property
    def name(self) -> str:
        usual = self.like[0] if self.kind in (*_LIKE, "execute") else self.kind
        return brief(self.fields.get("name", ""), 100) or usual

    @property
    def input(self) -> Block:
        if isinstance(given := self.fields.get("raw_input"), dict) and given:
            return given
        shown = ("title", "raw_input", "locations", "content")
        return {name: self.fields[name] for name in shown if self.fields.get(name)}

    @property
    def effect(self) -> Block:
        """Its input, less the words with which a model describes a command anew each time that it runs it."""
        ignored = ("description",) if self.kind == "execute" else ()
        return {name: value for name, value in self.input.items() if name not in ignored}

    @property
    def has_ended(self) -> bool:
        return self.fields.get("status") in ("completed", "failed")

    @property
    def may_write(self) -> bool:
        return self.kind not in ("read", "search", "fetch")

    @property
    def output(self) -> str:
        if shown := "\n".join(filter(None, map(_in_words, self.fields.get("content", ())))):
            return shown
        given = self.fields.get("raw_output", "")
        return given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)

    @property
    def images(self) -> list[Block]:
        """As the built-in tools record them. Their tokens are counted at the gateway."""
        blocks = [each["content"] for each in self.fields.get("content", ()) if each["type"] == "content"]
        return [
            {"media_type": block["mime_type"], "data": block["data"], "pages": 1, "tokens": 0}
            for block in blocks
            if block["type"] == "image" and block["mime_type"] in _IMAGE_TYPES and _is_base64(block["data"])
        ]


def _is_base64(text: str) -> bool:
    try:
        return bool(b64decode(text, validate=True))
    except ValueError:
        return False


def _in_words(content: Any) -> str:
    if content["type"] == "diff":
        return f"Changed {content['path']}"
    return _unfenced(text_in(content["content"])) if content["type"] == "content" else ""


def _unfenced(text: str) -> str:
    fenced = _FENCED.fullmatch(text)
    return fenced[2] if fenced and f"\n{fenced[1]}" not in fenced[2] else text


def text_in(block: Block) -> str:
    return str(block["text"]) if block["type"] == "text" else f"[{block['type']}]"
