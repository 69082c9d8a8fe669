"""A reply, put together from its stream.

The SDK's own accumulator raises on a tool input that is not valid JSON or Unicode, which would lose a reply that has
been paid for.
"""

import json
from collections import defaultdict
from collections.abc import Callable

from anthropic.types import RawMessageStreamEvent

from missionlog.agents.providers.provider import CHARS_A_TOKEN, THINKING, Block
from missionlog.domain.mission.outcomes import Usage

LONGEST_CALLED_NAME = 128
_COUNTS = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cache_read_input_tokens": "cache_read_tokens",
    "cache_creation_input_tokens": "cache_write_tokens",
}
_PIECES = ("text", "thinking", "signature", "partial_json")


class StreamedReply:
    def __init__(self, model: str, max_tokens: int) -> None:
        self._max_tokens = max_tokens
        self._counts = Usage(model=model)
        self._blocks: dict[int, Block] = {}
        self._pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self.stop_reason: str | None = None  # stays None when the stream is cut
        self.stop_detail: str | None = None

    def take(self, event: RawMessageStreamEvent) -> None:
        if event.type == "message_start":
            self._count(event.message.usage)
        elif event.type == "content_block_start":
            self._blocks[event.index] = event.content_block.to_dict(exclude_none=True, warnings=False)
        elif event.type == "content_block_delta":
            for name in _PIECES:
                if piece := getattr(event.delta, name, None):
                    self._pieces[event.index, name].append(str(piece))
        elif event.type == "message_delta":
            self._count(event.usage)
            if event.delta.stop_reason:
                self.stop_reason = str(event.delta.stop_reason)
                self.stop_detail = event.delta.stop_details.explanation if event.delta.stop_details else None

    def _count(self, usage: object) -> None:
        """Each figure is a running total, and may be absent."""
        given = {ours: getattr(usage, theirs, None) for theirs, ours in _COUNTS.items()}
        counts = {name: count for name, count in given.items() if count is not None}
        self._counts = Usage.model_validate(self._counts.model_dump() | counts)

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
            if not is_blank and not is_repeat and (is_untouched or clean["type"] not in THINKING):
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
