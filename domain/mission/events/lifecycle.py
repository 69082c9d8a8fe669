"""Starting, launching, steering, pausing and ending."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from operator import not_
from typing import Literal

from pydantic import Field

from missionlog.domain.mission.events.base import Directory, MissionEvent
from missionlog.domain.mission.spec import MissionSpec, Profile, Worker
from missionlog.domain.shared.choices import Ending as Ending
from missionlog.domain.shared.fields import Value

PauseReason = Literal[
    "user", "budget", "rubric_proposal", "evaluator_unreadable", "provider", "stalled", "credits", "limit"
]


class MissionResult(Value):
    duration_s: float
    summary: str
    artifacts: dict[str, int]
    tokens: int
    credits: Decimal | None
    quality: float | None


class Terms(Value):
    """The figures that a mission is run and billed by. They are fixed at its start, so that its past never changes.

    The defaults are those of missions that were started before these were recorded. Never change them.
    """

    least_credits: Decimal = Decimal("0.25")  # the estimate of a task that is no model's, and the bill of a failed one
    cancelled_share: Decimal = Decimal("0.5")  # of the cost of cancelled work, the part that is billed
    cancel_covers: Literal["task", "cut_short"] = "task"  # all that the task had cost, or only what was under way
    job_timeout_s: float = 3600  # of a job other than a task
    summary_chars: int = 20_000  # of the tasks' summaries, joined
    kill_within_s: float = 2  # how long the commands of a task that timed out may run on


class EarlierMission(Value):
    """What a mission is told of the one that it continues."""

    id: str
    goal: str
    status: str
    summary: str
    changes: tuple[str, ...]  # in words, as in "changed: src/app.py"


class EarlierMessage(Value):
    """What was said in a conversation before the message that started the mission."""

    author: Literal["user", "platform"]
    text: str


class MissionStarted(MissionEvent):
    """A mission exists, with its settings and a copy of its agent."""

    id: str
    workspace: str
    owner: str
    spec: MissionSpec
    profile: Profile
    conversation: str | None = None
    earlier_messages: tuple[EarlierMessage, ...] = Field(default=(), exclude_if=not_)
    directory: Directory | None = None
    baseline: str | None = None  # the blob that lists the files which `unchanged` checks guard
    project_instructions: str | None = None  # the blob that holds AGENTS.md, or CLAUDE.md, as it was
    metered: bool = False
    model_task_estimate: Decimal | None = None
    terms: Terms = Terms()
    continues: EarlierMission | None = None
    confined: bool = False  # a tenant's: every command runs in a sandbox that shows nothing of the host's user
    after_model_task: bool = False  # a model has worked in the directory, for the mission that this one continues

    def estimate_of(self, workers: Sequence[Worker]) -> Decimal:
        """In credits, for one task of each of these workers."""
        least, by_model = self.terms.least_credits, workers.count("model")
        return by_model * max(least, self.model_task_estimate or least) + (len(workers) - by_model) * least


class MissionProposed(MissionEvent):
    """The plan waits for a person to launch it."""

    tasks: int
    estimate: Decimal


class PlanWithdrawn(MissionEvent):
    """A person replaced the proposed plan; the new one follows."""


class MissionLaunched(MissionEvent):
    """A person launched the proposal."""

    single_agent: bool = False
    metered: bool = False  # the workspace may have been granted its first credits since the start


class IterationStarted(MissionEvent):
    """A pass over the goal began, and its plan is owed."""

    iteration: int


class MissionSteered(MissionEvent):
    """A person gave a message that running and later work receives."""

    text: str


class MissionPaused(MissionEvent):
    """No new job starts."""

    reason: PauseReason
    detail: str = ""
    credits_needed: Decimal | None = None  # by the model call that could not be paid for
    until: datetime | None = None  # then it resumes by itself


class MissionResumed(MissionEvent):
    """The reason for the pause was answered."""

    reason: str = ""


class MissionEnded(MissionEvent):
    """The mission has its last status. Tasks that are not running are cancelled, and approvals void."""

    status: Ending
    reason: str
    result: MissionResult
    summary_owed: bool = False


class SummaryWritten(MissionEvent):
    """A model's synthesis of the task outputs became the result's summary."""

    job: str
    summary: str


class MissionSettled(MissionEvent):
    """The last job has ended, so the spend is known."""

    tokens: int
    credits: Decimal | None
