"""The settings of model calls, and what a provider says of a model."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from missionlog.agents.providers.storable import storable

SHORTEST_SECRET = 12  # a shorter key is a local server's placeholder, such as "none", and an ordinary word
FALLBACK_MAX_TOKENS = 16_000  # for a server that does not give its limits
FALLBACK_CONTEXT_TOKENS = 200_000
ROOM_FOR_A_REPLY = 32_000  # few replies are longer, and one that meets the end of the context leads to a handover


@dataclass(frozen=True)
class ModelFacts:
    """The defaults are for a server that says nothing, and so is asked for nothing beyond the plain API."""

    max_tokens: int | None = None
    context_tokens: int | None = None
    efforts: tuple[str, ...] | None = None  # None when unknown
    thinks: bool = False
    edits_context: bool = False
    has_cache: bool = False  # one that can be refreshed, or kept for an hour
    has_web: bool = False
    takes_images: bool = False
    takes_pdfs: bool = False
    fallback: str | None = None  # the model that its provider names for the requests that it declines


@dataclass(frozen=True)
class ModelConfig:
    provider: str = "anthropic"  # a name in `PROVIDERS`
    api_key: str | None = field(default=None, repr=False)
    key_is_token: bool = False  # it is sent as a bearer token
    signs_in: bool = False  # with no key, the SDK finds a saved profile or a federated identity
    is_workspaces_key: bool = False
    base_url: str | None = None
    max_tokens: int | None = None  # of one reply, if that should be less than the model's own limit
    context_tokens: int | None = None  # likewise
    max_turns: int = 200  # in one attempt of a task
    first_pause_s: float = 1  # after a passing fault; later pauses grow from it
    silence_s: float = 600  # a stream that says nothing for this long has failed
    refresh_cache_s: float = 240  # the cache lasts five minutes from the start of the last call

    # `Gateway.for_role` fills these in.
    model: str = ""
    effort: str | None = None
    facts: ModelFacts = ModelFacts()

    @cached_property
    def key(self) -> str:
        """One that was read from a file often ends in a newline, which no header can hold."""
        return (self.api_key or "").strip()

    def with_own_key(self, key: str) -> "ModelConfig":
        """A workspace's key is one for Anthropic's own API, also where the host uses a cloud."""
        return replace(
            self, provider="anthropic", api_key=key, key_is_token=False, signs_in=False, is_workspaces_key=True
        )

    def storable(self, value: Any) -> Any:
        """The value as the log and the provider will take it, without the key."""
        return storable(value, self.key if len(self.key) >= SHORTEST_SECRET else None)

    @cached_property
    def reply_tokens(self) -> int:
        return min(filter(None, (self.max_tokens, self.facts.max_tokens)), default=FALLBACK_MAX_TOKENS)

    @property
    def window_tokens(self) -> int:
        return min(filter(None, (self.context_tokens, self.facts.context_tokens)), default=FALLBACK_CONTEXT_TOKENS)

    @cached_property
    def prompt_tokens(self) -> int:
        """How large a prompt may grow. It leaves room for the reply, and for sizes being estimates."""
        window = self.window_tokens
        return max(window * 9 // 10 - min(self.reply_tokens, ROOM_FOR_A_REPLY), window // 2)

    @property
    def records_chars(self) -> int:
        """How much of other jobs' results a first prompt shows: at most about a third of the room."""
        return min(self.prompt_tokens, 120_000)

    @property
    def page_chars(self) -> int:
        """The most that one tool result holds."""
        return self.records_chars // 4
