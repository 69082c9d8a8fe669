"""What a mission is owed: jobs that can start now, the next timer, and what else it waits for."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from missionlog.domain.mission.events import JobKind
from missionlog.domain.mission.rules import amendments, evidence, proof
from missionlog.domain.mission.spec import Worker
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.work import Lease

RESEARCH_PARALLEL = 2
BASELINE_WAIT_S = 60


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
    if not (owed := jobs_owed(mission)) or mission.lifecycle.pause or mission.budget_is_spent:
        return []
    return [lane for lane, start in owed if start is None or start <= now]


def jobs_owed(mission: Mission) -> list[tuple[Lane, datetime | None]]:
    """Each job that is owed and not held, with the time before which it may not start."""
    if mission.lifecycle.ending:
        wanted = mission.lifecycle.summary_owed and not mission.leases
        return [(SUMMARY, mission.work.retry_at.get("summary"))] if wanted else []
    owed: list[tuple[Lane, datetime | None]] = []
    spec, graph = mission.spec, mission.graph
    retry_at = mission.work.retry_at
    if spec.research and not mission.findings.baseline:
        is_owed = not mission.lifecycle.proposed and not _is_taken(mission, BASELINE)
        return [(BASELINE, retry_at.get("baseline"))] if is_owed else []
    baseline_ends = None if mission.judging.endings or graph.running else _baseline_awaited_until(mission)
    if baseline_ends and not _is_taken(mission, BASELINE):
        owed.append((BASELINE, retry_at.get("baseline")))
    if mission.planning.owed and spec.planner != "repeat" and not mission.lease_of_kind("plan"):
        owed.append((Lane("plan", spec.planner), _later(retry_at.get("plan"), baseline_ends)))
    if mission.lifecycle.awaits_launch:
        return owed
    # With no sandbox, a task would change the very files that the baseline is running on.
    if graph.ready and graph.running < parallel_limit(mission) and not (baseline_ends and spec.sandbox is False):
        for worker in graph.ready:
            # A command outside the sandbox could run what a model writes beside it.
            if worker != "model" or not mission.work.unconfined:
                owed.append((Lane("task", worker), baseline_ends))
    if evaluation_owed(mission):
        if needs_checks(mission):
            if not _is_taken(mission, CHECKS) and not _is_taken(mission, BASELINE) and not mission.jobs_touching_files:
                owed.append((CHECKS, _later(mission.work.commands_over_at, retry_at.get("checks"))))
        elif needs_evaluator(mission):
            owed.append((Lane("evaluation", spec.evaluator), _evaluation_not_before(mission)))
    return owed


def _later(one: datetime | None, other: datetime | None) -> datetime | None:
    return max(one, other) if one and other else one or other


def _baseline_awaited_until(mission: Mission) -> datetime | None:
    """Before the first task, while the `run` checks' baseline is owed: work starts from its output.

    It does not wait long for that, unless there is a `setup`: the same job runs it, and nothing may be spent before
    that is known to work.
    """
    if mission.judging.baseline_tried or mission.lifecycle.fork:
        return None
    if mission.spec.research or mission.lifecycle.awaits_launch:
        return None
    if not mission.spec.setup and not any(each.check and each.check.command for each in mission.rubric):
        return None
    if not mission.expects_model_work:
        return None
    lease = mission.leases.get("baseline")
    wait_s = mission.terms.job_timeout_s if mission.spec.setup else BASELINE_WAIT_S
    return (lease.started_at if lease else mission.updated_at) + timedelta(seconds=wait_s)


def parallel_limit(mission: Mission) -> int:
    limit = mission.spec.max_parallel
    return min(limit, RESEARCH_PARALLEL) if mission.spec.research else limit


def _is_taken(mission: Mission, lane: Lane) -> bool:
    return lane.kind in mission.leases or bool(mission.people.open_approvals_of(lane.kind))


def evaluation_owed(mission: Mission) -> bool:
    judging = mission.judging
    if not (mission.is_idle or _interim_is_of_use(mission)):
        return False
    if mission.spec.kind == "batch" or judging.held or judging.proposal or mission.lifecycle.awaits_launch:
        return False
    return not mission.lease_of_kind("evaluation")


def _interim_is_of_use(mission: Mission) -> bool:
    judging, spec = mission.judging, mission.spec
    if spec.evaluate_on == "idle" or judging.checks_only or judging.endings <= judging.judged_endings:
        return False
    # A model's verdict costs money, and only a task that has yet to start could act on it from the beginning.
    is_paid_for = spec.evaluator == "model" or mission.planning.has_model_task
    return not is_paid_for or mission.graph.open > mission.graph.running


def needs_evaluator(mission: Mission) -> bool:
    """Asked once the checks have run. Where they cover the rubric, a model's work is still read before it passes."""
    if not mission.judging.checks_only:
        return True
    if not (mission.planning.has_model_task and mission.spec.review):
        return False
    findings = evidence.findings(mission, mission.judging.checked or ())
    unmet = [finding for finding in findings.values() if not finding.met]
    if unmet:  # only the evaluator can propose that the tests themselves were wrong
        return amendments.may_propose(mission) and all(
            each.tests and each.tests.needs_changed_measure for each in unmet
        )
    return mission.graph.completed > 0 and not proof.doubts(mission, findings)


def needs_checks(mission: Mission) -> bool:
    """Checks that read files wait for idle, so that they never see a task's work half done."""
    fresh = mission.judging.checked is not None and mission.judging.checking == mission.judging.revision
    if fresh or not mission.is_idle:
        return False
    return mission.spec.research is not None or any(criterion.reads_files for criterion in mission.rubric)


def _evaluation_not_before(mission: Mission) -> datetime | None:
    began, retry_at = mission.judging.evaluation_began_at, mission.work.retry_at.get("evaluation")
    if began is None or not mission.spec.eval_interval_s or mission.judging.checks_only:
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
    ends = partial(lease_ends, renewals=renewals) if renewals else attrgetter("expires_at")
    times: list[datetime] = list(map(ends, mission.leases.values()))
    if mission.graph.alarms:
        times.append(mission.graph.alarms[0][0].at)
    if nudge_at := nudge_time(mission):
        times.append(nudge_at)
    if mission.pause and mission.pause.until:
        times.append(mission.pause.until)
    if not mission.pause:
        times += [start for _, start in jobs_owed(mission) if start and start > now]
    return min(times, default=None)


def waits_for(mission: Mission, now: datetime) -> list[str]:
    """What holds the mission up, in words, apart from jobs that are running."""
    if mission.pause:
        detail = f": {mission.pause.detail}" if mission.pause.detail else ""
        who = mission.pause.until.isoformat(timespec="seconds") if mission.pause.until else "a person to resume it"
        return [f"{who} (paused as {mission.pause.reason}{detail})"]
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
            cause = _cause_of_wait(mission, lane, start)
            waits.append(f"{cause}: the {lane.kind} starts at {start.isoformat(timespec='seconds')}")
        elif lane.by == "external":
            waits.append(f"an external {lane.kind} job to be claimed from queue {mission.spec.queue}")
    return waits


def _cause_of_wait(mission: Mission, lane: Lane, start: datetime) -> str:
    if start == mission.work.retry_at.get(lane.kind):
        return "the host" if lane.by == "shell" else "the provider"
    return "the checks' baseline" if lane.kind in ("plan", "task") else "the interval"
