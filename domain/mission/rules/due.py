"""What a mission is owed: jobs that can start now, the next timer, and what else it waits for."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from missionlog.domain.mission.events import JobKind
from missionlog.domain.mission.spec import Worker
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.work import Lease

RESEARCH_PARALLEL = 2


class Lane(NamedTuple):
    """A kind of job, and who does it. The platform's own commands count as `shell`."""

    kind: JobKind
    by: Worker


CHECKS = Lane("checks", "shell")
BASELINE = Lane("baseline", "shell")
MODEL_PLAN = Lane("plan", "model")
MODEL_TASK = Lane("task", "model")
MODEL_EVALUATION = Lane("evaluation", "model")
SUMMARY = Lane("summary", "model")
CLASSIFY = Lane("classify", "model")

Renewals = Mapping[str, datetime]  # lease hash -> the expiry that its last heartbeat earned


def jobs_due(mission: Mission, now: datetime) -> list[Lane]:
    if mission.pause or mission.budget_is_spent:
        return []
    return [lane for lane, start in jobs_owed(mission) if start is None or start <= now]


def jobs_owed(mission: Mission) -> list[tuple[Lane, datetime | None]]:
    """Each job that is owed and not held, with the time before which it may not start."""
    if mission.ending:
        wanted = mission.lifecycle.summary_owed and not mission.leases
        return [(SUMMARY, mission.work.retry_at.get("summary"))] if wanted else []
    owed: list[tuple[Lane, datetime | None]] = []
    spec, graph = mission.spec, mission.graph
    if spec.research and not mission.findings.baseline:
        return (
            []
            if mission.lifecycle.proposed or _is_taken(mission, BASELINE)
            else [(BASELINE, mission.work.retry_at.get("baseline"))]
        )
    if mission.planning.owed and spec.planner != "repeat" and not mission.lease_of_kind("plan"):
        owed.append((Lane("plan", spec.planner), mission.work.retry_at.get("plan")))
    if mission.lifecycle.awaits_launch:
        return owed
    if graph.ready and graph.running < parallel_limit(mission):
        # A command outside the sandbox could run what a model writes beside it.
        owed += [
            (Lane("task", worker), None) for worker in graph.ready if worker != "model" or not mission.work.unconfined
        ]
    if evaluation_owed(mission):
        if needs_checks(mission):
            if not _is_taken(mission, CHECKS) and not mission.jobs_touching_files:
                not_before = filter(None, [mission.work.commands_over_at, mission.work.retry_at.get("checks")])
                owed.append((CHECKS, max(not_before, default=None)))
        elif not mission.judging.checks_only:
            owed.append((Lane("evaluation", spec.evaluator), _evaluation_not_before(mission)))
    return owed


def parallel_limit(mission: Mission) -> int:
    limit = mission.spec.max_parallel
    return min(limit, RESEARCH_PARALLEL) if mission.spec.research else limit


def _is_taken(mission: Mission, lane: Lane) -> bool:
    return lane.kind in mission.leases or bool(mission.people.open_approvals_of(lane.kind))


def evaluation_owed(mission: Mission) -> bool:
    if (
        mission.spec.kind == "batch"
        or mission.judging.held
        or mission.judging.proposal
        or mission.lifecycle.awaits_launch
    ):
        return False
    if not mission.is_idle and (
        mission.spec.evaluate_on == "idle"
        or mission.judging.checks_only
        or mission.judging.endings <= mission.judging.judged_endings
    ):
        return False
    return not mission.lease_of_kind("evaluation")


def needs_checks(mission: Mission) -> bool:
    """Checks that read files wait for idle, so that they never see a task's work half done."""
    fresh = mission.judging.checked is not None and mission.judging.checking == mission.judging.revision
    if fresh or not mission.is_idle:
        return False
    return mission.spec.research is not None or any(criterion.reads_files for criterion in mission.rubric)


def _evaluation_not_before(mission: Mission) -> datetime | None:
    began, retry_at = mission.judging.evaluation_began_at, mission.work.retry_at.get("evaluation")
    if began is None or not mission.spec.eval_interval_s:
        return retry_at
    interval_ends = began + timedelta(0, mission.spec.eval_interval_s)
    return max(interval_ends, retry_at or interval_ends)


def lease_ends(lease: Lease, renewals: Renewals) -> datetime:
    return min(max(lease.expires_at, renewals.get(lease.hash, lease.expires_at)), lease.deadline)


def nudge_time(mission: Mission) -> datetime | None:
    """The clock runs only while the planner could answer."""
    if not mission.planning.owed or mission.pause or mission.budget_is_spent:
        return None
    return None if mission.spec.research and not mission.findings.baseline else mission.planning.nudge_at


def next_alarm(mission: Mission, now: datetime, renewals: Renewals) -> datetime | None:
    """When time alone will next change something."""
    times = [lease_ends(lease, renewals) if renewals else lease.expires_at for lease in mission.leases.values()]
    if mission.graph.alarms:
        times.append(mission.graph.alarms[0].at)
    if nudge_at := nudge_time(mission):
        times.append(nudge_at)
    if not mission.pause:
        times += [start for _, start in jobs_owed(mission) if start and start > now]
    return min(times, default=None)


def waits_for(mission: Mission, now: datetime) -> list[str]:
    """What holds the mission up, in words, apart from jobs that are running."""
    if mission.pause:
        detail = f": {mission.pause.detail}" if mission.pause.detail else ""
        return [f"a person to resume it (paused as {mission.pause.reason}{detail})"]
    if mission.lifecycle.proposed:
        return ["a person to launch it"]
    waits = [f"the {cause}: {detail}" for cause, detail in sorted(mission.lifecycle.delays.items())]
    waits += [f"approval {approval}" for approval in sorted(mission.people.open_approvals)]
    for number in sorted(mission.graph.blocked)[:20]:
        task = mission.graph.tasks[number]
        until = f" (until {task.until.isoformat(timespec='seconds')})" if task.until else ""
        waits.append(f"task {task.key}: {task.waits_for}{until}")
    for lane, start in jobs_owed(mission):
        if start and start > now:
            handed_back = start == mission.work.retry_at.get(lane.kind)
            cause = ("the host" if lane.by == "shell" else "the provider") if handed_back else "the interval"
            waits.append(f"{cause}: the {lane.kind} starts at {start.isoformat(timespec='seconds')}")
        elif lane.by == "external":
            waits.append(f"an external {lane.kind} job to be claimed from queue {mission.spec.queue}")
    return waits
