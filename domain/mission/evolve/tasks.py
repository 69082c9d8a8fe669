"""Plans, tasks and experiments."""

from datetime import datetime, timedelta

from immutables import Map
from msgspec.structs import replace

from missionlog.domain.billing.credits import estimate_of
from missionlog.domain.mission import events as e
from missionlog.domain.mission.evolve.changes import Changes, files_reached, folds, freed, leased, next_nudge, voided
from missionlog.domain.mission.rules.stalls import extend_streak
from missionlog.domain.mission.state.graph import Directive, Graph, Task, bytes_of
from missionlog.domain.mission.state.mission import Mission


def _plan_answered(m: Mission, job: str | None) -> Changes:
    return {**freed(m, job), "plan_answers": m.plan_answers + 1, "job_failures": 0}


@folds(e.TasksPlanned)
def _planned(m: Mission, event: e.TasksPlanned, at: datetime) -> Changes:
    tasks = [(spec, m.spec.worker_of(spec), layer) for spec, layer in zip(event.tasks, event.layers, strict=True)]
    workers = [worker for _, worker, _ in tasks]
    changes = {
        "graph": m.graph.plan(tasks, m.iteration, m.signals, at),
        "has_model_task": m.has_model_task or "model" in workers,
        "estimate": m.estimate + estimate_of(workers, m.start),
        "revision": m.revision + 1,
    }
    if not m.has_model_task and "model" in workers and m.spec.sandbox is not False:
        changes["unconfined"] = frozenset(m.jobs_touching_files)
    if event.by_host_admin:
        given = {(task.run, name) for task in event.tasks for name in (None, *task.env)}
        changes["host_commands"] = m.host_commands | given
    if not event.added:
        changes.update(_plan_answered(m, event.job), plan_owed=False, reply=event.reply)
        if m.iteration == 1:
            changes["first_plan"] = event.tasks
    elif m.proposed:
        changes.update(first_plan=m.to_repeat + event.tasks, struck=Map())
    return changes


@folds(e.ObjectiveDeclared)
def _declared(m: Mission, event: e.ObjectiveDeclared, at: datetime) -> Changes:
    counts = {"revision": m.revision + 1, "endings": m.endings + 1}
    return {**_plan_answered(m, event.job), **counts, "plan_owed": False, "reply": event.reply}


@folds(e.PlannerNudged)
def _nudged(m: Mission, event: e.PlannerNudged, at: datetime) -> Changes:
    answered = _plan_answered(m, event.job) if event.job else {}
    return {**answered, "nudges": m.nudges + 1, "nudge_reason": event.reason, "nudge_at": next_nudge(m, at)}


@folds(e.TaskStarted)
def _task_started(m: Mission, event: e.TaskStarted, at: datetime) -> Changes:
    old = m.graph.tasks[event.task]
    task = replace(old, status="running", attempts=event.attempt, until=None, started_at=old.started_at or at)
    changes = leased(m, event, "task", at, task.spec.timeout_s - task.active_s, event.task)
    changes["graph"] = m.graph.put(task)
    if task.worker != "external":
        changes.update(files_reached(m))
    if event.directory:
        changes["directory"] = event.directory
    return changes


def _task_ended(m: Mission, graph: Graph, job: str) -> Changes:
    changes = {
        "graph": graph,
        "revision": m.revision + 1,
        "endings": m.endings + 1,
        "advances": m.advances + 1,
    }
    if m.open_approvals:
        changes.update(voided(m, m.open_approvals_of(job)))
    return changes


@folds(e.TaskCompleted)
def _completed(m: Mission, event: e.TaskCompleted, at: datetime) -> Changes:
    task = replace(
        m.graph.tasks[event.task],
        status="completed",
        result=event.result,
        quality=event.quality,
        degraded=event.degraded,
        error=None,
        ended_at=at,
    )
    job = task.job
    return _task_ended(m, m.graph.complete(task, m.signals, at), job) | freed(m, job) | {"job_failures": 0}


@folds(e.TaskFailed)
def _failed(m: Mission, event: e.TaskFailed, at: datetime) -> Changes:
    old = m.graph.tasks[event.task]
    task = replace(old, error=event.error, mid_attempt=False, active_s=0, rejections=old.rejections + event.rejected)
    changes = freed(m, task.job)
    if task.worker != "external" and at >= m.leases[task.job].deadline:
        changes["commands_over_at"] = at + timedelta(seconds=m.terms.kill_within_s)
    if event.retry:
        return changes | {"graph": m.graph.place(task, m.signals, at)}
    return changes | _task_ended(m, m.graph.put(replace(task, status="failed", ended_at=at)), task.job)


@folds(e.TaskCancelled)
def _cancelled(m: Mission, event: e.TaskCancelled, at: datetime) -> Changes:
    return _dropped(m, replace(m.graph.tasks[event.task], status="cancelled", error=event.reason, ended_at=at))


@folds(e.TaskSkipped)
def _skipped(m: Mission, event: e.TaskSkipped, at: datetime) -> Changes:
    error = f"it depends on {event.cause}, which did not complete"
    return _dropped(m, replace(m.graph.tasks[event.task], status="skipped", error=error, ended_at=at))


def _dropped(m: Mission, task: Task) -> Changes:
    changes = _task_ended(m, m.graph.put(task), task.job)
    if m.awaits_launch:
        changes["struck"] = m.struck.set(task.key, None)
    if not task.attempts:
        changes["estimate_dropped"] = m.estimate_dropped + estimate_of([task.worker], m.start)
    return changes


@folds(e.TaskRedirected)
def _redirected(m: Mission, event: e.TaskRedirected, at: datetime) -> Changes:
    task = m.graph.tasks[event.task]
    directives = (*task.directives, Directive(m.version, event.directive))
    most = max(m.most_directive_bytes, bytes_of(directives))
    return {"graph": m.graph.put(replace(task, directives=directives, streak=None)), "most_directive_bytes": most}


@folds(e.CycleRecorded)
def _cycled(m: Mission, event: e.CycleRecorded, at: datetime) -> Changes:
    task = m.graph.tasks[event.task]
    progress = task.progress if event.cycle.progress is None else event.cycle.progress
    return {"graph": m.graph.put(replace(task, progress=progress, streak=extend_streak(m, task, event.cycle)))}


@folds(e.StallWarned)
def _warned(m: Mission, event: e.StallWarned, at: datetime) -> Changes:
    return {}


@folds(e.BaselineMeasured)
def _baseline(m: Mission, event: e.BaselineMeasured, at: datetime) -> Changes:
    measured = {"baseline": event.measurement, "best": event.measurement}
    return {**freed(m, event.job), **measured, "job_failures": 0, "nudge_at": next_nudge(m, at)}


@folds(e.ExperimentMeasured)
def _experiment(m: Mission, event: e.ExperimentMeasured, at: datetime) -> Changes:
    return {
        "experiments": (*m.experiments, event),
        "best": event.measurement if event.kept else m.best,
        "without_gain": 0 if event.kept else m.without_gain + 1,
    }
