"""The one way to a model. Every call is allowed by the budget first, and charged however it ends."""

import asyncio
import json
from collections.abc import AsyncIterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import anthropic
import httpx2
from anthropic.types import RawMessageStreamEvent

from missionlog.agents.job import Classification, Job
from missionlog.agents.providers.config import ModelConfig
from missionlog.agents.providers.errors import PassingFault, Stop, meaning_of
from missionlog.agents.providers.stream import Block, Streamed
from missionlog.agents.roles.text import storable
from missionlog.domain.mission.outcomes import ProviderRefused, Usage

API_URL = "https://api.anthropic.com"
FRAMING_TOKENS = 1_000  # the API adds instructions of its own for tools and for an output format
SHORTEST_SECRET = 12  # a shorter key is a local server's placeholder, such as "none", and an ordinary word
_BREAKPOINT = {"cache_control": {"type": "ephemeral"}}


class Request(NamedTuple):
    model: str
    system: str
    messages: list[Block]
    tools: Sequence[Block] = ()
    schema: Block | None = None


class Reply(NamedTuple):
    content: list[Block]
    stop_reason: str
    stop_detail: str | None
    usage: Usage  # not charged yet, so that it can share a commit with the reply


def size_of(value: Any) -> int:
    """In bytes, which bounds the tokens from above: no token is shorter than a byte."""
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


class Gateway:
    def __init__(self, config: ModelConfig) -> None:
        self.config = config
        self._secret = config.key if len(config.key) >= SHORTEST_SECRET else None

    @cached_property
    def _client(self) -> anthropic.AsyncAnthropic:
        timeout = httpx2.Timeout(self.config.silence_s, connect=10)
        return anthropic.AsyncAnthropic(**client_options(self.config), timeout=timeout)

    def storable(self, value: Any) -> Any:
        return storable(value, self._secret)

    async def call(self, job: Job | Classification, request: Request, most_input: int | None = None) -> Reply:
        """`most_input` bounds the prompt's tokens, where the caller knows a closer bound than its size."""
        if remedy := _misconfigured(self.config):
            raise Stop(ProviderRefused(error=f"no model can be called: {remedy}, and start missionlog again"))
        most_input = (most_input or size_of(request)) + FRAMING_TOKENS
        delays = list(self.config.retry_delays_s)
        while True:
            if not isinstance(allowed := await job.allow_call(request.model, most_input, self.config.max_tokens), int):
                raise Stop(allowed)
            try:
                return await self._call_once(job, request)
            except PassingFault as fault:
                if not delays:
                    tries = len(self.config.retry_delays_s) + 1
                    error = f"the provider failed {tries} times in a row, the last with: {self.storable(str(fault))}"
                    raise Stop(ProviderRefused(error=error)) from None
            await asyncio.sleep(delays.pop(0))

    async def _call_once(self, job: Job | Classification, request: Request) -> Reply:
        streamed = Streamed(request.model, self.config.max_tokens)
        try:
            async with await self._client.messages.create(**self._body(request), stream=True) as events:
                content = await self._read(events, streamed)
        except asyncio.CancelledError:
            charge_with_outcome(job, streamed.usage())
            raise
        except Exception as error:
            await _charge_failure(job, streamed.usage())
            if isinstance(error, anthropic.APIError):
                raise self._meaning_of(error, job, request.model) from None
            raise
        assert streamed.stop_reason
        return Reply(content, streamed.stop_reason, self.storable(streamed.stop_detail), streamed.usage())

    async def _read(self, events: AsyncIterable[RawMessageStreamEvent], streamed: Streamed) -> list[Block]:
        try:
            async for event in events:
                streamed.take(event)
            if streamed.stop_reason is None:
                raise PassingFault("the stream ended before the reply did")
            return streamed.content(self.storable)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):  # the SDK checks no event's shape
            raise PassingFault("the stream held an event that is not one of the Messages API") from None

    def _meaning_of(self, error: anthropic.APIError, job: Job | Classification, model: str) -> Exception:
        said = self.storable(str(getattr(error, "api_message", None) or error.message))
        return meaning_of(error, said, model, job.now() if isinstance(job, Job) else job.lease.started_at)

    def _body(self, request: Request) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": request.model,
            "max_tokens": self.config.max_tokens,
            "system": [{"type": "text", "text": request.system, **_BREAKPOINT}],
            "messages": request.messages,
        }
        if request.tools:  # without tools there is no next turn to repay the price of writing to the cache
            body.update(tools=request.tools, messages=_with_breakpoints(request.messages))
        if request.schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}}
        return body


def client_options(config: ModelConfig) -> dict[str, Any]:
    return {
        # Given no key, the SDK would look for other credentials on this machine and send them to the base URL.
        "api_key": config.key or "none",
        "base_url": config.base_url or API_URL,  # or it would take an empty ANTHROPIC_BASE_URL for an address
        "max_retries": 0,  # it would sleep through any retry-after, holding the job's slot
    }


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


def charge_with_outcome(job: Job | Classification, usage: Usage) -> None:
    """For a job that cannot checkpoint: one that is being cancelled, or a classification."""
    earlier = job.last_usage or Usage()
    counts = usage.model_dump(exclude={"model"})
    job.last_usage = Usage(model=usage.model, **{name: n + getattr(earlier, name) for name, n in counts.items()})


async def _charge_failure(job: Job | Classification, usage: Usage) -> None:
    if not isinstance(job, Job):
        charge_with_outcome(job, usage)
    elif usage.total:
        await job.record(usage=usage)
    else:
        await job.release_call()
