"""The settings of model calls. The SDK is slow to import, so it is not imported here."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ModelConfig:
    api_key: str | None = field(default=None, repr=False)
    base_url: str | None = None
    max_tokens: int = 16_000  # of one reply
    context_tokens: int = 200_000
    max_turns: int = 200  # in one attempt of a task
    retry_delays_s: tuple[float, ...] = (1, 4, 15)  # after each passing fault in a row; one more pauses the mission
    silence_s: float = 600  # a stream that says nothing for this long has failed

    @property
    def key(self) -> str:
        """One that was read from a file often ends in a newline, which no header can hold."""
        return (self.api_key or "").strip()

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
