"""How a fold is registered, and the changes that events of several topics make."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, TypeVar

from immutables import Map
from msgspec.structs import replace

from missionlog.domain.mission import events as e
from missionlog.domain.mission.rubric import Criterion
from missionlog.domain.mission.state.graph import Task
from missionlog.domain.mission.state.mission import Lease, Mission
from missionlog.domain.shared.event import Event

Changes = dict[str, Any]
E = TypeVar("E", bound=Event)
Fold = Callable[[Mission, E, datetime], Changes]
FOLDS: dict[type[Event], Fold[Any]] = {}


def folds(event_type: type[E]) -> Callable[[Fold[E]], Fold[E]]:
    """Register what an event changes, as the fields of `Mission` and their new values."""

    def register(fold: Fold[E]) -> Fold[E]:
        FOLDS[event_type] = fold
        return fold

    return register


def all_checked(rubric: tuple[Criterion, ...]) -> bool:
    return all(criterion.check for criterion in rubric)


def leased(
    m: Mission, claim: e.Claim, kind: e.JobKind, at: datetime, timeout_s: float, task: int | None = None
) -> Changes:
    expires_at, deadline = at + timedelta(0, min(claim.lease_s, timeout_s)), at + timedelta(0, timeout_s)
    lease = Lease(
        claim.job,
        kind,
        claim.lease_hash,
        claim.holder,
        claim.lease_s,
        at,
        expires_at,
        deadline,
        m.version + 1,
        task,
    )
    return {
        "leases": m.leases.set(claim.job, lease),
        "granted": m.granted.set(claim.lease_hash, claim.job),
        "tokens_short": 0,
    }


def freed(m: Mission, job: str | None) -> Changes:
    """Tokens that were reserved and never answered with usage stay set aside: the call may have been paid for."""
    if job is None or job not in m.leases:
        return {}
    changes: Changes = {"leases": m.leases.delete(job)}
    if m.credits_reserved:
        changes["credits_reserved"] = m.credits_reserved - m.leases[job].credits_reserved
    if job in m.unconfined:
        changes["unconfined"] = m.unconfined - {job}
    return changes


def files_reached(m: Mission) -> Changes:
    """A job that touches files was claimed, so its host is well and its volume has a process."""
    return {"delays": Map({cause: why for cause, why in m.delays.items() if cause == "provider"})} if m.delays else {}


def set_down(m: Mission, number: int, at: datetime, waited_s: float) -> Task:
    """The task as its worker left it in the middle of an attempt."""
    task = m.graph.tasks[number]
    worked = max((at - m.leases[task.job].started_at).total_seconds() - waited_s, 0)
    return replace(task, mid_attempt=True, active_s=task.active_s + worked)


def next_nudge(m: Mission, since: datetime) -> datetime:
    return since + timedelta(0, m.spec.nudge_after_s)


def nudge_put_off(m: Mission, stopped_for: timedelta, restart: datetime) -> datetime | None:
    return m.nudge_at and min(m.nudge_at + stopped_for, next_nudge(m, restart))


def stepped_in(m: Mission) -> Changes:
    return {"advances": m.advances + 1, "same_iterations": 0}


def voided(m: Mission, ids: list[str]) -> Changes:
    approvals, still_open = m.approvals, m.open_approvals
    for approval in ids:
        approvals = approvals.set(approval, replace(approvals[approval], status="void", version=m.version + 1))
        still_open = still_open.delete(approval)
    return {"approvals": approvals, "open_approvals": still_open}
