"""Launching, pausing and ending."""

from datetime import datetime

from immutables import Map

from missionlog.domain.mission import events as e
from missionlog.domain.mission.folds.registry import Folds
from missionlog.domain.mission.state.lifecycle import Alert, Lifecycle
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.structs import replace

folds = Folds[Lifecycle]()


def _alerted(lifecycle: Lifecycle, event: Event, m: Mission, at: datetime) -> Lifecycle:
    return replace(lifecycle, alerts=lifecycle.alerts.set(m.version + 1, Alert(at, event)))


@folds.on_each(e.ApprovalRequested, e.ChecksBaselined, e.StallWarned)
def _needs_attention(lifecycle: Lifecycle, event: Event, m: Mission, at: datetime) -> Lifecycle:
    return _alerted(lifecycle, event, m, at)


@folds.on(e.MissionProposed)
def _proposed(lifecycle: Lifecycle, event: e.MissionProposed, m: Mission, at: datetime) -> Lifecycle:
    return replace(_alerted(lifecycle, event, m, at), proposed=True)


@folds.on(e.PlanWithdrawn)
def _withdrawn(lifecycle: Lifecycle, event: e.PlanWithdrawn, m: Mission, at: datetime) -> Lifecycle:
    return replace(lifecycle, proposed=False)


@folds.on(e.MissionLaunched)
def _launched(lifecycle: Lifecycle, event: e.MissionLaunched, m: Mission, at: datetime) -> Lifecycle:
    return replace(lifecycle, proposed=False, awaits_launch=False)


@folds.on(e.IterationStarted)
def _iteration_started(lifecycle: Lifecycle, event: e.IterationStarted, m: Mission, at: datetime) -> Lifecycle:
    return replace(lifecycle, iteration=event.iteration)


@folds.on(e.BudgetChanged)
def _limits_changed(lifecycle: Lifecycle, event: e.BudgetChanged, m: Mission, at: datetime) -> Lifecycle:
    return replace(lifecycle, max_iterations=event.max_iterations)


@folds.on(e.MissionPaused)
def _paused(lifecycle: Lifecycle, event: e.MissionPaused, m: Mission, at: datetime) -> Lifecycle:
    return replace(_alerted(lifecycle, event, m, at), pause=event, paused_at=at)


@folds.on(e.MissionResumed)
def _resumed(lifecycle: Lifecycle, event: e.MissionResumed, m: Mission, at: datetime) -> Lifecycle:
    return replace(lifecycle, pause=None)


@folds.on(e.MissionDelayed)
def _delayed(lifecycle: Lifecycle, event: e.MissionDelayed, m: Mission, at: datetime) -> Lifecycle:
    return replace(_alerted(lifecycle, event, m, at), delays=lifecycle.delays.set(event.cause, event.detail))


@folds.on(e.DelayEnded)
def _delay_ended(lifecycle: Lifecycle, event: e.DelayEnded, m: Mission, at: datetime) -> Lifecycle:
    return replace(lifecycle, delays=lifecycle.delays.delete(event.cause))


@folds.on_each(e.JobStarted, e.TaskStarted)
def _claimed(lifecycle: Lifecycle, event: e.JobStarted | e.TaskStarted, m: Mission, at: datetime) -> Lifecycle:
    """If the job touches files, its host is well and its volume has a process."""
    if not lifecycle.delays:
        return lifecycle
    if isinstance(event, e.TaskStarted):
        touches_files = m.graph.tasks[event.task].worker != "external"
    else:
        touches_files = event.kind in ("checks", "baseline")
    left = {cause: why for cause, why in lifecycle.delays.items() if cause == "provider" or not touches_files}
    return replace(lifecycle, delays=Map(left))


@folds.on(e.MissionEnded)
def _ended(lifecycle: Lifecycle, event: e.MissionEnded, m: Mission, at: datetime) -> Lifecycle:
    return replace(
        lifecycle,
        ending=event,
        ended_at=at,
        summary_owed=event.summary_owed,
        cut_short=frozenset([task.number for task in m.graph if task.is_open] if m.graph.open else ()),
        plan_cut_short=m.planning.owed,
        pause=None,
        proposed=False,
        delays=Map(),
    )


@folds.on(e.SummaryWritten)
def _summarised(lifecycle: Lifecycle, event: e.SummaryWritten, m: Mission, at: datetime) -> Lifecycle:
    return replace(lifecycle, synthesis=event.summary, summary_owed=False)


@folds.on(e.JobFailed)
def _job_failed(lifecycle: Lifecycle, event: e.JobFailed, m: Mission, at: datetime) -> Lifecycle:
    return replace(lifecycle, summary_owed=False) if m.leases[event.job].kind == "summary" else lifecycle


@folds.on(e.MissionSettled)
def _settled(lifecycle: Lifecycle, event: e.MissionSettled, m: Mission, at: datetime) -> Lifecycle:
    return replace(lifecycle, settled=True, summary_owed=False)


@folds.on(e.MissionForked)
def _forked(lifecycle: Lifecycle, event: e.MissionForked, m: Mission, at: datetime) -> Lifecycle:
    return replace(lifecycle, fork=event, iteration=event.iteration)


@folds.on(e.MissionPurged)
def _purged(lifecycle: Lifecycle, event: e.MissionPurged, m: Mission, at: datetime) -> Lifecycle:
    return replace(lifecycle, purged=True)
