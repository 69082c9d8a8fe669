"""How a task ends: its result and quality gates, its attempts, and a person's redirect or stop."""

from missionlog.domain.mission import events as e
from missionlog.domain.mission.outcomes import Done, Failed, Outcome, Result
from missionlog.domain.mission.rules import citations, research
from missionlog.domain.mission.spec import Workflow
from missionlog.domain.mission.state.graph import Task
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Conflict
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.wording import counted

PASS_MARK = 0.7
# The artifacts and citations that each workflow's result must have.
CONTRACTS: dict[Workflow, tuple[int, int]] = {
    "synthesis": (1, 2),
    "recommendation": (1, 1),
    "drafting": (1, 0),
    "chat": (0, 0),
}


def workflow_of(mission: Mission, task: Task) -> Workflow | None:
    return task.spec.workflow or ("chat" if mission.spec.kind == "batch" and task.worker == "model" else None)


def broken_contract(workflow: Workflow | None, result: Result) -> str | None:
    if workflow is None:
        return None
    artifacts, sources = CONTRACTS[workflow]
    lacks = []
    if workflow == "chat" and not result.summary.strip():
        lacks.append("a summary")
    if len(result.artifacts) < artifacts:
        lacks.append(f"{artifacts} artifact (it has {len(result.artifacts)})")
    if len(result.citations) < sources:
        lacks.append(f"{counted(sources, 'citation')} (it has {len(result.citations)})")
    return f"a {workflow} result needs {' and '.join(lacks)}" if lacks else None


def _rejection(mission: Mission, task: Task, done: Done) -> str | None:
    if shortfall := broken_contract(workflow_of(mission, task), done.result):
        return shortfall
    if done.quality is not None and done.quality < PASS_MARK and _may_retry(mission, task):
        return f"the verifier scored the result {done.quality:.2f}, under {PASS_MARK}: {done.shortfall}"
    return None


def is_accepted(mission: Mission, task: Task, done: Done) -> bool:
    return _rejection(mission, task, done) is None


def is_over_with(mission: Mission, task: Task, outcome: Outcome) -> bool:
    """Whether the task will not be worked on again after this outcome."""
    if isinstance(outcome, Done):
        return is_accepted(mission, task, outcome) or not _may_retry(mission, task)
    return isinstance(outcome, Failed) and not (outcome.retry and _may_retry(mission, task))


def complete(mission: Mission, task: Task, done: Done) -> list[Event]:
    if shortfall := _rejection(mission, task, done):
        return fail(mission, task, shortfall, rejected=True)
    poor = done.quality is not None and done.quality < PASS_MARK
    completed = e.TaskCompleted(
        task=task.number,
        key=task.key,
        result=done.result,
        quality=done.quality,
        degraded=poor,
        unverified_citations=citations.unverified(mission, done.result, done.fetched),
    )
    if done.measurement and not mission.ending:
        return [*research.weigh(mission, task, done.measurement), completed]
    return [completed]


def _may_retry(mission: Mission, task: Task) -> bool:
    return task.attempts < task.spec.max_attempts and not mission.ending


def fail(mission: Mission, task: Task, error: str, *, retry: bool = True, rejected: bool = False) -> list[Event]:
    retry = retry and _may_retry(mission, task)
    failed = e.TaskFailed(task=task.number, key=task.key, error=error, retry=retry, rejected=rejected)
    return [failed] if retry else [failed, *_skip_dependants(mission, task)]


def _skip_dependants(mission: Mission, task: Task) -> list[Event]:
    return [
        e.TaskSkipped(task=follower.number, key=follower.key, cause=task.key)
        for follower in mission.graph.downstream(task)
    ]


def stop(mission: Mission, key: str, reason: str) -> list[Event]:
    if mission.graph.named(key).status == "cancelled":
        return []
    task = open_task(mission, key)
    stopped = e.TaskCancelled(task=task.number, key=key, reason=reason or "stopped by a person")
    interrupted = [e.JobInterrupted(job=task.job)] if task.status == "running" else []
    return [stopped, *interrupted, *_skip_dependants(mission, task)]


def open_task(mission: Mission, key: str) -> Task:
    task = mission.graph.named(key)
    if not task.is_open:
        raise Conflict(f"task {key!r} is {task.status}; add a new task instead")
    return task
