"""How the Messages API behaves whatever the model says: what it refuses, how it bills, and how it streams."""

import json
import re
from functools import cache
from hashlib import sha256
from itertools import accumulate

from anthropic import types
from jsonschema import Draft202012Validator, SchemaError

from tests.support import messages_web as web

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}
# The SDK's own request types say which fields exist.
FIELDS = {"stream", "context_management", *types.message_create_params.MessageCreateParamsBase.__annotations__}
BLOCKS = {
    "text": types.TextBlockParam,
    "thinking": types.ThinkingBlockParam,
    "redacted_thinking": types.RedactedThinkingBlockParam,
    "tool_use": types.ToolUseBlockParam,
    "tool_result": types.ToolResultBlockParam,
    **web.BLOCKS,
}
MAX_BREAKPOINTS = 4
MAX_UNIONS = 16
LOOKBACK_BLOCKS = 20
MIN_CACHED_TOKENS = 1024


def as_blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def fingerprint(block):
    return json.dumps({name: value for name, value in block.items() if name != "cache_control"}, sort_keys=True)


def tokens_in(block):
    if media := web.media_in(block):
        return len(media) * web.MEDIA_TOKENS
    return len(fingerprint(block)) // 4


def prompt_of(body):
    """Every block, in the order in which the model reads them."""
    said = [block for message in body["messages"] for block in as_blocks(message["content"])]
    return [*body.get("tools", []), *as_blocks(body.get("system", [])), *said]


def _prefixes(blocks, initial=""):
    """For each place between blocks, a hash of all that comes before it."""
    return list(accumulate(map(fingerprint, blocks), _hash, initial=initial))


def _hash(before, more):
    return sha256((before + more).encode(errors="surrogatepass")).hexdigest()


def signed(body, reply):
    """A thinking block's signature binds its text to all that came before it."""
    blocks = prompt_of(body)
    for block in reply:
        if block["type"] == "thinking":
            block = block | {"signature": _hash(_prefixes(blocks)[-1], block["thinking"])}
        blocks.append(block)
    return blocks[len(blocks) - len(reply) :]


def fault_in(body, context_tokens, paused):
    return next(_faults(body, context_tokens, paused), None)


def _faults(body, context_tokens, paused):
    yield from (f"{name}: Extra inputs are not permitted" for name in body.keys() - FIELDS)
    yield from (f"{name}: Field required" for name in ("model", "messages") if not body.get(name))
    if "max_tokens" not in body:
        yield "max_tokens: Field required"
    if body["max_tokens"] == 0 and (body.get("stream") or "format" in body.get("output_config", {})):
        yield "max_tokens: 0 cannot be used with streaming or structured outputs"
    if body["max_tokens"] and not body.get("stream"):
        yield "this server only streams"
    if re.search("[\ud800-\udfff]", json.dumps(body, ensure_ascii=False)):
        yield "The request body is not valid JSON: no low surrogate in string"
    if body.get("tool_choice", {}).get("type") in ("any", "tool"):
        yield "tool_choice: forced tool use is not supported by this model"
    if body.get("thinking", {}).get("type") == "disabled":
        yield "thinking: cannot be disabled for this model"
    names = [tool["name"] for tool in body.get("tools", [])]
    if len(set(names)) < len(names) or not all(re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", name) for name in names):
        yield "tools: names must be unique, and match ^[a-zA-Z0-9_-]{1,128}$"
    for number, tool in enumerate(body.get("tools", [])):
        if "type" not in tool and (fault := _input_schema_fault(json.dumps(tool["input_schema"]))):
            yield f"tools.{number}.custom.input_schema: {fault}"
    if schema := body.get("output_config", {}).get("format", {}).get("schema"):
        if json.dumps(schema).count('"anyOf":') > MAX_UNIONS:
            yield "output_config.format.schema: too many parameters with union types"
        yield from _schema_faults(schema, schema.get("$defs", {}), ())
    yield from _message_faults(body["messages"], paused)
    yield from web.faults(body)
    prompt = prompt_of(body)
    for block, before in zip(prompt, _prefixes(prompt), strict=False):
        if block.get("type") == "thinking" and block["signature"] != _hash(before, block["thinking"]):
            yield "messages.1.content.0: Invalid `signature` in `thinking` block. It, or what precedes it, was modified"
    if sum("cache_control" in block for block in [body, *prompt]) > MAX_BREAKPOINTS:
        yield f"A maximum of {MAX_BREAKPOINTS} blocks with cache_control may be provided"
    if (tokens := sum(map(tokens_in, prompt))) > context_tokens:
        yield f"prompt is too long: {tokens} tokens > {context_tokens} maximum"


@cache
def _input_schema_fault(text):
    schema = json.loads(text)
    try:
        Draft202012Validator.check_schema(schema, format_checker=None)
    except SchemaError:
        return "JSON schema is invalid. It must match JSON Schema draft 2020-12"
    if schema.get("type") != "object" or schema.keys() & {"oneOf", "allOf", "anyOf"}:
        return "it must be an object, and does not support oneOf, allOf, or anyOf at the top level"
    if not all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in schema.get("properties", ())):
        return "Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'"
    return None


def _message_faults(messages, paused):
    asked, ids = [], []
    for number, message in enumerate(messages):
        blocks = as_blocks(message["content"])
        if not blocks:
            yield f"messages.{number}: all messages must have non-empty content"
        elif blocks[-1]["type"] in ("thinking", "redacted_thinking"):
            yield f"messages.{number}: The final block in an assistant message cannot be `thinking`"
        for block in blocks:
            if unknown := block.keys() - BLOCKS[block["type"]].__annotations__.keys():
                yield f"messages.{number}.{min(unknown)}: Extra inputs are not permitted"
            if block["type"] == "text" and not block["text"].strip():
                yield f"messages.{number}: text content blocks must contain non-whitespace text"
            if block["type"] == "tool_use" and not isinstance(block["input"], dict):
                yield f"messages.{number}.tool_use.input: Input should be a valid dictionary"
            if block["type"] == "tool_use" and not 1 <= len(block["name"]) <= 200:
                yield f"messages.{number}.tool_use.name: String should have 1 to 200 characters"
            if block.get("is_error") and not block["content"]:
                yield f"messages.{number}.tool_result: content cannot be empty if `is_error` is true"
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if sorted(answered) != sorted(asked) or any(b["type"] != "tool_result" for b in blocks[: len(asked)]):
            yield f"messages.{number}: each `tool_use` must have one `tool_result` immediately after"
        asked = [block["id"] for block in blocks if block["type"] == "tool_use"]
        ids += asked
    if len(set(ids)) < len(ids):
        yield "messages.1.content.0: `tool_use` ids must be unique"
    if messages[-1]["role"] != "user" and fingerprint(blocks[-1]) not in paused:
        yield "This model does not support assistant message prefill"


def _schema_faults(schema, definitions, within):
    if name := schema.get("$ref", "").rpartition("/")[2]:
        if name in within:
            yield "output_config.format.schema: recursive schemas are not supported"
        else:
            yield from _schema_faults(definitions[name], definitions, (*within, name))
    if schema.get("type") == "object" and schema.get("additionalProperties") is not False:
        yield "output_config.format.schema: for 'object' type, 'additionalProperties' must be false"
    required = [name in schema.get("required", ()) for name in schema.get("properties", {})]
    if required != sorted(required, reverse=True):  # not refused, but the model may skip it for good
        yield "output_config.format.schema: an optional property stands before a required one"
    for word in schema.keys() & {"minimum", "maximum", "minLength", "maxLength", "maxItems", "oneOf", "not"}:
        yield f"output_config.format.schema: '{word}' is not supported"
    if "anyOf" in schema and schema.keys() & {"type", "properties"}:
        yield "output_config.format.schema: 'anyOf' cannot stand beside 'type' or 'properties'"
    for child in [*schema.get("properties", {}).values(), *schema.get("anyOf", []), schema.get("items")]:
        if child:
            yield from _schema_faults(child, definitions, within)


class Cache:
    """A prefix is written at a breakpoint, and read when it ends at a breakpoint or a few blocks before one."""

    def __init__(self):
        self._written = set()

    def bill(self, body):
        prompt = prompt_of(body)
        settings = json.dumps([body["model"], body.get("thinking"), body.get("output_config", {}).get("effort")])
        prefixes, sizes = _prefixes(prompt, settings), list(accumulate(map(tokens_in, prompt), initial=0))
        marked = [end for end, block in enumerate(prompt, 1) if "cache_control" in block]
        ends = [end for end in marked + [len(prompt)] * ("cache_control" in body) if sizes[end] >= MIN_CACHED_TOKENS]
        near = [place for end in ends for place in range(max(0, end - LOOKBACK_BLOCKS), end + 1)]
        read = max((sizes[place] for place in near if prefixes[place] in self._written), default=0)
        cached = max((sizes[end] for end in ends), default=0)
        self._written.update(prefixes[end] for end in ends)
        return {
            "input_tokens": sizes[-1] - cached + 3,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": cached - read,
        }


def block_events(index, block):
    match block["type"]:
        case "text":
            empty, kind, name, whole = {"text": ""}, "text_delta", "text", block["text"]
        case "thinking":
            empty, kind, name = {"thinking": "", "signature": ""}, "thinking_delta", "thinking"
            whole = block["thinking"]
        case "tool_use" | "server_tool_use":
            empty, kind, name, whole = {"input": {}}, "input_json_delta", "partial_json", block["input"]
            whole = whole if isinstance(whole, str) else json.dumps(whole)
        case "redacted_thinking" | "web_search_tool_result" | "web_fetch_tool_result":
            empty, whole = {}, ""
    yield "content_block_start", {"index": index, "content_block": block | empty}
    for part in filter(None, (whole[: len(whole) // 2], whole[len(whole) // 2 :])):
        yield "content_block_delta", {"index": index, "delta": {"type": kind, name: part}}
    if signature := block.get("signature"):
        yield "content_block_delta", {"index": index, "delta": {"type": "signature_delta", "signature": signature}}
    yield "content_block_stop", {"index": index}
