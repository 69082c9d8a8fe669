"""The one job mechanism: claim under a lease, report, finish, or run out of time."""

from collections.abc import Callable
from datetime import datetime

from pydantic import ValidationError

from missionlog.domain.billing.credits import charged
from missionlog.domain.billing.price import Rates
from missionlog.domain.mission import events as e
from missionlog.domain.mission import outcomes as o
from missionlog.domain.mission.rules import due, judging, lifecycle, planning, tasks, waits
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.work import Lease
from missionlog.domain.shared.errors import Conflict, Invalid, LeaseLost
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.explaining import explain


def read_answer(kind: str, result: object) -> o.Outcome:
    """What an external job sent as its result. A bad plan or verdict is an outcome too, as it has consequences."""
    try:
        if kind == "task":
            return o.Done(result=o.Result.model_validate({} if result is None else result))
        return (o.Plan if kind == "plan" else o.Judgement).model_validate({} if result is None else result)
    except ValidationError as error:
        fault = explain({**each, "loc": ("result", *each["loc"])} for each in error.errors())
        if kind == "task":
            raise Invalid(fault) from None
        return o.Unreadable(error=fault.encode(errors="replace").decode())


def touches_files(lane: due.Lane) -> bool:
    return lane.by == "shell" or (lane.kind == "task" and lane.by == "model")


def next_job(mission: Mission, lane: due.Lane) -> str:
    """A job keeps its id, and so its session, for as long as it is the same piece of work."""
    match lane.kind:
        case "task":
            return mission.graph.first_ready(lane.by).job
        case "plan":
            return f"plan-{mission.planning.answers + 1}"
        case "evaluation":
            return f"evaluation-{mission.judging.evaluations + 1}-{mission.judging.revision}"
        case _:
            return lane.kind


def claim(
    mission: Mission,
    lane: due.Lane,
    lease_hash: str,
    lease_s: float,
    holder: str,
    directory: e.Directory | None,
) -> e.JobStarted | e.TaskStarted:
    """Start the next job of a lane that `due.jobs_due` has named."""
    job = next_job(mission, lane)
    if lane.kind != "task":
        return e.JobStarted(
            job=job,
            kind=lane.kind,
            lease_hash=lease_hash,
            lease_s=lease_s,
            holder=holder,
            directory=directory,
        )
    task = mission.graph.first_ready(lane.by)
    return e.TaskStarted(
        task=task.number,
        key=task.spec.key,
        attempt=task.attempts + (not task.mid_attempt),
        job=job,
        lease_hash=lease_hash,
        lease_s=lease_s,
        holder=holder,
        directory=directory,
    )


def charge(mission: Mission, job: str, lease_hash: str, usage: o.Usage, rates: Rates | None) -> list[Event]:
    """Usage counts from whoever once held the job, even if too late for its result to."""
    if mission.work.granted.get(lease_hash) != job:
        raise LeaseLost(f"that is not a lease on job {job}")
    lease = mission.leases.get(job)
    late = lease is None or lease.hash != lease_hash
    return [charged(job, usage, rates, late)] if usage.total or usage.web_searches else []


def held_lease(mission: Mission, job: str, lease_hash: str) -> Lease:
    """The fence: every write of a job passes here."""
    lease = mission.leases.get(job)
    if lease is None or lease.hash != lease_hash:
        raise LeaseLost(f"the lease on job {job} has run out, or the job has ended; claim another")
    return lease


def finish(
    mission: Mission, lease: Lease, outcome: o.Outcome, now: datetime, by_host_admin: bool = False
) -> list[Event]:
    job = lease.job
    if lease.interrupted:
        released = e.JobReleased(job=job, reason="interrupted")
        if isinstance(outcome, o.Released | o.Failed):
            return [released]
        raise Conflict(f"job {job} was stopped, so its result is not accepted", [released])
    task = mission.graph.tasks[lease.task] if lease.task else None
    match outcome:
        case o.Done() if task:
            return tasks.complete(mission, task, outcome)
        case o.Plan() if lease.kind == "plan":
            return planning.take_plan(mission, job, outcome, by_host_admin, now)
        case o.Judgement() if lease.kind == "evaluation":
            return judging.take_judgement(mission, job, outcome, now)
        case o.Checked() if lease.kind == "checks":
            return [
                e.ChecksFinished(
                    job=job, results=outcome.results, baselines=outcome.baselines, files_at=outcome.files_at
                )
            ]
        case o.Baselines(setup_error=str(reason)) if lease.kind == "baseline":
            return [*lifecycle.end(mission, "blocked", reason, now), e.JobReleased(job=job, reason=reason)]
        case o.Baselines() if lease.kind == "baseline":
            return [e.ChecksBaselined(job=job, baselines=outcome.checks)]
        case o.Measurement() if lease.kind == "baseline":
            return _take_baseline(mission, job, outcome, now)
        case o.Summary() if lease.kind == "summary":
            return [e.SummaryWritten(job=job, summary=outcome.text)]
        case o.Unreadable() if lease.kind == "plan":
            raise Invalid(outcome.error, planning.nudge(mission, outcome.error, now, job))
        case o.Unreadable() if lease.kind == "evaluation":
            raise Invalid(outcome.error, [e.VerdictUnreadable(job=job, error=outcome.error)])
        case o.Failed():
            return _fail(mission, lease, outcome.error, outcome.retry)
        case o.Wait() | o.NeedsApproval() | o.ProviderRefused() | o.OutOfCredits() | o.LimitReached() | o.Released():
            return _set_aside(mission, lease, outcome)
    raise Invalid(f"a {lease.kind} job cannot end with {type(outcome).__name__}")


def _take_baseline(mission: Mission, job: str, measured: o.Measurement, now: datetime) -> list[Event]:
    if measured.error or measured.score is None:
        reason = f"the repository's present score could not be measured: {measured.error}"
        return [*lifecycle.end(mission, "blocked", reason, now), e.JobReleased(job=job, reason=reason)]
    return [e.BaselineMeasured(job=job, measurement=measured)]


def _fail(mission: Mission, lease: Lease, error: str, retry: bool = True) -> list[Event]:
    if lease.task:
        return tasks.fail(mission, mission.graph.tasks[lease.task], error, retry=retry)
    failed = e.JobFailed(job=lease.job, error=error)
    if mission.work.failures + 1 < 3 or mission.pause or mission.ending:
        return [failed]
    return [
        failed,
        e.MissionPaused(reason="provider", detail=f"three jobs in a row failed, the last with: {error}"),
    ]


def _set_aside(
    mission: Mission,
    lease: Lease,
    outcome: o.Wait | o.NeedsApproval | o.ProviderRefused | o.OutOfCredits | o.LimitReached | o.Released,
) -> list[Event]:
    job = lease.job
    if mission.ending and (task := mission.task_of(job)):  # an ended mission starts nothing again
        cancelled = e.TaskCancelled(task=task.number, key=task.key, reason="the mission ended")
        return [cancelled, e.JobReleased(job=job, reason="the mission ended")]
    match outcome:
        case o.Wait():
            return waits.wait(mission, lease, outcome)
        case o.NeedsApproval():
            return waits.ask(mission, lease, outcome.calls)
        case o.ProviderRefused():
            return _pause(mission, lease, e.MissionPaused(reason="provider", detail=outcome.error))
        case o.OutOfCredits():
            detail = f"its next model call may cost {outcome.needed:.2f} credits, and {outcome.left:.2f} are left"
            return _pause(
                mission, lease, e.MissionPaused(reason="credits", detail=detail, credits_needed=outcome.needed)
            )
        case o.LimitReached():
            return _pause(mission, lease, paused_at(outcome))
        case o.Released():
            return [
                e.JobReleased(
                    job=job,
                    reason=outcome.reason,
                    tokens_short=outcome.tokens_short,
                    credits_short=outcome.credits_short,
                )
            ]


def paused_at(limit: o.LimitReached) -> e.MissionPaused:
    return e.MissionPaused(reason="limit", detail=limit.detail, until=limit.until)


def _pause(mission: Mission, lease: Lease, paused: e.MissionPaused) -> list[Event]:
    """An ended mission cannot be resumed, so there the job fails instead."""
    if mission.ending:
        return _fail(mission, lease, paused.detail)
    released = e.JobReleased(job=lease.job, reason=paused.detail)
    return [released] if mission.pause else [released, paused]


def lapsed(mission: Mission, now: datetime, renewals: due.Renewals, is_dead: Callable[[str], bool]) -> list[str]:
    """The jobs whose leases have run out."""
    leases = mission.leases.values()
    return [lease.job for lease in leases if due.lease_ends(lease, renewals) <= now or is_dead(lease.holder)]


def expire(mission: Mission, job: str, now: datetime) -> list[Event]:
    lease = mission.leases[job]
    if lease.interrupted:
        return [e.JobReleased(job=job, reason="interrupted")]
    limit = mission.graph.tasks[lease.task].spec.timeout_s if lease.task else mission.terms.job_timeout_s
    return _fail(mission, lease, f"timed out after {limit:g} s" if lease.deadline <= now else "its lease expired")


def timer_due(mission: Mission, now: datetime, has_free_slot: bool = True) -> list[Event]:
    """The events of one timer, other than a lease, that has run out. Ask again until there are none."""
    if mission.pause and mission.pause.until and mission.pause.until <= now:
        return [e.MissionResumed(reason="a new day has begun")]
    if woken := mission.graph.woken_by(now):
        return [e.TaskWoken(task=task.number, key=task.key) for task in woken]
    if (nudge_at := due.nudge_time(mission)) and nudge_at <= now:
        if not has_free_slot and mission.spec.planner == "model" and not mission.lease_of_kind("plan"):
            return [e.MissionDelayed(cause="workspace", detail="all of its slots are taken")]
        return planning.nudge(mission, f"no plan came for {mission.spec.nudge_after_s:g} s", now)
    return []
