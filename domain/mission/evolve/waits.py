"""Waits, signals and approvals."""

from datetime import datetime

from msgspec.structs import replace

from missionlog.domain.mission import events as e
from missionlog.domain.mission.evolve.changes import Changes, folds, freed, set_down
from missionlog.domain.mission.state.mission import Approval, Mission


@folds(e.TaskBlocked)
def _blocked(m: Mission, event: e.TaskBlocked, at: datetime) -> Changes:
    task = set_down(m, event.task, at, event.waited_s)
    task = replace(task, status="blocked", until=event.until, signal=event.signal, waits_for=event.reason, streak=None)
    undecided = event.approvals and all(approval in m.open_approvals for approval in event.approvals)
    graph = m.graph.put(task) if undecided else m.graph.place(task, m.signals, at)
    return {"graph": graph, **freed(m, task.job)}


@folds(e.TaskWoken)
def _woken(m: Mission, event: e.TaskWoken, at: datetime) -> Changes:
    return {"graph": m.graph.place(replace(m.graph.tasks[event.task], until=None), m.signals, at)}


@folds(e.SignalSent)
def _signalled(m: Mission, event: e.SignalSent, at: datetime) -> Changes:
    signals, graph = m.signals.set(event.name, event.data), m.graph
    for task in graph.awaiting(event.name):
        graph = graph.place(replace(task, waits_for=None), signals, at)
    return {"signals": signals, "graph": graph}


@folds(e.ApprovalRequested)
def _asked(m: Mission, event: e.ApprovalRequested, at: datetime) -> Changes:
    return {
        "approvals": m.approvals.set(event.approval, Approval(event, at, m.version + 1)),
        "open_approvals": m.open_approvals.set(event.approval, None),
        "asked": m.asked.set(event.job, (*m.asked.get(event.job, ()), event.approval)),
    }


@folds(e.ApprovalDecided)
def _decided(m: Mission, event: e.ApprovalDecided, at: datetime) -> Changes:
    status = "approved" if event.approved else "denied"
    approval = replace(m.approvals[event.approval], status=status, decision=event, decided_at=at, version=m.version + 1)
    task = m.task_of(approval.request.job)
    return {
        "approvals": m.approvals.set(event.approval, approval),
        "open_approvals": m.open_approvals.delete(event.approval),
        "graph": m.graph.place(task, m.signals, at) if task and task.status == "blocked" else m.graph,
    }


@folds(e.MissionDelayed)
def _delayed(m: Mission, event: e.MissionDelayed, at: datetime) -> Changes:
    return {"delays": m.delays.set(event.cause, event.detail)}


@folds(e.DelayEnded)
def _delay_ended(m: Mission, event: e.DelayEnded, at: datetime) -> Changes:
    return {"delays": m.delays.delete(event.cause)}
