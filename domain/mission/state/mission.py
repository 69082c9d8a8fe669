"""The state of a mission: what its events add up to. Each part has its folds in the module of its name in `folds`."""

from datetime import datetime
from decimal import Decimal

from immutables import Map
from msgspec import Struct

from missionlog.domain.mission import events as e
from missionlog.domain.mission.rubric import Criterion
from missionlog.domain.mission.spec import MissionSpec, Profile
from missionlog.domain.mission.state.files import FileVersions
from missionlog.domain.mission.state.findings import Findings
from missionlog.domain.mission.state.graph import Graph, Task
from missionlog.domain.mission.state.judging import Judging
from missionlog.domain.mission.state.lifecycle import Lifecycle
from missionlog.domain.mission.state.people import People
from missionlog.domain.mission.state.planning import Planning
from missionlog.domain.mission.state.spending import Spending
from missionlog.domain.mission.state.work import Lease, Work
from missionlog.domain.shared.choices import Status as Status
from missionlog.domain.shared.errors import Conflict

ACTIVE_STATUSES = ("proposed", "running", "needs_revision", "paused")


class Mission(Struct, frozen=True, kw_only=True, gc=False):
    start: e.MissionStarted
    spec: MissionSpec
    created_at: datetime
    updated_at: datetime
    version: int

    lifecycle: Lifecycle
    planning: Planning
    graph: Graph
    work: Work
    files: FileVersions
    people: People
    judging: Judging
    spending: Spending
    findings: Findings

    # Short ways to what is read everywhere.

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
    def terms(self) -> e.Terms:
        return self.start.terms

    @property
    def iteration(self) -> int:
        return self.lifecycle.iteration

    @property
    def pause(self) -> e.MissionPaused | None:
        return self.lifecycle.pause

    @property
    def ending(self) -> e.MissionEnded | None:
        return self.lifecycle.ending

    @property
    def settled(self) -> bool:
        return self.lifecycle.settled

    @property
    def leases(self) -> Map[str, Lease]:
        return self.work.leases

    @property
    def directory(self) -> e.Directory | None:
        return self.work.directory

    @property
    def has_directory_in_log(self) -> bool:
        """Whether any host can make its directory from the log. That is so of one that has yet to be made."""
        return self.directory is None or self.directory.is_in_log

    @property
    def rubric(self) -> tuple[Criterion, ...]:
        return self.judging.rubric

    @property
    def verdict(self) -> e.VerdictRecorded | None:
        return self.judging.verdict

    @property
    def tokens_used(self) -> int:
        return self.spending.tokens_used

    # What follows from several parts.

    @property
    def title(self) -> str:
        if self.spec.title:
            return self.spec.title
        line = " ".join(self.spec.goal.strip()[:200].replace("\0", " ").partition("\n")[0].split())
        return line if len(line) <= 80 else line[:79] + "…"

    @property
    def status(self) -> Status:
        lifecycle = self.lifecycle
        if lifecycle.ending:
            return lifecycle.ending.status
        if lifecycle.pause:
            return "paused"
        if lifecycle.proposed:
            return "proposed"
        return "needs_revision" if self.planning.owed and lifecycle.iteration > 1 else "running"

    @property
    def is_idle(self) -> bool:
        """Nothing is open: no task is pending, running or blocked, and no plan is owed."""
        return not self.graph.open and not self.planning.owed

    @property
    def budget_is_spent(self) -> bool:
        spending, work = self.spending, self.work
        if spending.budget is None:
            return False
        if isinstance(spending.budget, int):
            return spending.tokens_in_budget + work.tokens_reserved + max(work.tokens_short, 1) > spending.budget
        left = self.credits_left or 0
        return left <= 0 or left < work.credits_short

    @property
    def credits_left(self) -> Decimal | None:
        """Of a budget of money, before the calls that are under way."""
        budget = self.spending.credits_budget
        return None if budget is None else budget - self.spending.cost_in_budget - self.work.credits_unanswered

    @property
    def reserves_calls(self) -> bool:
        """Each model call must first set its worst case aside."""
        return self.spec.strict_budget or self.spending.metered or isinstance(self.spending.budget, str)

    @property
    def expects_model_work(self) -> bool:
        """It has a model's task, or can be planned to have one."""
        if self.planning.has_model_task:
            return True
        spec = self.spec
        return spec.worker == "model" and (not spec.tasks or (spec.planner != "repeat" and spec.kind != "batch"))

    @property
    def is_sandboxed(self) -> bool:
        return self.start.confined or (self.planning.has_model_task and self.spec.sandbox is not False)

    @property
    def allowed_hosts(self) -> tuple[str, ...]:
        """What its sandboxes may reach through the proxy."""
        listed = self.spec.sandbox and self.spec.sandbox.network
        return (*(listed if isinstance(listed, tuple) else ()), *self.people.allowed_hosts)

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

    def unbilled_task_of(self, job: str) -> Task | None:
        """A task is billed once, when its job is over. What the job reports later is the mission's overhead."""
        task = self.task_of(job)
        return task if task and (task.is_open or job in self.leases) else None

    def lease_of_kind(self, kind: e.JobKind) -> Lease | None:
        """There is at most one of each kind but `task`."""
        leases = self.work.leases
        if len(leases) > self.graph.running:
            for lease in leases.values():
                if lease.kind == kind:
                    return lease
        return None

    def must_be_active(self) -> None:
        if self.ending:
            raise Conflict(f"the mission has ended as {self.ending.status}; start or fork a new one")
