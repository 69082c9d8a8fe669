"""What an external planner, worker or evaluator is told."""

from typing import Any

from pydantic import ConfigDict

from missionlog.contracts.bodies import ExternalKind
from missionlog.contracts.models.base import Answer
from missionlog.domain.mission.context_types import Context
from missionlog.domain.mission.spec import TaskSpec


class ClaimedJob(Answer):
    # Or the schema would require every key of the context, although each kind of job has only some.
    model_config = ConfigDict(json_schema_serialization_defaults_required=False)

    id: str  # the same on every attempt, so it can serve as an idempotency key
    lease: str
    kind: ExternalKind
    mission_id: str
    iteration: int
    task: TaskSpec | None
    context: Context
    checkpoint: Any


class ClaimedJobs(Answer):
    jobs: list[ClaimedJob]


class HeartbeatAnswer(Answer):
    interrupt: bool
    directives: list[str]  # all so far, oldest first


class JobEnded(Answer):
    id: str
    mission_id: str
