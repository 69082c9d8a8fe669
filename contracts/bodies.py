"""The bodies of requests. That of a new mission is `MissionSpec`, and that of an agent is `Profile`."""

from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import Field, SkipValidation, model_validator

from missionlog.domain.mission.hosts import HostName
from missionlog.domain.mission.metadata import MAX_PAIRS
from missionlog.domain.mission.outcomes import Judgement, Plan, Result, Usage
from missionlog.domain.mission.rubric import Rubric
from missionlog.domain.mission.spec import Tasks
from missionlog.domain.shared.access import Role
from missionlog.domain.shared.counts import Count
from missionlog.domain.shared.fields import (
    Items,
    Iterations,
    Json,
    Line,
    Metric,
    Moment,
    Name,
    Prose,
    Text,
    Unicode,
    Value,
)

ExternalKind = Literal["plan", "task", "evaluation"]
BasedOn = Annotated[
    int | None, Field(ge=1, description="The mission's version as you saw it; if this has changed since, it is a 409")
]
TaskNumber = Annotated[int | None, Field(ge=1, description="The task that you mean; if a newer has its key, a 409")]


class Reason(Value):
    reason: Text | None = None


class Cancel(Reason):
    cascade: bool = False


class CancelMatching(Cancel):
    metadata: Annotated[dict[Unicode, Metric], Field(min_length=1, max_length=MAX_PAIRS)]


class Limits(Value):
    budget: Count = None
    max_iterations: Iterations | None = None
    based_on: BasedOn = None

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if not self.model_fields_set - {"based_on"}:
            raise ValueError("give `budget` (a count, or null for no ceiling) or `max_iterations`")
        return self


class RubricText(Value):
    rubric: Rubric


class Steer(Value):
    text: Prose


class AllowedHost(Value):
    host: HostName


class Signal(Value):
    data: Json = None


class Accept(Value):
    proposal_id: Line | None = None


class Reject(Accept, Reason):
    pass


class Launch(Value):
    single_agent: bool = False
    based_on: BasedOn = None


class NewPlan(Value):
    tasks: Tasks
    based_on: BasedOn = None


class Redirect(Value):
    directive: Prose
    number: TaskNumber = None


class StopRequest(Reason):
    number: TaskNumber = None


class NewMessage(Value):
    text: Prose
    agent: Name | None = None


class NewToken(Value):
    role: Role
    workspace: Name | None = None
    name: Line | None = None
    expires_at: Moment | None = None


class NewCredits(Value):
    amount: Annotated[Decimal, Field(gt=0, le=10**12, decimal_places=6)]
    workspace: Name | None = None


class ClaimRequest(Value):
    kinds: Annotated[Items[ExternalKind], Field(min_length=1)]
    queue: Name | None = None
    mission_id: Name | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 1
    wait_s: Annotated[float, Field(ge=0, le=300)] = 0
    lease_s: Annotated[float, Field(gt=0, le=86_400)] = 60


class Leased(Value):
    lease: Line
    usage: Usage | None = None


class Heartbeat(Leased):
    progress: Annotated[float, Field(ge=0, le=100)] | None = None
    checkpoint: Json = None


class AskApproval(Leased):
    tool: Line
    payload: Json = None
    checkpoint: Json = None


class Complete(Leased):
    # It is read later, by the job's kind, because a bad plan or verdict has consequences.
    result: SkipValidation[Result | Plan | Judgement | None] = None


class Fail(Leased):
    error: Text
    retry: bool = True


class Release(Leased):
    reason: Text = "its worker handed it back"
    checkpoint: Json = None
