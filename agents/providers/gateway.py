"""How the built-in roles call a model: through the gate, to the configured provider."""

import asyncio
import json
from functools import partial
from typing import Any

from missionlog.agents.providers.config import ModelConfig
from missionlog.agents.providers.gate import Caller, ModelGate
from missionlog.agents.providers.provider import ModelReply, ModelRequest, Provider, load_provider

FRAMING_TOKENS = 1_000  # a provider adds instructions of its own for tools and for an output format


def size_of(value: Any) -> int:
    """In bytes, which bounds the tokens from above: no token is shorter than a byte."""
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


class Gateway:
    def __init__(self, config: ModelConfig) -> None:
        self.config = config
        self.storable = config.storable
        self._gate = ModelGate(config)
        self._provider: Provider | None = None
        self._loading = asyncio.Lock()

    async def call(self, job: Caller, request: ModelRequest, most_input: int | None = None) -> ModelReply:
        """`most_input` bounds the prompt's tokens, where the caller knows a closer bound than its size."""
        async with self._loading:
            if self._provider is None:
                self._provider = await asyncio.to_thread(load_provider, self.config)  # its SDK is slow to import
        most_input = (most_input or size_of(request)) + FRAMING_TOKENS
        send = partial(self._provider.send, request)
        return await self._gate.call(job, request.model, most_input, self.config.max_tokens, send)
