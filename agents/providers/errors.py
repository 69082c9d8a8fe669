"""How a model call fails, whoever the provider is."""

from missionlog.domain.mission.outcomes import Outcome, ProviderRefused


class Stop(Exception):
    """The job can go no further for now, and this is its outcome."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


def refusal_in(stop: Stop) -> str | None:
    return stop.outcome.error if isinstance(stop.outcome, ProviderRefused) else None


class Overflow(Exception):
    """The prompt does not fit in the model's context."""


class BadRequest(Stop):
    """The provider objects to the request itself. A guest is told what it `said`, and may ask in another way."""

    def __init__(self, outcome: Outcome, said: str) -> None:
        super().__init__(outcome)
        self.said = said


class Rejected(BadRequest):
    """The provider objects to a message. If the conversation has replies, only a new one can go on."""


class PassingFault(Exception):
    """The provider is down, overloaded or out of reach. The same call may well work later, so the gate waits."""

    def __init__(self, detail: str, retry_after_s: float | None = None) -> None:
        super().__init__(detail)
        self.retry_after_s = retry_after_s


class RateLimited(PassingFault):
    """The provider works, but wants fewer calls or tokens."""
