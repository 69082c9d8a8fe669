"""The `Provider` for the Messages API."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import anthropic
import httpx2
from anthropic.types import RawMessageStreamEvent

from missionlog.agents.providers.anthropic.errors import NOT_THE_API, meaning_of
from missionlog.agents.providers.anthropic.stream import StreamedReply
from missionlog.agents.providers.config import ModelConfig
from missionlog.agents.providers.errors import PassingFault, Stop
from missionlog.agents.providers.provider import Block, CallLimits, CallProgress, Diagnosis, ModelReply, ModelRequest
from missionlog.domain.mission.outcomes import ProviderRefused

API_URL = "https://api.anthropic.com"
CONNECT_TIMEOUT_S = 10
LOOKUP_TIMEOUT_S = 10
_BREAKPOINT = {"cache_control": {"type": "ephemeral"}}


class AnthropicProvider:
    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        self._options: dict[str, Any] = {
            # Given no key, the SDK would look for other credentials on this machine and send them to the base URL.
            "api_key": config.key or "none",
            "base_url": config.base_url or API_URL,  # or it would take an empty ANTHROPIC_BASE_URL for an address
            "max_retries": 0,  # the gate decides when to try again
        }

    @cached_property
    def _client(self) -> anthropic.AsyncAnthropic:
        return anthropic.AsyncAnthropic(**self._options)

    async def send(self, request: ModelRequest, limits: CallLimits, progress: CallProgress) -> ModelReply:
        if remedy := _misconfigured(self._config):
            raise Stop(ProviderRefused(error=f"no model can be called: {remedy}, and start missionlog again"))
        streamed = StreamedReply(request.model, limits.max_tokens)
        body, timeout = _body(request, limits.max_tokens), httpx2.Timeout(limits.silence_s, connect=CONNECT_TIMEOUT_S)
        try:
            async with await self._client.messages.create(**body, stream=True, timeout=timeout) as events:
                return await self._read(events, streamed, progress)
        except anthropic.APIError as error:
            said = self._config.storable(str(getattr(error, "api_message", None) or error.message))
            raise meaning_of(error, said, request.model) from None
        finally:
            progress.usage = streamed.usage()

    async def _read(
        self, events: anthropic.AsyncStream[RawMessageStreamEvent], streamed: StreamedReply, progress: CallProgress
    ) -> ModelReply:
        storable, has_begun = self._config.storable, False
        try:
            async for event in events:
                streamed.take(event)
                if event.type == "message_start":
                    has_begun = True
                    progress.reply_began()
            if streamed.stop_reason:
                content = streamed.content(storable)
                return ModelReply(content, streamed.stop_reason, storable(streamed.stop_detail), streamed.usage())
            fault = "the stream ended before the reply did"
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):  # the SDK checks no event's shape
            fault = "the stream held an event that is not one of the Messages API"
        if has_begun or events.response.headers.get("content-type", "").startswith("text/event-stream"):
            raise PassingFault(fault)
        raise Stop(ProviderRefused(error=f"{NOT_THE_API} (its answer is not a stream of events)"))

    def diagnose(self, model: str) -> Diagnosis:
        """Looking the model up proves the key."""
        try:
            with anthropic.Anthropic(**self._options, timeout=LOOKUP_TIMEOUT_S) as api:
                found = api.models.retrieve(model)
        except (anthropic.AuthenticationError, anthropic.PermissionDeniedError):
            return Diagnosis("broken", "the provider refuses the key. Correct ANTHROPIC_API_KEY")
        except anthropic.APIStatusError as error:
            return self._failed_lookup(model, error.status_code)
        except (anthropic.APIConnectionError, httpx2.InvalidURL):
            return Diagnosis("broken", "the provider cannot be reached. Check the network and ANTHROPIC_BASE_URL")
        if isinstance(found, str):  # the SDK's answer when the body is not JSON
            return Diagnosis("broken", "what answers is not a model server. Correct ANTHROPIC_BASE_URL")
        return Diagnosis("ok", f"the provider accepts it for {model}")

    def _failed_lookup(self, model: str, status: int) -> Diagnosis:
        base_url = self._config.base_url
        if status == 429 or (status >= 500 and status != 501):
            return Diagnosis("broken", f"the provider answers {status}, so it is busy or down. Try again later")
        if not base_url:
            return Diagnosis("broken", f"looking up {model} gave status {status}. Check MISSIONLOG_MODEL")
        if base_url.rstrip("/").endswith("/v1"):
            return Diagnosis("broken", "ANTHROPIC_BASE_URL ends in /v1, which the SDK adds by itself. Remove it")
        # A local server need not list its models.
        return Diagnosis("ok", f"ANTHROPIC_BASE_URL answers, but cannot confirm the key or {model}")


def _body(request: ModelRequest, max_tokens: int) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": request.model,
        "max_tokens": max_tokens,
        "system": [{"type": "text", "text": request.system, **_BREAKPOINT}],
        "messages": request.messages,
    }
    if request.tools:  # without tools there is no next turn to repay the price of writing to the cache
        body.update(tools=request.tools, messages=_with_breakpoints(request.messages))
    if request.schema:
        schema = anthropic.transform_schema(request.schema)  # the API takes only a part of JSON Schema
        body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    return body


def _misconfigured(config: ModelConfig) -> str | None:
    if not (config.key.isascii() and config.key.isprintable()):
        return "set ANTHROPIC_API_KEY to the key alone, with no curly quotes or line breaks"
    if not config.base_url:
        return None if config.key else "set ANTHROPIC_API_KEY, or ANTHROPIC_BASE_URL for a local server"
    with suppress(httpx2.InvalidURL):
        if httpx2.URL(config.base_url).scheme in ("http", "https"):
            return None
    return "set ANTHROPIC_BASE_URL to an address such as http://127.0.0.1:8080"


def _with_breakpoints(messages: list[Block]) -> list[Block]:
    """The last one writes this prompt. The one before reads the last prompt, however many blocks have come since."""
    marked = list(messages)
    for place in [place for place, message in enumerate(messages) if message["role"] == "user"][-2:]:
        *earlier, last = messages[place]["content"]
        marked[place] = {"role": "user", "content": [*earlier, last | _BREAKPOINT]}
    return marked
