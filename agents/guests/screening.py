"""What of a guest's request may go to the provider.

Any command in the sandbox can call the gateway. So a request may name only the mission's models, may cost nothing that
is not counted, and may not have the provider reach a host or a stored file on its behalf.
"""

from collections.abc import Sequence
from typing import Any

from missionlog.agents.providers.provider import Block

# Others are dropped, such as those that choose a dearer tier, another model or a remote MCP server.
_PASSED_ON = {
    *("model", "messages", "system", "max_tokens", "tools", "tool_choice", "thinking", "stop_sequences", "metadata"),
    *("temperature", "top_k", "top_p", "output_config", "output_format", "cache_control"),
}
_RUN_BY_THE_GUEST = ("custom", "bash_", "text_editor_", "memory_", "computer_")
_INLINE_SOURCES = ("base64", "text", "content")
LEAST_THINKING_TOKENS = 1_024


class NotPassedOn(Exception):
    """The guest is answered with this error of the Messages API."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def screened(body: Any, models: Sequence[str], web_tools: Sequence[Block]) -> Block:
    """The body to send. `web_tools` are the provider's own that the job may use, as missionlog defines them."""
    try:
        if body["model"] not in models:
            named = f"model {str(body['model'])[:100]!r} is not one of the mission's, which are {', '.join(models)}"
            raise NotPassedOn(403, named)
        if type(body["max_tokens"]) is not int or body["max_tokens"] < 1:
            raise NotPassedOn(400, "max_tokens must be a positive number")
        sent = {name: value for name, value in body.items() if name in _PASSED_ON}
        if "tools" in sent:
            sent["tools"] = [_tool(tool, web_tools) for tool in sent["tools"]]
        _must_be_inline([*body["messages"], {"content": body.get("system")}])
        edits = (body.get("context_management") or {}).get("edits", ())
        if clearing := [edit for edit in edits if edit["type"].startswith("clear_")]:  # others call the model again
            sent["context_management"] = {"edits": clearing}
    except (LookupError, TypeError, AttributeError, RecursionError):
        raise NotPassedOn(400, "the body is not a request of the Messages API") from None
    return sent | {"stream": True}


def _tool(tool: Block, web_tools: Sequence[Block]) -> Block:
    kind = tool.get("type") or "custom"
    if kind.startswith(_RUN_BY_THE_GUEST):
        return {name: value for name, value in tool.items() if name != "max_uses"} | {"name": tool["name"]}
    for ours in web_tools:
        if kind.startswith(ours["name"]):
            return {name: value for name, value in tool.items() if name.endswith("_domains") and value} | ours
    raise NotPassedOn(403, f"this job may not use the provider's tool {kind[:100]!r}")


def _must_be_inline(blocks: Any) -> None:
    for block in blocks if isinstance(blocks, list) else [blocks]:
        if isinstance(block, dict):
            if isinstance(source := block.get("source"), dict) and source.get("type") not in _INLINE_SOURCES:
                raise NotPassedOn(403, "an image or a document must be in the request, and not named by address or id")
            _must_be_inline([source])
            _must_be_inline(block.get("content"))


def limited_to(body: Block, max_tokens: int) -> Block:
    """The API wants a budget for thinking to be less than the reply's."""
    limited, thinking = body | {"max_tokens": max_tokens}, body.get("thinking")
    budget = thinking.get("budget_tokens") if isinstance(thinking, dict) else None
    if isinstance(budget, int) and budget >= max_tokens:
        limited["thinking"] = body["thinking"] | {"budget_tokens": max(max_tokens // 2, LEAST_THINKING_TOKENS)}
        if max_tokens <= LEAST_THINKING_TOKENS:
            del limited["thinking"]
            limited.pop("context_management", None)
    return limited
