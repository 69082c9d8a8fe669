"""The shape of what a job is told. It is plain JSON, so a worker in any language reads the same thing."""

from typing import Any, NotRequired

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from missionlog.domain.mission.outcomes import Encoding, Ruling
from missionlog.domain.mission.spec import Kind, Worker, Workflow
from missionlog.domain.shared.choices import ApprovalStatus, TaskStatus


@with_config(ConfigDict(extra="allow"))
class Told(TypedDict):
    """A newer server may tell more, and a client keeps that."""


class ToldCriterion(Told):
    id: str
    text: str
    check: dict[str, Any] | None  # as in a mission file


class ToldArtifact(Told):
    type: str
    name: str
    content: str | None  # null once purged
    encoding: Encoding
    sha256: str | None
    size: int | None


class ToldResult(Told):
    summary: str
    metrics: dict[str, bool | int | float | str]
    artifacts: list[ToldArtifact]
    citations: list[Any]
    unverified_citations: NotRequired[list[str]]  # pages that no task was seen to fetch


class ToldTask(Told):
    """A task, as the planner and the evaluator see it."""

    key: str
    title: str | None
    prompt: str
    run: str | None
    depends_on: list[str]
    iteration: int
    status: TaskStatus
    error: str | None
    result: ToldResult | None


class ToldAssignment(Told):
    """A task, as its own worker sees it."""

    key: str
    title: str | None
    prompt: str
    run: str | None
    depends_on: list[str]
    worker: Worker | None
    workflow: Workflow | None
    env: list[str]
    max_attempts: int
    timeout_s: float
    not_before: str | None
    wait_for: str | None


class ToldSummary(Told):
    key: str
    summary: str


class ToldApproval(Told):
    id: str
    tool: str
    payload: Any
    status: ApprovalStatus
    reason: str | None


class ToldCheck(Told):
    id: str
    met: bool
    output: str
    met_at_start: NotRequired[bool]
    measure_changed: NotRequired[list[str]]


class ToldBaseline(Told):
    """How a `run` check came out before any work."""

    id: str
    outcome: str
    output: str


class ToldChange(Told):
    """A file that the mission's work has left different."""

    path: str
    kind: str  # added, modified or deleted
    diff: str | None  # None if the file is binary or too large, or the room for diffs is used up


class ToldGrade(Told):
    id: str
    met: bool
    evidence: list[str]
    output: str | None


class ToldVerdict(Told):
    verdict: Ruling
    final: bool
    explanation: str
    guidance: str
    criteria: list[ToldGrade]
    demoted: str | None
    iteration: int
    job: str | None
    fingerprint: str


class ToldExperiment(Told):
    key: str
    score: float | None
    kept: bool
    reason: str


class ToldResearch(Told):
    direction: str
    score_command: str
    baseline: float | None
    best: float | None
    experiments: list[ToldExperiment]


class ToldMission(Told):
    """The earlier mission that this one continues."""

    id: str
    goal: str
    status: str
    summary: str
    changes: list[str]


class ToldMessage(Told):
    """What was said in the conversation before the mission began."""

    author: str  # user or platform
    text: str


class Context(Told):
    goal: str
    kind: Kind
    rubric: list[ToldCriterion]
    iteration: int
    max_iterations: int
    guidance: str
    steering: list[str]
    instructions: str
    metadata: dict[str, Any]
    reply: str
    research: NotRequired[ToldResearch]
    baselines: NotRequired[list[ToldBaseline]]
    continues: NotRequired[ToldMission]
    earlier_messages: NotRequired[list[ToldMessage]]
    project_instructions: NotRequired[str]  # AGENTS.md or CLAUDE.md as it was at the start; not for a command

    # For a task
    task: NotRequired[ToldAssignment]
    attempt: NotRequired[int]
    last_error: NotRequired[str | None]
    directives: NotRequired[list[str]]
    dependencies: NotRequired[dict[str, ToldResult | None]]
    done: NotRequired[list[ToldSummary]]
    done_count: NotRequired[int]
    done_omitted: NotRequired[int]
    signals: NotRequired[dict[str, Any]]
    approvals: NotRequired[list[ToldApproval]]

    # For any other job
    tasks: NotRequired[list[ToldTask]]
    earlier_guidance: NotRequired[list[str]]

    # For a plan
    verdict: NotRequired[ToldVerdict | None]
    nudges: NotRequired[int]
    nudge: NotRequired[str | None]
    max_parallel: NotRequired[int]
    allowed_commands: NotRequired[list[str]]

    # For an evaluation
    checks: NotRequired[list[ToldCheck]]
    final: NotRequired[bool]
    may_propose_rubric: NotRequired[bool]
    changes: NotRequired[list[ToldChange]]
    changes_omitted: NotRequired[int]
