"""Leases, and what their holders spend."""

from datetime import datetime
from decimal import Decimal

from msgspec.structs import replace

from missionlog.domain.mission import events as e
from missionlog.domain.mission.evolve.changes import Changes, folds, freed, leased, next_nudge, nudge_put_off, set_down
from missionlog.domain.mission.rules import budget
from missionlog.domain.mission.state.mission import JOB_TIMEOUT_S, Basis, Mission


@folds(e.JobStarted)
def _job_started(m: Mission, event: e.JobStarted, at: datetime) -> Changes:
    changes = leased(m, event, event.kind, at, JOB_TIMEOUT_S)
    if event.directory:
        changes["directory"] = event.directory
    if event.kind == "checks":
        changes.update(checking=m.revision, checked=None)
    elif event.kind == "evaluation":
        checks = m.checked if m.checked and m.checking == m.revision else ()
        changes.update(basis=Basis(m.revision, m.endings, m.is_idle, checks), evaluation_began_at=at)
    return changes


@folds(e.JobFailed)
def _job_failed(m: Mission, event: e.JobFailed, at: datetime) -> Changes:
    changes = {**freed(m, event.job), "job_failures": m.job_failures + 1}
    if m.leases[event.job].kind == "summary":
        changes["summary_owed"] = False
    return changes


@folds(e.JobReleased)
def _released(m: Mission, event: e.JobReleased, at: datetime) -> Changes:
    lease = m.leases[event.job]
    changes = {**freed(m, event.job), "tokens_short": max(event.tokens_short, m.tokens_short)}
    if lease.task and m.graph.tasks[lease.task].status == "running":
        changes["graph"] = m.graph.place(set_down(m, lease.task, at), m.signals, at)
    if lease.kind == "evaluation":
        changes["evaluation_began_at"] = None
    if event.until:
        changes["retry_at"] = m.retry_at.set(lease.kind, event.until)
        if lease.kind == "plan":
            changes["nudge_at"] = nudge_put_off(m, event.until - at, event.until)
    return changes


@folds(e.JobInterrupted)
def _interrupted(m: Mission, event: e.JobInterrupted, at: datetime) -> Changes:
    return {"leases": m.leases.set(event.job, replace(m.leases[event.job], interrupted=True))}


@folds(e.CheckpointSaved)
def _checkpoint(m: Mission, event: e.CheckpointSaved, at: datetime) -> Changes:
    return {"checkpoints": m.checkpoints.set(event.job, event.sha256)}


def _plus(cost: Decimal | None, more: Decimal | None) -> Decimal | None:
    """An unknown cost makes the sum unknown, never smaller."""
    return None if cost is None or more is None else cost + more


@folds(e.UsageCharged)
def _charged(m: Mission, event: e.UsageCharged, at: datetime) -> Changes:
    tokens = event.usage.total
    changes: Changes = {"tokens_used": m.tokens_used + tokens, "cost": _plus(m.cost, event.credits)}
    task, lease = m.task_of(event.job), m.leases.get(event.job)
    if task and (task.is_open or lease):
        charged = replace(task, tokens=task.tokens + tokens, cost=_plus(task.cost, event.credits))
        changes["graph"] = m.graph.put(charged)
    else:  # a task that has been billed is not billed again
        changes["overhead"] = _plus(m.overhead, event.credits)
    if lease and lease.reserved and not event.late:
        changes["leases"] = m.leases.set(event.job, replace(lease, reserved=0))
        changes["tokens_reserved"] = m.tokens_reserved - lease.reserved
    return changes


@folds(e.TokensReserved)
def _reserved(m: Mission, event: e.TokensReserved, at: datetime) -> Changes:
    lease = m.leases[event.job]
    return {
        "leases": m.leases.set(event.job, replace(lease, reserved=event.tokens)),
        "tokens_reserved": m.tokens_reserved - lease.reserved + event.tokens,
    }


@folds(e.BudgetChanged)
def _budgeted(m: Mission, event: e.BudgetChanged, at: datetime) -> Changes:
    nudge_at = next_nudge(m, at) if budget.is_spent(m) else m.nudge_at
    return {"budget": event.budget, "max_iterations": event.max_iterations, "nudge_at": nudge_at}
