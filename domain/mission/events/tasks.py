"""Plans, tasks and experiments."""

from missionlog.domain.mission.events.base import Claim, Directory, MissionEvent, TaskEvent
from missionlog.domain.mission.outcomes import Cycle, Measurement, Result
from missionlog.domain.mission.spec import TaskSpec


class TasksPlanned(MissionEvent):
    """Tasks joined the graph, numbered on from the last. `added` ones came from a person, not a plan."""

    tasks: tuple[TaskSpec, ...]
    layers: tuple[int, ...]
    job: str | None = None
    added: bool = False
    by_host_admin: bool = False
    reply: str = ""


class ObjectiveDeclared(MissionEvent):
    """The planner holds that no more work is needed."""

    job: str
    reply: str


class PlannerNudged(MissionEvent):
    """The planner was silent, or its answer (that of `job`) was no usable plan."""

    reason: str
    job: str | None = None


class TaskStarted(Claim, TaskEvent):
    """A worker claimed the task, for a new attempt or to go on after a wait."""

    attempt: int
    directory: Directory | None = None


class TaskCompleted(TaskEvent):
    """The task's result was accepted."""

    result: Result
    quality: float | None = None
    degraded: bool = False
    unverified_citations: tuple[str, ...] = ()  # of pages that no task was seen to fetch


class TaskFailed(TaskEvent):
    """An attempt failed. With `retry`, the task is pending again."""

    error: str
    retry: bool
    rejected: bool = False  # the worker finished, but a quality gate turned the result back


class TaskCancelled(TaskEvent):
    """The task was stopped."""

    reason: str


class TaskSkipped(TaskEvent):
    """The task can never start, because `cause` did not complete."""

    cause: str


class TaskRedirected(TaskEvent):
    """A person gave the task a new directive."""

    directive: str


class CycleRecorded(TaskEvent):
    """The worker finished a turn, or reported its progress."""

    cycle: Cycle


class StallWarned(MissionEvent):
    """A task, or the mission as a whole, is going in circles."""

    evidence: str
    key: str | None = None
    task: int | None = None


class BaselineMeasured(MissionEvent):
    """The score that the first experiment must beat."""

    job: str
    measurement: Measurement


class ExperimentMeasured(TaskEvent):
    """The platform measured a task's change, and kept it or not."""

    measurement: Measurement
    kept: bool
    reason: str
