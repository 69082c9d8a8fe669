"""What a model provider must do. To add one, write a class that does it, and list the class in `PROVIDERS`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple, Protocol

from missionlog.agents.providers.config import ModelConfig
from missionlog.domain.mission.outcomes import Usage

# By name, because an SDK is slow to import and a mission of shell tasks needs none.
PROVIDERS = {"anthropic": "missionlog.agents.providers.anthropic.client:AnthropicProvider"}

# Sessions store messages, tools and stop reasons in the shapes of the Messages API. Another provider translates them.
Block = dict[str, Any]
THINKING = ("thinking", "redacted_thinking")
CHARS_A_TOKEN = 3  # a cautious figure, for estimates


class ModelRequest(NamedTuple):
    model: str
    system: str
    messages: list[Block]
    tools: Sequence[Block] = ()
    schema: Block | None = None  # the JSON Schema that the answer must fit


class ModelReply(NamedTuple):
    content: list[Block]
    stop_reason: str
    stop_detail: str | None
    usage: Usage  # not charged yet, so that it can share a commit with the reply


class CallLimits(NamedTuple):
    max_tokens: int
    silence_s: float  # a call that hears nothing for this long has failed


@dataclass
class CallProgress:
    """How far a call has come. It outlasts a call that fails or is cancelled, so that such a call is charged too."""

    reply_began: Callable[[], None]  # the provider calls this when the first of the reply arrives
    usage: Usage  # the provider sets this however the call ends


class Diagnosis(NamedTuple):
    state: Literal["ok", "broken"]
    detail: str


class Provider(Protocol):
    """It is made from a `ModelConfig`. What it gives or raises has been through `ModelConfig.storable`."""

    async def send(self, request: ModelRequest, limits: CallLimits, progress: CallProgress) -> ModelReply:
        """Try once, with no retry or pause. A failure is one of the exceptions in `errors`."""

    def diagnose(self, model: str) -> Diagnosis:
        """For `missionlog doctor`: whether the model can be called, found out without spending tokens."""


def load_provider(config: ModelConfig) -> Provider:
    provider: Provider = resolve_name(PROVIDERS[config.provider])(config)
    return provider
