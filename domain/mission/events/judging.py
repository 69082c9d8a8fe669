"""Checks, verdicts and the rubric."""

from missionlog.domain.mission.checks.base import RunFindings
from missionlog.domain.mission.events.base import MissionEvent
from missionlog.domain.mission.outcomes import CheckBaseline, CheckResult, Pointer, Ruling
from missionlog.domain.mission.rubric import Criterion
from missionlog.domain.shared.fields import Value


class Graded(Value):
    id: str
    met: bool
    evidence: tuple[str, ...] = ()
    output: str | None = None  # what its check showed
    tests: RunFindings | None = None
    pointers: tuple[Pointer, ...] = ()


class Verdict(Value):
    verdict: Ruling
    final: bool
    explanation: str
    guidance: str
    criteria: tuple[Graded, ...]
    demoted: str | None = None  # why the platform overruled `satisfied`
    files_at: int | None = None  # the version of the mission whose files the checks ran on
    reviewed: bool = False  # an evaluator was given the changes to the files
    not_read: tuple[str, ...] = ()  # what it did not read of them


class Amendment(Value):
    rubric: tuple[Criterion, ...]
    evidence: str


class ChecksBaselined(MissionEvent):
    """The platform ran the `run` checks on the files as they were before any work."""

    job: str
    baselines: tuple[CheckBaseline, ...]


class ChecksFinished(MissionEvent):
    """The platform ran the rubric's `run` and `unchanged` checks."""

    job: str
    results: tuple[CheckResult, ...]
    baselines: tuple[CheckBaseline, ...] = ()  # those that had not been made before
    files_at: int | None = None  # the version of the mission whose files were checked


class VerdictHeld(MissionEvent):
    """A verdict arrived during a pause, and takes effect on the resume."""

    job: str
    verdict: Verdict
    amendment: Amendment | None = None


class VerdictRecorded(Verdict, MissionEvent):
    """A verdict took effect. Only a final one ends the mission or uses an iteration."""

    iteration: int
    job: str | None = None
    fingerprint: str = ""  # equal for two verdicts on the same evidence


class VerdictUnreadable(MissionEvent):
    """The evaluator answered something that is not a verdict."""

    job: str
    error: str


class RubricProposed(Amendment, MissionEvent):
    """The evaluator holds that the rubric is the fault, and offers another."""

    proposal_id: str


class RubricAccepted(MissionEvent):
    """The proposal is the rubric now."""

    rubric: tuple[Criterion, ...]
    by: str


class RubricRejected(MissionEvent):
    """The proposal was turned down: by a rejection, or by a resume that sends the planner back to work."""

    reason: str
