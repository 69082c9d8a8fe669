"""The settings of model calls."""

from dataclasses import dataclass, field
from typing import Any

from missionlog.agents.providers.storable import storable

SHORTEST_SECRET = 12  # a shorter key is a local server's placeholder, such as "none", and an ordinary word


@dataclass(frozen=True)
class ModelConfig:
    provider: str = "anthropic"  # a name in `PROVIDERS`
    api_key: str | None = field(default=None, repr=False)
    base_url: str | None = None
    max_tokens: int = 16_000  # of one reply
    context_tokens: int = 200_000
    max_turns: int = 200  # in one attempt of a task
    first_pause_s: float = 1  # after a passing fault; later pauses grow from it
    silence_s: float = 600  # a stream that says nothing for this long has failed

    @property
    def key(self) -> str:
        """One that was read from a file often ends in a newline, which no header can hold."""
        return (self.api_key or "").strip()

    def storable(self, value: Any) -> Any:
        """The value as the log and the provider will take it, without the key."""
        return storable(value, self.key if len(self.key) >= SHORTEST_SECRET else None)

    @property
    def prompt_tokens(self) -> int:
        """How large a prompt may grow. It leaves room for the reply, and for sizes being estimates."""
        return max(self.context_tokens * 9 // 10 - self.max_tokens, self.context_tokens // 2)

    @property
    def records_chars(self) -> int:
        """How much of other jobs' results a first prompt shows: at most about a third of the room."""
        return min(self.prompt_tokens, 120_000)

    @property
    def page_chars(self) -> int:
        """The most that one tool result holds."""
        return self.records_chars // 4
