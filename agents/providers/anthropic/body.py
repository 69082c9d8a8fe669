"""The body of a request to the Messages API."""

from functools import lru_cache
from typing import Any

import anthropic
import orjson

from missionlog.agents.providers.config import ModelConfig
from missionlog.agents.providers.provider import Block, ModelRequest

CONTEXT_EDITING = "context-management-2025-06-27"
CLEAR_AT_TOKENS = 150_000
RESULTS_KEPT = 8


def betas_of(config: ModelConfig, request: ModelRequest) -> tuple[str, ...]:
    return (CONTEXT_EDITING,) if config.facts.edits_context and request.clears_old_results else ()


def body_of(config: ModelConfig, request: ModelRequest, max_tokens: int) -> list[bytes]:
    """In pieces, as a copy of a long conversation would cost more than all the rest of a turn.

    With `max_tokens` 0 it only refreshes the cache, and cannot be streamed. All else must then be the same.
    """
    ttl = {"ttl": "1h"} if request.caches_for_an_hour else {}
    mark = {"cache_control": {"type": "ephemeral", **ttl}}
    fields: dict[str, Any] = {
        "model": config.model,
        "max_tokens": max_tokens,
        "system": [{"type": "text", "text": request.system, **mark}],
    }
    recent = request.messages
    if max_tokens:
        fields["stream"] = True
    if request.tools:  # without tools there is no next turn to repay the price of writing to the cache
        fields["tools"], recent = request.tools, _with_breakpoints(recent, mark)
    if config.facts.thinks:
        fields["thinking"] = {"type": "adaptive", "display": "summarized"}
    output: Block = {"effort": config.effort} if config.effort else {}
    if request.schema:
        schema = anthropic.transform_schema(request.schema)  # the API takes only a part of JSON Schema
        output["format"] = {"type": "json_schema", "schema": schema}
    if output:
        fields["output_config"] = output
    if betas_of(config, request):
        fields["context_management"] = {"edits": [_clearing(config)]}
    return [b'{"messages":[', *request.encoded, orjson.dumps(recent)[1:], _shared(b"," + orjson.dumps(fields)[1:])]


@lru_cache(maxsize=32)
def _shared(settings: bytes) -> bytes:
    """Most calls that are under way have the same instructions and tools, and need only one copy of them."""
    return settings


def _with_breakpoints(messages: list[Block], mark: Block) -> list[Block]:
    """The last one writes this prompt. The one before reads the last prompt, however many blocks have come since."""
    marked = list(messages)
    for place in [place for place, message in enumerate(messages) if message["role"] == "user"][-2:]:
        *earlier, last = messages[place]["content"]
        marked[place] = {"role": "user", "content": [*earlier, last | mark]}
    return marked


def _clearing(config: ModelConfig) -> Block:
    """What is left must be written to the cache again, so clearing pays only when most of the prompt goes."""
    trigger = min(CLEAR_AT_TOKENS, config.prompt_tokens * 3 // 4)
    return {
        "type": "clear_tool_uses_20250919",
        "trigger": {"type": "input_tokens", "value": trigger},
        "clear_at_least": {"type": "input_tokens", "value": trigger * 2 // 3},
        "keep": {"type": "tool_uses", "value": RESULTS_KEPT},
    }
