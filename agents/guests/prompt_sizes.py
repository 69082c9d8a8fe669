"""An upper bound on the tokens of a guest's prompt, which is set aside from a budget before the call is made.

No token is shorter than a byte, but most are four. So what the provider has counted before is taken at that count, or
a long conversation would be stopped with much of the budget left.
"""

from collections import Counter, deque
from typing import Any

import orjson

from missionlog.agents.providers.provider import Block

CALLS_KEPT = 8  # a guest has side calls and sub-agents, each with a conversation of its own

Parts = Counter[tuple[int, int]]  # how often each block occurs, by its hash and its size


def parts_of(body: Block) -> Parts:
    blocks = [*body.get("tools", ()), *_blocks(body.get("system", [])), body.get("output_config")]
    for message in body["messages"]:
        blocks += _blocks(message.get("content") if isinstance(message, dict) else message)
    encoded = [orjson.dumps(_unmarked(block)) for block in [*blocks, body.get("output_format")]]
    return Counter((hash(each), len(each)) for each in encoded)


def _blocks(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [{"type": "text", "text": content}]


def _unmarked(block: Any) -> Any:
    """The marks for the cache move with each turn."""
    return {name: block[name] for name in block if name != "cache_control"} if isinstance(block, dict) else block


class PromptSizes:
    def __init__(self) -> None:
        self._counted: deque[tuple[str, Parts, int]] = deque(maxlen=CALLS_KEPT)

    def most_tokens(self, model: str, parts: Parts) -> int:
        closer = [tokens + _size(parts - earlier) for other, earlier, tokens in self._counted if other == model]
        return min([_size(parts), *closer])

    def note(self, model: str, parts: Parts, tokens: int) -> None:
        self._counted.append((model, parts, tokens))


def _size(parts: Parts) -> int:
    return sum(size * count for (_, size), count in parts.items())
