"""The `Provider` for the Messages API."""

import asyncio
import weakref
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager
from functools import lru_cache
from typing import Any

import anthropic
import httpx2
import orjson

from missionlog.agents.providers.anthropic import models, platforms
from missionlog.agents.providers.anthropic.body import betas_of, body_of
from missionlog.agents.providers.anthropic.errors import NOT_THE_API, meaning_of
from missionlog.agents.providers.anthropic.events import Events
from missionlog.agents.providers.anthropic.http import Pieces
from missionlog.agents.providers.anthropic.stream import KeptReply, StreamedReply
from missionlog.agents.providers.config import ModelConfig, ModelFacts
from missionlog.agents.providers.errors import PassingFault, Stop
from missionlog.agents.providers.provider import (
    CallLimits,
    CallProgress,
    GuestRequest,
    ModelReply,
    ModelRequest,
    ProviderHealth,
)
from missionlog.domain.mission.outcomes import ProviderRefused

MESSAGES = "/v1/messages"
CONNECT_TIMEOUT_S = 10
REFRESH_TIMEOUT_S = 60
MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, RecursionError)  # the SDK checks no event's shape
_closers: set[asyncio.Task[None]] = set()


class AnthropicProvider:
    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        self._is_cloud = config.provider in platforms.CLOUDS
        self._made: anthropic.AsyncAnthropic | None = None
        self._address = MESSAGES

    @property
    def _client(self) -> anthropic.AsyncAnthropic:
        if self._made is None or self._made.is_closed():
            if remedy := platforms.misconfigured(self._config):
                raise Stop(ProviderRefused(error=f"no model can be called: {remedy}, and start missionlog again"))
            with self._signing_in():
                self._made = platforms.client_for(self._config)
            if not self._is_cloud:  # or the SDK would join the two for each call; a cloud's client goes by the path
                self._address = str(self._made.base_url).rstrip("/") + MESSAGES
            _closers.add(closer := asyncio.create_task(_close_with_the_loop(self._made)))
            closer.add_done_callback(_closers.discard)
            weakref.finalize(self, _close_soon, closer)  # as when a workspace has replaced its key
        return self._made

    @contextmanager
    def _signing_in(self) -> Iterator[None]:
        """Each cloud's library has exceptions of its own for credentials that are missing or refused."""
        try:
            yield
        except anthropic.APIError:
            raise
        except Exception as error:
            said = self._config.storable(str(error))
            remedy = f"check {platforms.credentials_name(self._config)}"
            raise Stop(ProviderRefused(error=f"no model can be called: {remedy} ({said})")) from None

    @contextmanager
    def _explained(self, model: str) -> Iterator[None]:
        try:
            yield
        except anthropic.APIError as error:
            said = self._config.storable(str(getattr(error, "api_message", None) or error.message))
            raise meaning_of(error, said, model, platforms.credentials_name(self._config)) from None

    async def _post(self, body: Sequence[bytes], silence_s: float, betas: Sequence[str], stream: bool) -> Any:
        """Gives the response, unread, if it is a stream, and otherwise its JSON."""
        client = self._client
        headers = {"anthropic-beta": ",".join(betas)} if betas else {}
        sent: dict[str, Any]
        if self._config.provider in platforms.REWRITE_THE_BODY:
            sent = {"body": orjson.loads(b"".join(body))}
        elif self._is_cloud:  # its client may sign the body
            sent = {"content": b"".join(body)}
        else:
            sent, headers["content-length"] = {"content": Pieces(body)}, str(sum(map(len, body)))
        # The SDK would work out a default for each of the last three. The API has no use for the key.
        options: anthropic.RequestOptions = {
            "timeout": _timeout(silence_s),
            "headers": headers,
            "params": {},
            "max_retries": 0,
            "idempotency_key": "",
        }
        answer: Any = httpx2.Response if stream else object
        with self._signing_in():
            return await client.post(self._address, **sent, options=options, cast_to=answer, stream=stream)

    @asynccontextmanager
    async def events(
        self, body: Sequence[bytes], model: str, silence_s: float, betas: Sequence[str] = ()
    ) -> AsyncIterator[Events]:
        """Sends a request that asks for a stream. A failure, then or later, is one of the exceptions in `errors`."""
        with self._explained(model):
            async with aclosing(await self._post(body, silence_s, betas, stream=True)) as response:
                yield Events(response)

    async def send(
        self, config: ModelConfig, request: ModelRequest, limits: CallLimits, progress: CallProgress
    ) -> ModelReply:
        streamed = StreamedReply(config.model, limits.max_tokens)
        body = body_of(config, request, limits.max_tokens)
        try:
            async with self.events(body, config.model, limits.silence_s, betas_of(config, request)) as events:
                return await self._read(events, streamed, progress)
        finally:
            progress.usage = streamed.usage()

    async def forward(self, request: GuestRequest, limits: CallLimits, progress: CallProgress) -> ModelReply:
        model = request.body["model"]
        streamed = KeptReply(model, limits.max_tokens, request.events)
        try:
            async with self.events([orjson.dumps(request.body)], model, limits.silence_s, request.betas) as events:
                return await self._read(events, streamed, progress)
        finally:
            progress.usage = streamed.usage()

    async def _read(self, events: Events, streamed: StreamedReply, progress: CallProgress) -> ModelReply:
        has_begun = False
        try:
            async for arrived in events:
                for event in arrived:
                    streamed.take(event)
                    if event["type"] == "message_start":
                        has_begun = True
                        progress.reply_began()
            if streamed.stop_reason:
                return streamed.reply(self._config.storable)
            fault = "the stream ended before the reply did"
        except MISSHAPEN:
            fault = "the stream held an event that is not one of the Messages API"
        if has_begun or events.response.headers.get("content-type", "").startswith("text/event-stream"):
            raise PassingFault(fault)
        raise Stop(ProviderRefused(error=f"{NOT_THE_API} (its answer is not a stream of events)"))

    async def refresh_cache(
        self, config: ModelConfig, request: ModelRequest, limits: CallLimits, progress: CallProgress
    ) -> ModelReply:
        with self._explained(config.model):
            body = body_of(config, request, max_tokens=0)
            message = await self._post(body, REFRESH_TIMEOUT_S, betas_of(config, request), stream=False)
        counted = StreamedReply(config.model, max_tokens=0)
        try:
            counted.take({"type": "message_start", "message": message})
        except MISSHAPEN:
            raise PassingFault("the answer is not a message") from None
        progress.usage = counted.usage()
        return ModelReply([], "max_tokens", None, progress.usage)

    def assumed_facts(self, model: str) -> ModelFacts:
        """A local server may answer to any name, so there a name says nothing."""
        return models.facts_by_name(model) if self._is_cloud or not self._config.base_url else ModelFacts()

    async def look_up(self, model: str) -> ModelFacts | ProviderRefused | None:
        if self._config.provider.startswith("bedrock") and model.startswith("claude-"):
            remedy = "set MISSIONLOG_MODEL and MISSIONLOG_SMALL_MODEL to its ids, which have `anthropic.` in them"
            return ProviderRefused(error=f"Bedrock does not know model {model!r}; {remedy}")
        if self._is_cloud:
            return self.assumed_facts(model)
        try:
            return models.facts_in(await models.described(self._client, model), model)
        except anthropic.NotFoundError:
            return await models.unknown_model(self._client, model) or self.assumed_facts(model)
        except anthropic.APIStatusError as error:
            return self.assumed_facts(model) if error.status_code in (400, 405, 501) else None
        except (anthropic.AnthropicError, Stop, ValueError):
            return None  # the call itself will name the fault, or wait for it to pass

    async def diagnose(self, model: str) -> ProviderHealth:
        """Looking the model up proves the key."""
        try:
            client = self._client
            if isinstance(found := await self.look_up(model), ProviderRefused):
                return ProviderHealth("broken", f"{found.error}. Check MISSIONLOG_MODEL")
            if self._is_cloud:
                return ProviderHealth(
                    "ok", f"{self._config.provider} is set up, but only a call can confirm it for {model}"
                )
            with self._signing_in():
                description = await models.described(client, model)
        except Stop as stop:
            return ProviderHealth("broken", getattr(stop.outcome, "error", ""))
        except (anthropic.AuthenticationError, anthropic.PermissionDeniedError):
            name = platforms.credentials_name(self._config)
            return ProviderHealth("broken", f"the provider refuses the key. Correct {name}")
        except anthropic.APIStatusError as error:
            return self._failed_lookup(model, error.status_code)
        except anthropic.APIConnectionError:
            return ProviderHealth("broken", "the provider cannot be reached. Check the network and ANTHROPIC_BASE_URL")
        if isinstance(description, str):  # the SDK's answer when the body is not JSON
            return ProviderHealth("broken", "what answers is not a model server. Correct ANTHROPIC_BASE_URL")
        return ProviderHealth("ok", f"the provider accepts it for {model}")

    def _failed_lookup(self, model: str, status: int) -> ProviderHealth:
        base_url = self._config.base_url
        if status == 429 or (status >= 500 and status != 501):
            return ProviderHealth("broken", f"the provider answers {status}, so it is busy or down. Try again later")
        if not base_url:
            return ProviderHealth("broken", f"looking up {model} gave status {status}. Check MISSIONLOG_MODEL")
        if base_url.rstrip("/").endswith("/v1"):
            return ProviderHealth("broken", "ANTHROPIC_BASE_URL ends in /v1, which the SDK adds by itself. Remove it")
        # A local server need not list its models.
        return ProviderHealth("ok", f"ANTHROPIC_BASE_URL answers, but cannot confirm the key or {model}")


@lru_cache(maxsize=16)
def _timeout(silence_s: float) -> httpx2.Timeout:
    return httpx2.Timeout(silence_s, connect=CONNECT_TIMEOUT_S)


async def _close_with_the_loop(client: anthropic.AsyncAnthropic) -> None:
    """A loop that ends cancels its tasks. Unlike httpx, aiohttp complains of connections that are left open."""
    async with client:
        await asyncio.Future()


def _close_soon(closer: asyncio.Task[None]) -> None:
    """The garbage collector may call this on any thread."""
    if not closer.get_loop().is_closed():
        closer.get_loop().call_soon_threadsafe(closer.cancel)
