"""A mission in a list, and in full."""

from datetime import datetime
from decimal import Decimal
from typing import Any

from pydantic import Field

from missionlog.contracts.models.base import Answer, Credits
from missionlog.contracts.models.changes import UndoneView
from missionlog.domain.mission.assurance import Assurance
from missionlog.domain.mission.events import ExperimentMeasured, PauseReason, RubricProposed, VerdictRecorded
from missionlog.domain.mission.outcomes import Measurement, Result
from missionlog.domain.mission.rubric import Criterion
from missionlog.domain.mission.spec import Kind, Priority, TaskSpec, Worker, Workflow
from missionlog.domain.shared.choices import Status, TaskStatus


class TaskView(Answer):
    number: int
    key: str
    title: str
    prompt: str
    run: str | None
    worker: Worker
    workflow: Workflow | None
    iteration: int
    status: TaskStatus
    waiting_for: str | None
    waiting_until: datetime | None
    depends_on: tuple[str, ...]
    needs: tuple[int, ...] = ()  # the same by number, as a later task may take a key over
    layer: int
    attempts: int
    progress: float | None
    directives: list[str] = Field(description="Oldest first. A command's answer has only the newest")
    quality: float | None
    degraded: bool
    tokens: int
    credits: Credits | None
    known_credits: Credits = Decimal(0)
    result: Result | None
    unverified_citations: tuple[str, ...] = ()  # pages that no task was seen to fetch
    error: str | None
    started_at: datetime | None
    ended_at: datetime | None


class TaskResultView(Answer):
    key: str
    status: TaskStatus
    duration_s: float | None
    summary: str
    artifacts: dict[str, int]
    tokens: int
    credits: Credits | None
    quality: float | None


class ResultView(Answer):
    reason: str
    duration_s: float
    summary: str
    artifacts: dict[str, int]
    tokens: int
    credits: Credits | None
    quality: float | None
    tasks: list[TaskResultView]
    assurance: Assurance = Assurance()


class Proposal(Answer):
    agents: int
    most_at_once: int
    credits: Credits
    tasks: list[TaskSpec]  # in the form that an edit takes


class AmendmentView(Answer):
    before: tuple[Criterion, ...]
    rubric: tuple[Criterion, ...]
    evidence: str
    by: str
    at: datetime
    verdicts_before: int  # how many of the mission's `verdicts` graded `before`, or a rubric earlier still


class ResearchView(Answer):
    repo: str
    score: str
    direction: str
    holdout: str | None
    branch: str
    baseline: Measurement | None
    best: Measurement | None
    experiments: tuple[ExperimentMeasured, ...]


class ForkView(Answer):
    id: str
    version: int


class ReportedSpend(Answer):
    """The word of guests that sign in by themselves. It counts in the budget, and is not billed."""

    tokens: int
    credits: Credits


class MissionCard(Answer):
    id: str
    version: int
    kind: Kind
    title: str
    status: Status
    pause_reason: PauseReason | None
    iteration: int
    max_iterations: int
    agent: str
    owner: str
    priority: Priority
    conversation: str | None
    budget: int | None  # in tokens
    budget_credits: Credits | None = None  # a budget of money, in its place
    budget_is_spent: bool = False
    tokens_used: int
    credits: Credits | None  # null if some usage has no price
    known_credits: Credits = Decimal(0)  # without that usage
    tasks_running: int = 0  # they may outlast a cancel
    created_at: datetime
    updated_at: datetime


class MissionRow(MissionCard):
    task_count: int
    tasks_completed: int
    open_approvals: int
    duration_s: float
    quality: float | None
    artifacts: dict[str, int]


class MissionView(MissionCard):
    workspace: str
    goal: str
    rubric: tuple[Criterion, ...]
    pause_detail: str | None
    waiting_for: list[str]
    max_parallel: int
    strict_budget: bool
    planning_credits: Credits | None  # the part of `credits` that planning and judging cost
    guests: dict[str, str] = Field(default_factory=dict)  # the program of each role that has one
    reported: ReportedSpend | None = None  # no part of `tokens_used` or `credits`
    estimate: Credits
    proposal: Proposal | None
    verdict: VerdictRecorded | None
    verdict_version: int | None = None  # the mission's, when `verdict` was recorded
    evidence_tasks: dict[str, int] = Field(default_factory=dict)  # each key that `verdict` cites -> that task's number
    verdicts: tuple[VerdictRecorded, ...]  # the final ones
    rubric_proposal: RubricProposed | None
    amendments: list[AmendmentView]
    steering: list[str] = Field(description="Oldest first. A command's answer has only the newest")
    steering_count: int = 0
    open_approvals: list[str]
    refused_hosts: tuple[str, ...] = ()  # that its sandboxes asked for, and that are still not allowed
    jobs_running: list[str]
    tasks: list[TaskView]
    research: ResearchView | None
    result: ResultView | None
    settled: bool  # its last job has ended, so `result` and `credits` are complete
    purged: bool
    undone: tuple[UndoneView, ...] = ()  # the undos that stand; the verdict describes the files before them
    files_version: int = 0  # rises when its files change; 0 if none has
    continues: str | None = None  # the mission that it goes on from
    forked_from: ForkView | None
    queue: str
    notify: str | None
    workdir: str | None
    metadata: dict[str, Any]
    ended_at: datetime | None


class Cancelled(Answer):
    cancelled: list[str]  # the missions' ids
