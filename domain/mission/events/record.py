"""Forks and purges."""

from datetime import datetime
from typing import Any, Literal

from missionlog.domain.mission.events.base import MissionEvent
from missionlog.domain.mission.events.judging import (
    VerdictRecorded,
)
from missionlog.domain.mission.events.tasks import (
    ExperimentMeasured,
)
from missionlog.domain.mission.outcomes import Measurement, Result
from missionlog.domain.mission.spec import TaskSpec, Worker
from missionlog.domain.shared.fields import Value


class KeptTask(Value):
    """A task as a fork takes it over: finished, with what came of it, or pending."""

    spec: TaskSpec
    worker: Worker | None = None  # who finished it
    iteration: int
    layer: int
    needs: tuple[int, ...]
    directives: tuple[tuple[int, str], ...]
    status: Literal["pending", "completed", "failed", "cancelled", "skipped"] = "pending"
    attempts: int = 0
    result: Result | None = None
    error: str | None = None
    quality: float | None = None
    degraded: bool = False
    started_at: datetime | None = None
    ended_at: datetime | None = None


class MissionForked(MissionEvent):
    """The mission takes over what another had come to at one version, and none of its spend, leases or approvals."""

    parent: str
    parent_version: int
    parent_hash: str  # of that event
    iteration: int
    tasks: tuple[KeptTask, ...]
    first_plan: tuple[TaskSpec, ...]
    host_commands: tuple[tuple[str | None, str | None], ...]
    has_model_task: bool
    reply: str
    steering: tuple[tuple[int, str], ...]
    signals: dict[str, Any]
    verdicts: tuple[VerdictRecorded, ...]
    baseline: Measurement | None
    experiments: tuple[ExperimentMeasured, ...]
    purged: tuple[str, ...]  # the artifacts that had been purged, and so were not copied


class MissionPurged(MissionEvent):
    """The mission's transcripts, checkpoints, artifacts and file contents were deleted, in this commit."""

    blobs: int
    reason: str = ""
