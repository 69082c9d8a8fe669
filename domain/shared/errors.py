"""The ways in which a command is refused."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from missionlog.domain.shared.event import Event


class Refusal(Exception):
    """A command that the rules do not allow. Its text says why, and what would work.

    It changes nothing, except that `recorded` is still written: a late worker's tokens were spent,
    and a bad plan earns a nudge, although neither answer is accepted.
    """

    status: ClassVar[int]

    def __init__(self, reason: str, recorded: Sequence["Event"] = (), **figures: str) -> None:
        super().__init__(reason)
        self.recorded = recorded
        self.figures = figures


class Unauthenticated(Refusal):
    status = 401


class Unaffordable(Refusal):
    status = 402


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class LeaseLost(Conflict):
    """The job now belongs to somebody else, or to nobody."""


class Erased(Refusal):
    status = 410


class Invalid(Refusal):
    status = 422


class OverLimit(Refusal):
    """The workspace is at one of its limits. The same request may work later."""

    status = 429

    def __init__(self, reason: str, limit: str = "", retry_after_s: int = 1) -> None:
        super().__init__(reason, limit=limit)
        self.limit, self.retry_after_s = limit, retry_after_s
