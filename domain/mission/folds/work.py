"""Leases, and what their holders set aside."""

from datetime import datetime, timedelta
from decimal import Decimal
from typing import get_args

from missionlog.domain.mission import events as e
from missionlog.domain.mission.folds.registry import Folds
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.work import Lease, Work
from missionlog.domain.shared.structs import replace

Answered = (
    e.BaselineMeasured
    | e.ChecksBaselined
    | e.ChecksFinished
    | e.ObjectiveDeclared
    | e.SummaryWritten
    | e.VerdictHeld
    | e.VerdictRecorded
    | e.VerdictUnreadable
)

folds = Folds[Work]()


def _leased(work: Work, lease: Lease, directory: e.Directory | None) -> Work:
    return replace(
        work,
        leases=work.leases.set(lease.job, lease),
        granted=work.granted.set(lease.hash, lease.job),
        tokens_short=0,
        credits_short=Decimal(0),
        directory=directory or work.directory,
    )


def _lease(claim: e.Claim, kind: e.JobKind, m: Mission, at: datetime, timeout_s: float, task: int | None) -> Lease:
    expires_at, deadline = at + timedelta(0, min(claim.lease_s, timeout_s)), at + timedelta(0, timeout_s)
    return Lease(
        claim.job, kind, claim.lease_hash, claim.holder, claim.lease_s, at, expires_at, deadline, m.version + 1, task
    )


def _freed(work: Work, job: str | None, failures: int) -> Work:
    """Tokens that were reserved and never answered with usage stay set aside: the call may have been paid for."""
    if job is None or job not in work.leases:
        return replace(work, failures=failures)
    if work.credits_reserved or work.unconfined:
        unanswered = work.leases[job].credits_reserved
        work = replace(
            work,
            credits_reserved=work.credits_reserved - unanswered,
            credits_unanswered=work.credits_unanswered + unanswered,
            unconfined=work.unconfined - {job},
        )
    return replace(work, leases=work.leases.delete(job), failures=failures)


def _set_aside(work: Work, lease: Lease, tokens: int, credits: Decimal) -> Work:
    return replace(
        work,
        leases=work.leases.set(lease.job, replace(lease, reserved=tokens, credits_reserved=credits)),
        tokens_reserved=work.tokens_reserved - lease.reserved + tokens,
        credits_reserved=work.credits_reserved - lease.credits_reserved + credits,
    )


@folds.on(e.JobStarted)
def _job_started(work: Work, event: e.JobStarted, m: Mission, at: datetime) -> Work:
    return _leased(work, _lease(event, event.kind, m, at, m.terms.job_timeout_s, None), event.directory)


@folds.on(e.TaskStarted)
def _task_started(work: Work, event: e.TaskStarted, m: Mission, at: datetime) -> Work:
    task = m.graph.tasks[event.task]
    return _leased(work, _lease(event, "task", m, at, task.spec.timeout_s - task.active_s, event.task), event.directory)


@folds.on_each(*get_args(Answered))
def _answered(work: Work, event: Answered, m: Mission, at: datetime) -> Work:
    return _freed(work, event.job, failures=0)


@folds.on(e.TasksPlanned)
def _planned(work: Work, event: e.TasksPlanned, m: Mission, at: datetime) -> Work:
    if not m.planning.has_model_task and m.spec.sandbox is not False and "model" in map(m.spec.worker_of, event.tasks):
        work = replace(work, unconfined=frozenset(m.jobs_touching_files))
    return work if event.added else _freed(work, event.job, failures=0)


@folds.on(e.PlannerNudged)
def _nudged(work: Work, event: e.PlannerNudged, m: Mission, at: datetime) -> Work:
    return _freed(work, event.job, failures=0) if event.job else work


@folds.on(e.TaskCompleted)
def _task_completed(work: Work, event: e.TaskCompleted, m: Mission, at: datetime) -> Work:
    return _freed(work, m.graph.tasks[event.task].job, failures=0)


@folds.on(e.TaskFailed)
def _task_failed(work: Work, event: e.TaskFailed, m: Mission, at: datetime) -> Work:
    task = m.graph.tasks[event.task]
    if task.worker != "external" and at >= work.leases[task.job].deadline:
        work = replace(work, commands_over_at=at + timedelta(seconds=m.terms.kill_within_s))
    return _freed(work, task.job, work.failures)


@folds.on(e.TaskBlocked)
def _task_blocked(work: Work, event: e.TaskBlocked, m: Mission, at: datetime) -> Work:
    return _freed(work, m.graph.tasks[event.task].job, work.failures)


@folds.on(e.JobFailed)
def _job_failed(work: Work, event: e.JobFailed, m: Mission, at: datetime) -> Work:
    return _freed(work, event.job, work.failures + 1)


@folds.on(e.JobReleased)
def _released(work: Work, event: e.JobReleased, m: Mission, at: datetime) -> Work:
    retry_at = work.retry_at.set(work.leases[event.job].kind, event.until) if event.until else work.retry_at
    return replace(
        _freed(work, event.job, work.failures),
        retry_at=retry_at,
        tokens_short=max(event.tokens_short, work.tokens_short),
        credits_short=max(event.credits_short, work.credits_short),
    )


@folds.on(e.JobInterrupted)
def _interrupted(work: Work, event: e.JobInterrupted, m: Mission, at: datetime) -> Work:
    return replace(work, leases=work.leases.set(event.job, replace(work.leases[event.job], interrupted=True)))


@folds.on(e.DirectoryReleased)
def _directory_released(work: Work, event: e.DirectoryReleased, m: Mission, at: datetime) -> Work:
    return replace(work, directory=None)


@folds.on(e.CheckpointSaved)
def _checkpoint_saved(work: Work, event: e.CheckpointSaved, m: Mission, at: datetime) -> Work:
    return replace(work, checkpoints=work.checkpoints.set(event.job, event.sha256))


@folds.on(e.TokensReserved)
def _reserved(work: Work, event: e.TokensReserved, m: Mission, at: datetime) -> Work:
    return _set_aside(work, work.leases[event.job], event.tokens, event.credits)


@folds.on(e.UsageCharged)
def _charged(work: Work, event: e.UsageCharged, m: Mission, at: datetime) -> Work:
    lease = work.leases.get(event.job)
    if lease is None or event.late:
        return work
    return _set_aside(work, replace(lease, cost=lease.cost + (event.credits or 0)), 0, Decimal(0))


@folds.on(e.MissionResumed)
def _resumed(work: Work, event: e.MissionResumed, m: Mission, at: datetime) -> Work:
    return replace(work, failures=0)
