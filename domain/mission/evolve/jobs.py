"""Leases, and what their holders spend."""

from datetime import datetime, timedelta
from decimal import Decimal

from msgspec.structs import replace

from missionlog.domain.mission import events as e
from missionlog.domain.mission.evolve.changes import (
    Changes,
    files_reached,
    folds,
    freed,
    leased,
    next_nudge,
    nudge_put_off,
    set_down,
)
from missionlog.domain.mission.rules import budget
from missionlog.domain.mission.state.mission import Basis, Mission


@folds(e.JobStarted)
def _job_started(m: Mission, event: e.JobStarted, at: datetime) -> Changes:
    changes = leased(m, event, event.kind, at, m.terms.job_timeout_s)
    if event.kind in ("checks", "baseline"):
        changes.update(files_reached(m))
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
        changes["graph"] = m.graph.place(set_down(m, lease.task, at, event.waited_s), m.signals, at)
    if lease.kind == "evaluation":
        changes["evaluation_began_at"] = None
    if event.until:
        changes["retry_at"] = m.retry_at.set(lease.kind, event.until)
        if lease.kind == "plan":
            changes["nudge_at"] = nudge_put_off(m, event.until - at + timedelta(seconds=event.waited_s), event.until)
    return changes


@folds(e.JobInterrupted)
def _interrupted(m: Mission, event: e.JobInterrupted, at: datetime) -> Changes:
    lease, task = m.leases[event.job], m.task_of(event.job)
    changes: Changes = {"leases": m.leases.set(event.job, replace(lease, interrupted=True))}
    if task and task.worker != "model":  # a model's calls are known one by one, and those that ended were not cut short
        changes["graph"] = m.graph.put(replace(task, cost_cut_short=lease.cost))
    return changes


@folds(e.CheckpointSaved)
def _checkpoint(m: Mission, event: e.CheckpointSaved, at: datetime) -> Changes:
    return {"checkpoints": m.checkpoints.set(event.job, event.sha256)}


@folds(e.UsageCharged)
def _charged(m: Mission, event: e.UsageCharged, at: datetime) -> Changes:
    tokens, cost = event.usage.total, event.credits or Decimal(0)
    changes: Changes = {"tokens_used": m.tokens_used + tokens, "cost": m.cost + cost}
    task, lease = m.task_of(event.job), m.leases.get(event.job)
    if event.credits is None:
        to_price = (*m.unpriced.get(event.job, ()), event.usage) if m.metered else ()
        changes["unpriced"] = m.unpriced.set(event.job, to_price)
    if task and (task.is_open or lease):
        charged = replace(
            task,
            tokens=task.tokens + tokens,
            cost=task.cost + cost,
            cost_cut_short=task.cost_cut_short if task.is_open else task.cost_cut_short + cost,
            unpriced=task.unpriced or event.credits is None,
        )
        changes["graph"] = m.graph.put(charged)
    else:  # a task that has been billed is not billed again
        changes["overhead"] = m.overhead + cost
    if lease and not event.late:
        answered = replace(lease, reserved=0, credits_reserved=Decimal(0), cost=lease.cost + cost)
        changes["leases"] = m.leases.set(event.job, answered)
        changes["tokens_reserved"] = m.tokens_reserved - lease.reserved
        changes["credits_reserved"] = m.credits_reserved - lease.credits_reserved
    return changes


@folds(e.UsagePriced)
def _priced(m: Mission, event: e.UsagePriced, at: datetime) -> Changes:
    changes: Changes = {"cost": m.cost + event.credits, "unpriced": m.unpriced.delete(event.job)}
    if (task := m.task_of(event.job)) and task.unpriced:
        return changes | {"graph": m.graph.put(replace(task, cost=task.cost + event.credits, unpriced=False))}
    return changes | {"overhead": m.overhead + event.credits}


@folds(e.TokensReserved)
def _reserved(m: Mission, event: e.TokensReserved, at: datetime) -> Changes:
    lease = m.leases[event.job]
    return {
        "leases": m.leases.set(event.job, replace(lease, reserved=event.tokens, credits_reserved=event.credits)),
        "tokens_reserved": m.tokens_reserved - lease.reserved + event.tokens,
        "credits_reserved": m.credits_reserved - lease.credits_reserved + event.credits,
    }


@folds(e.BudgetChanged)
def _budgeted(m: Mission, event: e.BudgetChanged, at: datetime) -> Changes:
    nudge_at = next_nudge(m, at) if budget.is_spent(m) else m.nudge_at
    return {"budget": event.budget, "max_iterations": event.max_iterations, "nudge_at": nudge_at}
