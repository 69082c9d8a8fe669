"""A reply, put together from its stream.

The SDK's own accumulator raises on a tool input that is not valid JSON or Unicode, which would lose a reply that has
been paid for.
"""

import json
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from missionlog.agents.providers.provider import CHARS_A_TOKEN, THINKING, Block, ModelReply
from missionlog.domain.mission.outcomes import Usage

LONGEST_CALLED_NAME = 128
NEEDS_ANOTHER_PROMPT = "reasoning_extraction"  # by the provider's docs, no other model should be tried for this refusal
_COUNTS = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cache_read_input_tokens": "cache_read_tokens",
    "cache_creation_input_tokens": "cache_write_tokens",
}
_PIECES = {"text", "thinking", "signature", "partial_json"}


class StreamedReply:
    def __init__(self, model: str, max_tokens: int) -> None:
        self._max_tokens = max_tokens
        self._counts = Usage(model=model)
        self._blocks: dict[int, Block] = {}
        self._pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self.stop_reason: str | None = None  # stays None when the stream is cut
        self._stop_details: Block = {}

    def take(self, event: Block) -> None:
        match event["type"]:
            case "content_block_delta":
                self._take_piece(event["index"], event["delta"])
            case "message_start":
                self._count(event["message"].get("usage") or {})
            case "content_block_start":
                block = event["content_block"]
                self._blocks[event["index"]] = {name: value for name, value in block.items() if value is not None}
            case "message_delta":
                self._count(event.get("usage") or {})
                if reason := event["delta"].get("stop_reason"):
                    self.stop_reason, self._stop_details = str(reason), event["delta"].get("stop_details") or {}

    def _take_piece(self, index: int, delta: Block) -> None:
        for name, piece in delta.items():
            if name in _PIECES and piece:
                self._pieces[index, name].append(str(piece))
            elif name == "citation":
                self._blocks[index].setdefault("citations", []).append(piece)

    def _count(self, usage: Block) -> None:
        """Each figure is a running total, and may be absent."""
        given = {ours: usage.get(theirs) for theirs, ours in _COUNTS.items()}
        given["cache_write_1h_tokens"] = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens")
        given["web_searches"] = (usage.get("server_tool_use") or {}).get("web_search_requests")
        counts = {name: count for name, count in given.items() if count is not None}
        self._counts = Usage.model_validate(vars(self._counts) | counts)

    def reply(self, storable: Callable[[Any], Any]) -> ModelReply:
        assert self.stop_reason
        detail, category = storable(self._stop_details.get("explanation")), self._stop_details.get("category")
        another_may_answer = self.stop_reason == "refusal" and category != NEEDS_ANOTHER_PROMPT
        return ModelReply(self.content(storable), self.stop_reason, detail, self.usage(), another_may_answer)

    def usage(self) -> Usage:
        """The count of output comes last, so that of a cut stream is estimated from what arrived."""
        if self.stop_reason:
            return self._counts
        arrived = sum(len(piece) for pieces in self._pieces.values() for piece in pieces) // CHARS_A_TOKEN
        output = max(self._counts.output_tokens, min(arrived, self._max_tokens))
        return self._counts.model_copy(update={"output_tokens": output})

    def content(self, storable: Callable[[Block], Block]) -> list[Block]:
        """As the log and the API will take it. Thinking is signed with what precedes it, so none follows a change."""
        content: list[Block] = []
        is_untouched = True
        for block in self._as_sent():
            clean = storable(_sendable(block))
            is_blank = clean["type"] == "text" and not clean["text"].strip()
            is_repeat = clean["type"] == "tool_use" and any(clean["id"] == other.get("id") for other in content)
            is_untouched = is_untouched and clean == block and not is_blank and not is_repeat
            if is_blank and content and content[-1]["type"] == "text":  # or cited passages would run together
                content[-1]["text"] += clean["text"]
            elif not is_blank and not is_repeat and (is_untouched or clean["type"] not in THINKING):
                content.append(clean)
        return content

    def _as_sent(self) -> list[Block]:
        blocks = {index: dict(block) for index, block in self._blocks.items()}
        for (index, name), pieces in self._pieces.items():
            if name == "partial_json":
                blocks[index]["input"] = _tool_input("".join(pieces))
            else:
                blocks[index][name] = blocks[index].get(name, "") + "".join(pieces)
        return list(blocks.values())


class KeptReply(StreamedReply):
    """Its events are kept as they came, to be passed on."""

    def __init__(self, model: str, max_tokens: int, events: list[Block]) -> None:
        super().__init__(model, max_tokens)
        self._events = events

    def take(self, event: Block) -> None:
        super().take(event)
        self._events.append(event)


def _sendable(block: Block) -> Block:
    """A model can write a name that the API would not take back."""
    if block["type"] != "tool_use":
        return block
    name = str(block["name"])[:LONGEST_CALLED_NAME] or "_"
    return block | {"id": str(block["id"]), "name": name, "input": dict(block.get("input", {}))}


def _tool_input(text: str) -> Block:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        parsed = None
    return parsed if isinstance(parsed, dict) else {"not_a_json_object": text}
