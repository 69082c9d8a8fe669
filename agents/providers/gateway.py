"""How the built-in roles call a model: through the gate, to the configured provider."""

import asyncio
import json
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import orjson
from cachetools import LRUCache

from missionlog.agents.job import Job
from missionlog.agents.providers import web
from missionlog.agents.providers.config import ModelConfig, ModelFacts
from missionlog.agents.providers.errors import Stop
from missionlog.agents.providers.gate import Caller, ModelGate, charge
from missionlog.agents.providers.provider import ModelReply, ModelRequest, Provider, load_provider
from missionlog.domain.billing.ceiling import PlannedCall
from missionlog.domain.mission.outcomes import ProviderRefused
from missionlog.domain.mission.spec import ModelRole, Profile
from missionlog.domain.shared.errors import Conflict
from missionlog.domain.workspace.secret_rules import MODEL_KEY

OWN_KEYS_KEPT = 1_000
FRAMING_TOKENS = 1_000  # a provider adds instructions of its own for tools and for an output format


def size_of(value: Any) -> int:
    """In bytes, which bounds the tokens from above: no token is shorter than a byte."""
    try:
        return len(orjson.dumps(value))
    except orjson.JSONEncodeError:  # as for half an emoji
        return len(json.dumps(value))


class ModelCatalogue:
    """The provider, and what it has said of each model. A process asks once."""

    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        self._provider: Provider | None = None
        self._loading = asyncio.Lock()
        self._lookups: dict[str, asyncio.Task[ModelFacts | ProviderRefused | None]] = {}

    async def provider(self) -> Provider:
        async with self._loading:
            if self._provider is None:
                self._provider = await asyncio.to_thread(load_provider, self._config)  # its SDK is slow to import
        return self._provider

    async def facts_of(self, model: str) -> ModelFacts:
        provider = await self.provider()
        if model not in self._lookups:
            self._lookups[model] = asyncio.create_task(provider.look_up(model))
        found = await asyncio.shield(self._lookups[model])
        if isinstance(found, ModelFacts):
            return found
        self._lookups.pop(model, None)
        if found:
            raise Stop(found)
        return provider.assumed_facts(model)


class Gateway:
    """A process makes one. Each job calls through the one that `for_job` and then `for_role` give it."""

    def __init__(self, config: ModelConfig) -> None:
        self.config = config
        self.storable = config.storable
        self.gate = ModelGate(config)
        self._catalogue = ModelCatalogue(config)
        self.provider = self._catalogue.provider
        self._fallback: str | None = None
        self._own: LRUCache[str, Gateway] = LRUCache(OWN_KEYS_KEPT)  # by the id of the key's value

    @property
    def model(self) -> str:
        return self.config.model

    async def for_job(self, job: Caller) -> "Gateway":
        """The one place that chooses whose key pays. A workspace's own has its own gate, and never falls back."""
        workspace = await job.workspace()
        if workspace.deleted_at:  # its key has gone with it
            raise Stop(ProviderRefused(error="the workspace was deleted"))
        value_id = workspace.secrets.get(MODEL_KEY)
        if value_id is None:
            return self
        if value_id not in self._own:
            try:
                key = (await job.secrets([MODEL_KEY])).get(MODEL_KEY)
            except Conflict as unreadable:
                raise Stop(ProviderRefused(error=str(unreadable))) from None
            if key is None:  # it has just been removed
                return self
            self._own.setdefault(value_id, Gateway(self.config.with_own_key(key)))
        return self._own[value_id]

    async def for_role(self, profile: Profile, role: ModelRole) -> "Gateway":
        """Raises `Stop` if any of the agent's models cannot be used, so that the first job finds out, for nothing."""
        facts = {model: await self._catalogue.facts_of(model) for model in profile.models}
        for other, choice in profile.roles.items():
            model = profile.model_for(other)
            if choice.effort and (taken := facts[model].efforts) is not None and choice.effort not in taken:
                levels = f"only {', '.join(taken)}" if taken else "none"
                fault = f"the {other}'s effort is {choice.effort!r}, and model {model} takes {levels}"
                raise Stop(ProviderRefused(error=fault))
        model = profile.model_for(role)
        effort = profile.roles[role].effort if role in profile.roles else None
        # A message that the classifier declines is simply taken to be of medium size.
        fallback = None if role == "classifier" else profile.fallback_model or facts[model].fallback
        return self._for_model(model, effort, facts[model], fallback)

    def _for_model(self, model: str, effort: str | None, facts: ModelFacts, fallback: str | None) -> "Gateway":
        bound = copy(self)
        bound.config = replace(self.config, model=model, effort=effort, facts=facts)
        bound._fallback = None if fallback == model else fallback
        return bound

    async def for_fallback(self, model: str) -> "Gateway":
        facts = await self._catalogue.facts_of(model)
        effort = self.config.effort if self.config.effort in (facts.efforts or ()) else None
        return self._for_model(model, effort, facts, fallback=None)

    async def call(self, job: Caller, request: ModelRequest, most_input: int | None = None) -> ModelReply:
        """`most_input` bounds the prompt's tokens, where the caller knows a closer bound than its size."""
        send = partial((await self.provider()).send, self.config, request)
        reply = await self.gate.call(job, self._planned(request, most_input, self.config.reply_tokens), send)
        if not (reply.another_may_answer and self._fallback):
            return reply
        await charge(job, reply.usage)
        fallback = await self.for_fallback(self._fallback)
        # The other model has its own tokenizer, so the closer bound does not hold for it.
        return (await fallback.call(job, request))._replace(declined_by=self.model)

    async def refresh_cache(self, job: Job, request: ModelRequest, prompt_tokens: int) -> bool:
        """Has the provider read the prompt of an earlier call again, and write nothing. Says whether it did."""
        send = partial((await self.provider()).refresh_cache, self.config, request)
        return await self.gate.call_if_possible(job, self._planned(request, prompt_tokens, 0), send)

    def _planned(self, request: ModelRequest, most_input: int | None, max_tokens: int) -> PlannedCall:
        most_input = most_input or size_of(list(request._replace(encoded=()))) + sum(map(len, request.encoded))
        tools = request.tools if max_tokens else ()  # a refresh of the cache runs none
        return PlannedCall(
            self.model,
            web.most_input_with(tools, most_input + FRAMING_TOKENS),
            max_tokens,
            most_searches=web.uses_in(tools, "web_search"),
            caches_for_an_hour=request.caches_for_an_hour,
        )
