"""What the holder of a job can do, in this process or over HTTP."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from missionlog.commands.messages.base import Command
from missionlog.domain.billing.ceiling import PlannedCall
from missionlog.domain.mission.outcomes import Cycle, Outcome, Usage
from missionlog.domain.mission.session import Entry


class LeaseProof(NamedTuple):
    """Names a job, and proves the lease on it."""

    stream: str
    job: str
    lease_hash: str


@dataclass(frozen=True)
class JobCommand(Command):
    proof: LeaseProof


@dataclass(frozen=True)
class ReportOnJob(JobCommand):
    """One checkpoint. The usage counts even if the lease has been lost."""

    usage: Usage | None = None
    cycle: Cycle | None = None
    entries: Sequence[Entry] = ()
    checkpoint: Any = None


@dataclass(frozen=True)
class AllowCall(JobCommand):
    """Set a model call's worst case aside, under a strict budget and in a metered workspace."""

    call: PlannedCall


@dataclass(frozen=True)
class ReleaseCall(JobCommand):
    """Give back what was set aside for a call that was never answered."""


@dataclass(frozen=True)
class FinishJob(JobCommand):
    outcome: Outcome
    usage: Usage | None = None
    checkpoint: Any = None
    by_host_admin: bool = False
