"""Tasks, from their planning to their end."""

from datetime import datetime
from decimal import Decimal
from typing import Any

from immutables import Map

from missionlog.domain.mission import events as e
from missionlog.domain.mission.folds.people import said_before
from missionlog.domain.mission.folds.registry import Folds
from missionlog.domain.mission.state.graph import Directive, Graph, Task
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.streak import extended
from missionlog.domain.shared.structs import replace

folds = Folds[Graph]()


def _set_down(m: Mission, number: int, at: datetime, waited_s: float) -> Task:
    """The task as its worker left it in the middle of an attempt."""
    task = m.graph.tasks[number]
    worked = max((at - m.leases[task.job].started_at).total_seconds() - waited_s, 0)
    return replace(task, mid_attempt=True, active_s=task.active_s + worked)


@folds.on(e.TasksPlanned)
def _planned(graph: Graph, event: e.TasksPlanned, m: Mission, at: datetime) -> Graph:
    tasks = [(spec, m.spec.worker_of(spec), layer) for spec, layer in zip(event.tasks, event.layers, strict=True)]
    return graph.plan(tasks, m.iteration, m.people.signals, at)


@folds.on(e.PlanWithdrawn)
def _withdrawn(graph: Graph, event: e.PlanWithdrawn, m: Mission, at: datetime) -> Graph:
    return Graph()


@folds.on(e.TaskStarted)
def _started(graph: Graph, event: e.TaskStarted, m: Mission, at: datetime) -> Graph:
    task = graph.tasks[event.task]
    return graph.put(
        replace(task, status="running", attempts=event.attempt, until=None, started_at=task.started_at or at)
    )


@folds.on(e.TaskCompleted)
def _completed(graph: Graph, event: e.TaskCompleted, m: Mission, at: datetime) -> Graph:
    task = replace(
        graph.tasks[event.task],
        status="completed",
        result=event.result,
        quality=event.quality,
        degraded=event.degraded,
        unverified_citations=event.unverified_citations,
        error=None,
        ended_at=at,
    )
    return graph.complete(task, m.people.signals, at)


@folds.on(e.TaskFailed)
def _failed(graph: Graph, event: e.TaskFailed, m: Mission, at: datetime) -> Graph:
    old = graph.tasks[event.task]
    task = replace(old, error=event.error, mid_attempt=False, active_s=0, rejections=old.rejections + event.rejected)
    if event.retry:
        return graph.place(task, m.people.signals, at)
    return graph.put(replace(task, status="failed", ended_at=at))


@folds.on(e.TaskCancelled)
def _cancelled(graph: Graph, event: e.TaskCancelled, m: Mission, at: datetime) -> Graph:
    return graph.put(replace(graph.tasks[event.task], status="cancelled", error=event.reason, ended_at=at))


@folds.on(e.TaskSkipped)
def _skipped(graph: Graph, event: e.TaskSkipped, m: Mission, at: datetime) -> Graph:
    error = f"it depends on {event.cause}, which did not complete"
    return graph.put(replace(graph.tasks[event.task], status="skipped", error=error, ended_at=at))


@folds.on(e.TaskRedirected)
def _redirected(graph: Graph, event: e.TaskRedirected, m: Mission, at: datetime) -> Graph:
    task = graph.tasks[event.task]
    return graph.put(replace(task, directives=(*task.directives, Directive(m.version, event.directive)), streak=None))


@folds.on(e.CycleRecorded)
def _cycled(graph: Graph, event: e.CycleRecorded, m: Mission, at: datetime) -> Graph:
    task = graph.tasks[event.task]
    progress = task.progress if event.cycle.progress is None else event.cycle.progress
    return graph.put(replace(task, progress=progress, streak=extended(task.streak, event.cycle, m.judging.advances)))


@folds.on(e.JobReleased)
def _released(graph: Graph, event: e.JobReleased, m: Mission, at: datetime) -> Graph:
    task = m.task_of(event.job)
    if task and task.status == "running":
        return graph.place(_set_down(m, task.number, at, event.waited_s), m.people.signals, at)
    return graph


@folds.on(e.TaskBlocked)
def _blocked(graph: Graph, event: e.TaskBlocked, m: Mission, at: datetime) -> Graph:
    task = _set_down(m, event.task, at, event.waited_s)
    task = replace(task, status="blocked", until=event.until, signal=event.signal, waits_for=event.reason, streak=None)
    undecided = event.approvals and all(approval in m.people.open_approvals for approval in event.approvals)
    return graph.put(task) if undecided else graph.place(task, m.people.signals, at)


@folds.on(e.TaskWoken)
def _woken(graph: Graph, event: e.TaskWoken, m: Mission, at: datetime) -> Graph:
    return graph.place(replace(graph.tasks[event.task], until=None), m.people.signals, at)


@folds.on(e.SignalSent)
def _signalled(graph: Graph, event: e.SignalSent, m: Mission, at: datetime) -> Graph:
    signals = m.people.signals.set(event.name, event.data)
    for task in graph.awaiting(event.name):
        graph = graph.place(replace(task, waits_for=None), signals, at)
    return graph


@folds.on(e.ApprovalDecided)
def _decided(graph: Graph, event: e.ApprovalDecided, m: Mission, at: datetime) -> Graph:
    task = m.task_of(m.people.approvals[event.approval].request.job)
    return graph.place(task, m.people.signals, at) if task and task.status == "blocked" else graph


@folds.on(e.JobInterrupted)
def _interrupted(graph: Graph, event: e.JobInterrupted, m: Mission, at: datetime) -> Graph:
    task = m.task_of(event.job)
    if task and task.worker != "model":  # a model's calls are known one by one, and those that ended were not cut short
        return graph.put(replace(task, cost_cut_short=m.leases[event.job].cost))
    return graph


@folds.on(e.UsageCharged)
def _charged(graph: Graph, event: e.UsageCharged, m: Mission, at: datetime) -> Graph:
    if (task := m.unbilled_task_of(event.job)) is None:
        return graph
    cost = event.credits or Decimal(0)
    charged = replace(
        task,
        tokens=task.tokens + event.usage.total,
        cost=task.cost + cost,
        cost_cut_short=task.cost_cut_short if task.is_open else task.cost_cut_short + cost,
        unpriced=task.unpriced or event.credits is None,
    )
    return graph.put(charged)


@folds.on(e.UsagePriced)
def _priced(graph: Graph, event: e.UsagePriced, m: Mission, at: datetime) -> Graph:
    task = m.task_of(event.job)
    return graph.put(replace(task, cost=task.cost + event.credits, unpriced=False)) if task and task.unpriced else graph


@folds.on(e.MissionEnded)
def _ended(graph: Graph, event: e.MissionEnded, m: Mission, at: datetime) -> Graph:
    for task in m.graph if graph.open else ():
        if task.status in ("pending", "blocked"):
            graph = graph.put(replace(task, status="cancelled", error="the mission ended", ended_at=at))
    return graph


@folds.on(e.MissionForked)
def _forked(graph: Graph, event: e.MissionForked, m: Mission, at: datetime) -> Graph:
    signals, dependants = Map(event.signals), dict[int, list[int]]()
    for number, kept in enumerate(event.tasks, 1):
        fields: dict[str, Any] = vars(kept) | {"directives": said_before(event, kept.directives)}
        if kept.status != "pending":
            graph = graph.put(Task(number, **fields, unmet=0, inherited=True))
            continue
        unmet = [need for need in kept.needs if event.tasks[need - 1].status != "completed"]
        for need in unmet:
            dependants.setdefault(need, []).append(number)
        fields.update(worker=m.spec.worker_of(kept.spec), until=kept.spec.not_before, signal=kept.spec.wait_for)
        graph = graph.place(Task(number, **fields, unmet=len(unmet)), signals, at)
    return replace(graph, dependants=Map({need: tuple(waiting) for need, waiting in dependants.items()}))
