"""The scripted server's Models API, and the fields of a request that only some models take."""

import json
from urllib.parse import unquote, urlsplit

from anthropic import types
from anthropic.types import beta

from tests.support import messages_rules as rules

CLEARED = "[This result was cleared.]"


def model(max_tokens=128_000, context_tokens=1_000_000, *, is_current=True, fallbacks=(), lifecycle="active"):
    """An older model neither thinks adaptively nor takes an effort."""
    yes, if_current = {"supported": True}, {"supported": is_current}
    return {
        "type": "model",
        "lifecycle": lifecycle,
        "max_tokens": max_tokens,
        "max_input_tokens": context_tokens,
        "allowed_fallback_models": list(fallbacks),
        "capabilities": {
            "effort": if_current | dict.fromkeys(("low", "medium", "high", "xhigh", "max"), if_current),
            "thinking": yes | {"types": {"adaptive": if_current}},
            "context_management": yes | {"clear_tool_uses_20250919": yes},
            "server_tools": yes | {"web_search": yes},
            "image_input": yes,
            "pdf_input": yes,
        },
    }


CLAUDE = {
    "claude-opus-5-5": model(fallbacks=["claude-opus-5", "claude-opus-4-8"]),
    "claude-opus-5": model(fallbacks=["claude-opus-4-8"]),
    "claude-sonnet-5-5": model(),
    "claude-haiku-4-5": model(64_000, 200_000, is_current=False),
}


def answer_to(path, betas, models):
    """None stands for 404."""
    left_out = () if "server-side-fallback" in betas else ("allowed_fallback_models",)
    described = {
        name: {"id": name} | {field: value for field, value in facts.items() if field not in left_out}
        for name, facts in (models or {}).items()
    }
    if urlsplit(path).path == "/v1/models":
        return {"data": list(described.values()), "has_more": False} if described else None
    return described.get(unquote(urlsplit(path).path.removeprefix("/v1/models/")))


def fault_in(request, models):
    return next(_faults(request, models), None)


def _extras(path, value, shape):
    return (f"{path}.{name}: Extra inputs are not permitted" for name in value.keys() - shape.__annotations__.keys())


def _faults(request, models):
    body = request.body
    thinking, output = body.get("thinking", {}), body.get("output_config", {})
    if thinking.get("type") == "adaptive":
        yield from _extras("thinking", thinking, types.ThinkingConfigAdaptiveParam)
    yield from _extras("output_config", output, types.OutputConfigParam)
    if "context_management" in body and "context-management-2025-06-27" not in request.headers.get(
        "anthropic-beta", ""
    ):
        yield "context_management: Extra inputs are not permitted"
    if edit := _clearing(body):
        yield from _extras("context_management.edits.0", edit, beta.BetaClearToolUses20250919EditParam)
    lasting = [block["cache_control"].get("ttl") == "1h" for block in rules.prompt_of(body) if "cache_control" in block]
    if lasting != sorted(lasting, reverse=True):
        yield "a ttl='1h' cache_control block must not come after a ttl='5m' one"
    if not models:
        return
    facts = models[body["model"]]
    if body["max_tokens"] > facts["max_tokens"]:
        yield f"max_tokens: {body['max_tokens']} > {facts['max_tokens']}, the maximum for {body['model']}"
    if thinking.get("type") == "adaptive" and not facts["capabilities"]["thinking"]["types"]["adaptive"]["supported"]:
        yield "adaptive thinking is not supported on this model"
    if "effort" in output and not facts["capabilities"]["effort"].get(output["effort"], {}).get("supported"):
        yield "This model does not support the effort parameter"


def _clearing(body):
    edits = body.get("context_management", {}).get("edits", ())
    return next((edit for edit in edits if edit["type"] == "clear_tool_uses_20250919"), None)


def edited(body):
    """The request as the model reads it, with its older tool results cleared if it asks for that."""
    edit = _clearing(body)
    if not edit or sum(map(rules.tokens_in, rules.prompt_of(body))) <= edit["trigger"]["value"]:
        return body
    cleared = json.loads(json.dumps(body))
    old = [block for block in rules.prompt_of(cleared) if block.get("type") == "tool_result"][: -edit["keep"]["value"]]
    if sum(map(rules.tokens_in, old)) < edit["clear_at_least"]["value"]:
        return body
    for block in old:
        block["content"] = CLEARED
    return cleared


def as_displayed(body, blocks, models):
    """Claude's thinking comes back empty unless a summary is asked for."""
    if not models or body.get("thinking", {}).get("display") == "summarized":
        return blocks
    return [block | {"thinking": ""} if block["type"] == "thinking" else block for block in blocks]


def cache_creation(request):
    is_lasting = any(block.get("cache_control", {}).get("ttl") == "1h" for block in rules.prompt_of(request.body))
    written = request.usage["cache_creation_input_tokens"]
    lasting = written if is_lasting else 0
    return {"cache_creation": {"ephemeral_1h_input_tokens": lasting, "ephemeral_5m_input_tokens": written - lasting}}
