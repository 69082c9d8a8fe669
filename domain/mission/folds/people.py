"""Steering, signals and approvals."""

from collections.abc import Iterable
from datetime import datetime

from immutables import Map

from missionlog.domain.mission import events as e
from missionlog.domain.mission.folds.registry import Folds
from missionlog.domain.mission.state.graph import Directive, bytes_of
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.people import Approval, People
from missionlog.domain.shared.structs import replace

folds = Folds[People]()


def said_before(event: e.MissionForked, said: Iterable[tuple[int, str]]) -> tuple[Directive, ...]:
    """Ordered below zero, and so ahead of all that is said to the fork itself."""
    return tuple(Directive(order - event.parent_version, text) for order, text in said)


def _voided(people: People, ids: Iterable[str], m: Mission) -> People:
    approvals, still_open = people.approvals, people.open_approvals
    for approval in ids:
        approvals = approvals.set(approval, replace(approvals[approval], status="void", version=m.version + 1))
        still_open = still_open.delete(approval)
    return replace(people, approvals=approvals, open_approvals=still_open)


@folds.on(e.MissionSteered)
def _steered(people: People, event: e.MissionSteered, m: Mission, at: datetime) -> People:
    message = Directive(m.version, event.text)
    return replace(
        people, steering=(*people.steering, message), steering_bytes=people.steering_bytes + bytes_of([message])
    )


@folds.on(e.TaskRedirected)
def _redirected(people: People, event: e.TaskRedirected, m: Mission, at: datetime) -> People:
    size = bytes_of(m.graph.tasks[event.task].directives) + len(event.directive.encode())
    return replace(people, most_directive_bytes=max(people.most_directive_bytes, size))


@folds.on(e.SignalSent)
def _signalled(people: People, event: e.SignalSent, m: Mission, at: datetime) -> People:
    return replace(people, signals=people.signals.set(event.name, event.data))


@folds.on(e.BudgetChanged)
def _limits_changed(people: People, event: e.BudgetChanged, m: Mission, at: datetime) -> People:
    edited = people.edited
    if event.budget != m.spending.budget:
        edited = edited.set("budget", m.version + 1)
    if event.max_iterations != m.lifecycle.max_iterations:
        edited = edited.set("max_iterations", m.version + 1)
    return replace(people, edited=edited)


@folds.on(e.TasksPlanned)
def _planned(people: People, event: e.TasksPlanned, m: Mission, at: datetime) -> People:
    return _plan_changed(people, m)


def _plan_changed(people: People, m: Mission) -> People:
    """Only a proposal's plan can be edited."""
    return replace(people, edited=people.edited.set("plan", m.version + 1)) if m.lifecycle.awaits_launch else people


@folds.on(e.HostRefused)
def _host_refused(people: People, event: e.HostRefused, m: Mission, at: datetime) -> People:
    return replace(people, refused_hosts=(*people.refused_hosts, event.host))


@folds.on(e.HostAllowed)
def _host_allowed(people: People, event: e.HostAllowed, m: Mission, at: datetime) -> People:
    return replace(people, allowed_hosts=(*people.allowed_hosts, event.host))


@folds.on(e.ApprovalRequested)
def _approval_requested(people: People, event: e.ApprovalRequested, m: Mission, at: datetime) -> People:
    of_job = (*people.approvals_by_job.get(event.job, ()), event.approval)
    return replace(
        people,
        approvals=people.approvals.set(event.approval, Approval(event, at, m.version + 1)),
        open_approvals=people.open_approvals.set(event.approval, None),
        approvals_by_job=people.approvals_by_job.set(event.job, of_job),
    )


@folds.on(e.ApprovalDecided)
def _approval_decided(people: People, event: e.ApprovalDecided, m: Mission, at: datetime) -> People:
    decided = replace(
        people.approvals[event.approval],
        status="approved" if event.approved else "denied",
        decision=event,
        decided_at=at,
        version=m.version + 1,
    )
    approvals = people.approvals.set(event.approval, decided)
    return replace(people, approvals=approvals, open_approvals=people.open_approvals.delete(event.approval))


@folds.on_each(e.TaskCompleted, e.TaskFailed, e.TaskCancelled, e.TaskSkipped)
def _task_ended(people: People, event: e.TaskEvent, m: Mission, at: datetime) -> People:
    people = _plan_changed(people, m)
    if not people.open_approvals or (isinstance(event, e.TaskFailed) and event.retry):
        return people
    return _voided(people, people.open_approvals_of(m.graph.tasks[event.task].job), m)


@folds.on(e.MissionEnded)
def _ended(people: People, event: e.MissionEnded, m: Mission, at: datetime) -> People:
    return _voided(people, people.open_approvals, m) if people.open_approvals else people


@folds.on(e.MissionForked)
def _forked(people: People, event: e.MissionForked, m: Mission, at: datetime) -> People:
    steering = said_before(event, event.steering)
    sizes = [bytes_of(said_before(event, task.directives)) for task in event.tasks]
    return replace(
        people,
        steering=steering,
        steering_bytes=bytes_of(steering),
        most_directive_bytes=max(sizes, default=0),
        signals=Map(event.signals),
    )
