"""What a model provider must do. To add one, write a class that does it, and list the class in `PROVIDERS`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple, Protocol

from missionlog.agents.providers.config import ModelConfig, ModelFacts
from missionlog.domain.mission.outcomes import ProviderRefused, Usage

# By name, because an SDK is slow to import and a mission of shell tasks needs none.
PROVIDERS = dict.fromkeys(
    ("anthropic", "bedrock", "bedrock-mantle", "vertex", "foundry"),
    "missionlog.agents.providers.anthropic.client:AnthropicProvider",
)

# Sessions store messages, tools and stop reasons in the shapes of the Messages API. Another provider translates them.
Block = dict[str, Any]
THINKING = ("thinking", "redacted_thinking")
CHARS_A_TOKEN = 3  # a cautious figure, for estimates


class ModelRequest(NamedTuple):
    system: str
    messages: list[Block]
    tools: Sequence[Block] = ()
    schema: Block | None = None  # the JSON Schema that the answer must fit
    encoded: Sequence[bytes] = ()  # the messages that come before `messages`, as JSON with a comma after each
    caches_for_an_hour: bool = False
    clears_old_results: bool = False  # the provider may, once the prompt is large


class ModelReply(NamedTuple):
    content: list[Block]
    stop_reason: str
    stop_detail: str | None
    usage: Usage  # not charged yet, so that it can share a commit with the reply
    another_may_answer: bool = False  # it is a refusal, of a kind that another model may not make
    declined_by: str | None = None  # the model that was asked first, if this is the answer of its fallback


class GuestRequest(NamedTuple):
    """A call that a guest has written itself, for the Messages API."""

    body: Block  # it asks for a stream
    betas: Sequence[str]
    events: list[Block]  # the provider adds the reply's here, as they come


class CallLimits(NamedTuple):
    max_tokens: int
    silence_s: float  # a call that hears nothing for this long has failed


@dataclass
class CallProgress:
    """How far a call has come. It outlasts a call that fails or is cancelled, so that such a call is charged too."""

    reply_began: Callable[[], None]  # the provider calls this when the first of the reply arrives
    usage: Usage  # the provider sets this however the call ends


class ProviderHealth(NamedTuple):
    state: Literal["ok", "broken"]
    detail: str


class Provider(Protocol):
    """It is made from a `ModelConfig`. What it gives or raises has been through `ModelConfig.storable`."""

    async def send(
        self, config: ModelConfig, request: ModelRequest, limits: CallLimits, progress: CallProgress
    ) -> ModelReply:
        """Try `config.model` once, with no retry or pause. A failure is one of the exceptions in `errors`."""

    async def forward(self, request: GuestRequest, limits: CallLimits, progress: CallProgress) -> ModelReply:
        """As `send`, with the body as it is."""

    async def refresh_cache(
        self, config: ModelConfig, request: ModelRequest, limits: CallLimits, progress: CallProgress
    ) -> ModelReply:
        """As `send`, but the prompt is only read. It is called for a model whose facts say `has_cache`."""

    async def look_up(self, model: str) -> ModelFacts | ProviderRefused | None:
        """It spends no tokens. None means that the provider cannot say now, and should be asked again."""

    def assumed_facts(self, model: str) -> ModelFacts:
        """For a job that begins while the provider cannot say."""

    async def diagnose(self, model: str) -> ProviderHealth:
        """For `missionlog doctor`: whether the model can be called, found out without spending tokens."""


def load_provider(config: ModelConfig) -> Provider:
    provider: Provider = resolve_name(PROVIDERS[config.provider])(config)
    return provider
