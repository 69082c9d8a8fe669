"""The state of a mission: what its events add up to."""

from datetime import datetime
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from immutables import Map
from msgspec import Struct

from missionlog.domain.mission.events import (
    ApprovalDecided,
    ApprovalRequested,
    DelayCause,
    Directory,
    Ending,
    ExperimentMeasured,
    JobKind,
    MissionEnded,
    MissionForked,
    MissionPaused,
    MissionStarted,
    RubricProposed,
    Terms,
    VerdictHeld,
    VerdictRecorded,
)
from missionlog.domain.mission.outcomes import CheckResult, Measurement, Usage
from missionlog.domain.mission.rubric import Criterion
from missionlog.domain.mission.spec import MissionSpec, Profile, TaskSpec
from missionlog.domain.mission.state.graph import Directive, Graph, Task
from missionlog.domain.shared.errors import Conflict
from missionlog.domain.shared.event import Event

Status = Literal["proposed", "running", "needs_revision", "paused"] | Ending
ApprovalStatus = Literal["pending", "approved", "denied", "void"]
ACTIVE_STATUSES = ("proposed", "running", "needs_revision", "paused")


class Lease(Struct, frozen=True, gc=False):
    job: str
    kind: JobKind
    hash: str
    holder: str
    lease_s: float
    started_at: datetime
    expires_at: datetime  # unless heartbeats, which are not events, have renewed it
    deadline: datetime  # no heartbeat moves this
    version: int  # of the claim event, which is the cause of whatever the job reports
    task: int | None = None
    interrupted: bool = False
    reserved: int = 0  # tokens, for the model call that is under way
    credits_reserved: Decimal = Decimal(0)  # for the same call
    cost: Decimal = Decimal(0)  # of what was reported under this lease


class Basis(NamedTuple):
    """How things stood when an evaluation began."""

    revision: int
    endings: int
    idle: bool
    checks: tuple[CheckResult, ...] = ()


class Approval(Struct, frozen=True):
    request: ApprovalRequested
    requested_at: datetime
    version: int  # of the event that last changed it
    status: ApprovalStatus = "pending"
    decision: ApprovalDecided | None = None
    decided_at: datetime | None = None


class AcceptedAmendment(NamedTuple):
    before: tuple[Criterion, ...]
    proposal: RubricProposed
    by: str
    at: datetime
    verdicts_before: int  # how many final verdicts were on earlier rubrics


class Alert(NamedTuple):
    """An event that may need an operator."""

    at: datetime
    event: Event


class Mission(Struct, frozen=True, kw_only=True, gc=False):
    start: MissionStarted
    spec: MissionSpec
    created_at: datetime
    updated_at: datetime
    version: int = 0
    rubric: tuple[Criterion, ...]
    checks_only: bool
    directory: Directory | None
    iteration: int = 0
    max_iterations: int

    awaits_launch: bool
    proposed: bool = False
    pause: MissionPaused | None = None
    paused_at: datetime | None = None
    ending: MissionEnded | None = None
    ended_at: datetime | None = None
    synthesis: str | None = None  # a model's summary, which takes the place of the joined one
    summary_owed: bool = False
    settled: bool = False
    cut_short: frozenset[int] = frozenset()  # the tasks that were open at the end, which a fork goes on with
    plan_cut_short: bool = False
    fork: MissionForked | None = None
    purged: bool = False

    graph: Graph
    has_model_task: bool = False
    unconfined: frozenset[str] = frozenset()  # jobs that began before the first model task, and so outside the sandbox
    host_commands: frozenset[tuple[str | None, str | None]] = frozenset()  # (run, variable) pairs
    first_plan: tuple[TaskSpec, ...] = ()
    struck: Map[str, None] = Map()  # the keys that were stopped or skipped before the launch
    plan_owed: bool = False
    plan_answers: int = 0
    nudges: int = 0
    nudge_reason: str = ""
    nudge_at: datetime | None = None
    reply: str = ""
    steering: tuple[Directive, ...] = ()
    steering_bytes: int = 0
    most_directive_bytes: int = 0  # of any one task
    signals: Map[str, Any] = Map()
    approvals: Map[str, Approval] = Map()
    open_approvals: Map[str, None] = Map()
    asked: Map[str, tuple[str, ...]] = Map()  # job -> its approvals, oldest first

    leases: Map[str, Lease] = Map()
    granted: Map[str, str] = Map()  # every lease hash ever given -> its job
    checkpoints: Map[str, str] = Map()
    retry_at: Map[str, datetime] = Map()  # job kind -> the end of a provider wait
    job_failures: int = 0

    revision: int = 0  # rises when a task, the rubric or the steering changes
    endings: int = 0  # tasks that ended, and declarations of completion
    judged_endings: int = 0
    commands_over_at: datetime | None = None  # by then, the commands of a task that timed out have been killed
    checking: int | None = None  # the revision that the last checks job began at
    checked: tuple[CheckResult, ...] | None = None
    basis: Basis | None = None
    evaluations: int = 0
    evaluation_began_at: datetime | None = None
    unreadable: int = 0
    held: VerdictHeld | None = None
    verdict: VerdictRecorded | None = None
    final_verdicts: tuple[VerdictRecorded, ...] = ()
    guidance: str = ""  # the last final verdict's, and that of the latest interim one since
    rubric_proposal: RubricProposed | None = None
    amendments: tuple[AcceptedAmendment, ...] = ()

    advances: int = 0  # rises when the graph advances or a person steps in, which ends every streak
    same_iterations: int = 0
    alerts: Map[int, Alert] = Map()  # by version

    budget: int | None
    metered: bool
    tokens_used: int = 0
    tokens_reserved: int = 0
    tokens_short: int = 0
    credits_reserved: Decimal = Decimal(0)
    overhead: Decimal = Decimal(0)  # the cost of planning and judging
    cost: Decimal = Decimal(0)  # like `overhead`, it leaves out what has no price
    unpriced: Map[str, tuple[Usage, ...]] = Map()  # by job; the usage itself is kept only where it must be billed
    delays: Map[DelayCause, str] = Map()
    estimate: Decimal = Decimal(0)
    estimate_dropped: Decimal = Decimal(0)  # the part for tasks that were stopped or skipped before they began

    best: Measurement | None = None
    baseline: Measurement | None = None
    experiments: tuple[ExperimentMeasured, ...] = ()
    without_gain: int = 0

    @property
    def id(self) -> str:
        return self.start.id

    @property
    def workspace(self) -> str:
        return self.start.workspace

    @property
    def profile(self) -> Profile:
        return self.start.profile

    @property
    def terms(self) -> Terms:
        return self.start.terms

    @property
    def title(self) -> str:
        if self.spec.title:
            return self.spec.title
        line = " ".join(self.spec.goal.strip()[:200].replace("\0", " ").partition("\n")[0].split())
        return line if len(line) <= 80 else line[:79] + "…"

    @property
    def status(self) -> Status:
        if self.ending:
            return self.ending.status
        if self.pause:
            return "paused"
        if self.proposed:
            return "proposed"
        return "needs_revision" if self.plan_owed and self.iteration > 1 else "running"

    @property
    def is_idle(self) -> bool:
        """Nothing is open: no task is pending, running or blocked, and no plan is owed."""
        return not self.graph.open and not self.plan_owed

    @property
    def verdicts_on_rubric(self) -> tuple[VerdictRecorded, ...]:
        """The final verdicts that graded the present rubric."""
        return self.final_verdicts[self.amendments[-1].verdicts_before if self.amendments else 0 :]

    @property
    def standing_estimate(self) -> Decimal:
        return self.estimate - self.estimate_dropped

    @property
    def to_repeat(self) -> tuple[TaskSpec, ...]:
        """The first plan as it was launched, so with a proposal's edits."""
        return tuple({task.key: task for task in self.first_plan if task.key not in self.struck}.values())

    @property
    def is_sandboxed(self) -> bool:
        return self.has_model_task and self.spec.sandbox is not False

    @property
    def jobs_touching_files(self) -> list[str]:
        """A stopped task is one of them until its job is handed back, as its commands run until then."""
        return [
            job
            for job, lease in self.leases.items()
            if lease.kind == "checks" or (lease.task and self.graph.tasks[lease.task].worker != "external")
        ]

    def task_of(self, job: str) -> Task | None:
        kind, _, number = job.partition("-")
        return self.graph.tasks.get(int(number)) if kind == "task" and number.isdecimal() else None

    def lease_of_kind(self, kind: JobKind) -> Lease | None:
        """There is at most one of each kind but `task`."""
        if len(self.leases) > self.graph.running:
            for lease in self.leases.values():
                if lease.kind == kind:
                    return lease
        return None

    def open_approvals_of(self, job: str) -> list[str]:
        return [approval for approval in self.asked.get(job, ()) if approval in self.open_approvals]

    def must_be_active(self) -> None:
        if self.ending:
            raise Conflict(f"the mission has ended as {self.ending.status}; start or fork a new one")
