"""Plans, and the clock that nudges a silent planner."""

from datetime import datetime, timedelta

from immutables import Map

from missionlog.domain.mission import events as e
from missionlog.domain.mission.folds.registry import Folds
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.planning import Planning
from missionlog.domain.shared.structs import replace

folds = Folds[Planning]()


def _next_nudge(m: Mission, since: datetime) -> datetime:
    return since + timedelta(0, m.spec.nudge_after_s)


def _nudge_put_off(m: Mission, stopped_for: timedelta, restart: datetime) -> Planning:
    planning = m.planning
    if planning.nudge_at is None:
        return planning
    return replace(planning, nudge_at=min(planning.nudge_at + stopped_for, _next_nudge(m, restart)))


@folds.on(e.IterationStarted)
def _iteration_started(planning: Planning, event: e.IterationStarted, m: Mission, at: datetime) -> Planning:
    return replace(planning, owed=True, nudges=0, nudge_reason="", nudge_at=_next_nudge(m, at))


@folds.on(e.TasksPlanned)
def _planned(planning: Planning, event: e.TasksPlanned, m: Mission, at: datetime) -> Planning:
    if not planning.has_model_task and "model" in map(m.spec.worker_of, event.tasks):
        planning = replace(planning, has_model_task=True)
    if event.by_host_admin or (m.start.confined and any(task.run for task in event.tasks)):
        given = {(task.run, name) for task in event.tasks for name in (None, *task.env)}
        planning = replace(planning, host_commands=planning.host_commands | given)
    if not event.added:
        first_plan = event.tasks if m.iteration == 1 else planning.first_plan
        return replace(planning, owed=False, answers=planning.answers + 1, reply=event.reply, first_plan=first_plan)
    if m.lifecycle.proposed:
        return replace(planning, first_plan=planning.to_repeat + event.tasks, struck=Map())
    return planning


@folds.on(e.ObjectiveDeclared)
def _declared(planning: Planning, event: e.ObjectiveDeclared, m: Mission, at: datetime) -> Planning:
    return replace(planning, owed=False, answers=planning.answers + 1, reply=event.reply)


@folds.on(e.PlannerNudged)
def _nudged(planning: Planning, event: e.PlannerNudged, m: Mission, at: datetime) -> Planning:
    return replace(
        planning,
        answers=planning.answers + 1 if event.job else planning.answers,
        nudges=planning.nudges + 1,
        nudge_reason=event.reason,
        nudge_at=_next_nudge(m, at),
    )


@folds.on(e.PlanWithdrawn)
def _withdrawn(planning: Planning, event: e.PlanWithdrawn, m: Mission, at: datetime) -> Planning:
    fork = m.lifecycle.fork  # its directory holds what a model wrote
    return replace(
        planning, struck=Map(), has_model_task=m.start.after_model_task or bool(fork and fork.has_model_task)
    )


@folds.on_each(e.TaskCancelled, e.TaskSkipped)
def _dropped(planning: Planning, event: e.TaskEvent, m: Mission, at: datetime) -> Planning:
    return replace(planning, struck=planning.struck.set(event.key, None)) if m.lifecycle.awaits_launch else planning


@folds.on(e.JobReleased)
def _released(planning: Planning, event: e.JobReleased, m: Mission, at: datetime) -> Planning:
    if event.until and m.leases[event.job].kind == "plan":
        return _nudge_put_off(m, event.until - at + timedelta(seconds=event.waited_s), event.until)
    return planning


@folds.on(e.MissionResumed)
def _resumed(planning: Planning, event: e.MissionResumed, m: Mission, at: datetime) -> Planning:
    return _nudge_put_off(m, at - (m.lifecycle.paused_at or at), at)


@folds.on(e.BudgetChanged)
def _limits_changed(planning: Planning, event: e.BudgetChanged, m: Mission, at: datetime) -> Planning:
    return replace(planning, nudge_at=_next_nudge(m, at)) if m.budget_is_spent else planning


@folds.on(e.MissionDelayed)
def _delayed(planning: Planning, event: e.MissionDelayed, m: Mission, at: datetime) -> Planning:
    """A planner that has no slot is not silent."""
    return replace(planning, nudge_at=None) if event.cause == "workspace" else planning


@folds.on(e.DelayEnded)
def _delay_ended(planning: Planning, event: e.DelayEnded, m: Mission, at: datetime) -> Planning:
    return replace(planning, nudge_at=_next_nudge(m, at)) if event.cause == "workspace" else planning


@folds.on(e.BaselineMeasured)
def _baseline_measured(planning: Planning, event: e.BaselineMeasured, m: Mission, at: datetime) -> Planning:
    return replace(planning, nudge_at=_next_nudge(m, at))


@folds.on(e.MissionEnded)
def _ended(planning: Planning, event: e.MissionEnded, m: Mission, at: datetime) -> Planning:
    return replace(planning, owed=False)


@folds.on(e.MissionForked)
def _forked(planning: Planning, event: e.MissionForked, m: Mission, at: datetime) -> Planning:
    workers = [m.spec.worker_of(kept.spec) for kept in event.tasks if kept.status == "pending"]
    return replace(
        planning,
        has_model_task=event.has_model_task or "model" in workers,
        host_commands=frozenset(event.host_commands),
        first_plan=event.first_plan,
        reply=event.reply,
    )
