"""Leases, and what their holders spend."""

from datetime import datetime
from decimal import Decimal
from typing import Literal

from missionlog.domain.billing.price import Rates
from missionlog.domain.mission.events.base import Claim, Directory, MissionEvent
from missionlog.domain.mission.outcomes import Usage
from missionlog.domain.shared.counts import Budget

JobKind = Literal["plan", "task", "evaluation", "checks", "baseline", "summary", "classify"]


class JobStarted(Claim, MissionEvent):
    """A job other than a task was claimed."""

    kind: JobKind
    directory: Directory | None = None


class JobFailed(MissionEvent):
    """A job other than a task failed, or its lease ran out."""

    job: str
    error: str


class JobReleased(MissionEvent):
    """A job was handed back at no cost, to go on later from its checkpoint."""

    job: str
    reason: str
    until: datetime | None = None
    tokens_short: int = 0
    credits_short: Decimal = Decimal(0)
    waited_s: float = 0  # the part of the lease that was spent waiting, and not working


class JobInterrupted(MissionEvent):
    """The job's holder is told to stop, and its result will not be accepted."""

    job: str


class CheckpointSaved(MissionEvent):
    """An external worker saved what it needs to go on after a crash."""

    job: str
    sha256: str


class UsageCharged(MissionEvent):
    """Tokens were used. `credits` is null when the model has no price."""

    job: str
    usage: Usage
    credits: Decimal | None
    late: bool = False  # reported after the lease was lost
    rates: Rates | None = None  # those that `credits` was worked out from


class UsagePriced(MissionEvent):
    """The usage that this job had reported for a model with no price has now been given one."""

    job: str
    credits: Decimal


class SpendReported(MissionEvent):
    """A guest that signs in by itself said that it has used this much. It counts in the budget, and is not billed."""

    job: str
    tokens: int
    credits: Decimal


class TokensReserved(MissionEvent):
    """A model call set its worst case aside: tokens under a strict budget, and credits under a ceiling in money."""

    job: str
    tokens: int
    credits: Decimal = Decimal(0)


class BudgetChanged(MissionEvent):
    """The limits from here on."""

    budget: Budget | None
    max_iterations: int
