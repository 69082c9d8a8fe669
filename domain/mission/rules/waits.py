"""Waiting is free: for a time, a signal, or a person's approval."""

import json
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from missionlog.domain.mission import events as e
from missionlog.domain.mission.outcomes import ToolCall, Wait
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.people import Approval
from missionlog.domain.mission.state.work import Lease
from missionlog.domain.shared.errors import Conflict, NotFound
from missionlog.domain.shared.event import Event


def wait(mission: Mission, lease: Lease, wait: Wait) -> list[Event]:
    why = wait.model_dump(include={"reason", "until", "waited_s"})
    if task := mission.task_of(lease.job):
        return [e.TaskBlocked(task=task.number, key=task.key, signal=wait.signal, **why)]
    return [e.JobReleased(job=lease.job, **why)]


def send_signal(mission: Mission, name: str, data: Any) -> list[Event]:
    if name in mission.people.signals:
        return []  # it stays set, with the data that tasks may already have read
    mission.must_be_active()
    return [e.SignalSent(name=name, data=data)]


def payload_hash(payload: Any) -> str:
    """SHA-256 of the payload as JSON with sorted keys and no spaces, in UTF-8."""
    text = json.dumps(payload, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return sha256(text.encode(errors="replace")).hexdigest()


def approvals_of(mission: Mission, job: str) -> dict[str, Approval]:
    """A job's approvals by call id, oldest first."""
    own = [mission.people.approvals[approval] for approval in mission.people.approvals_by_job.get(job, ())]
    return {approval.request.call: approval for approval in own}


def request(mission: Mission, lease: Lease, calls: Sequence[ToolCall]) -> list[Event]:
    """As `ask`, but the job keeps its lease."""
    return _requests(mission, lease, calls)[0]


def _requests(mission: Mission, lease: Lease, calls: Sequence[ToolCall]) -> tuple[list[Event], dict[str, str]]:
    """Each call gets one approval, however often it is asked for. It also gives the approvals' ids, by call."""
    if lease.kind not in ("task", "checks", "baseline"):
        raise Conflict(f"only a task can ask for approval, and this job is a {lease.kind}")
    known = {call: approval.request.approval for call, approval in approvals_of(mission, lease.job).items()}
    events: list[Event] = []
    for call in calls:
        if call.id not in known:
            known[call.id] = f"{mission.id}.approval-{len(mission.people.approvals) + len(events) + 1}"
            events.append(
                e.ApprovalRequested(
                    approval=known[call.id],
                    job=lease.job,
                    call=call.id,
                    tool=call.tool,
                    payload=call.payload,
                    payload_hash=payload_hash(call.payload),
                )
            )
    return events, known


def ask(mission: Mission, lease: Lease, calls: Sequence[ToolCall]) -> list[Event]:
    """The job is given up, and comes back on any decision."""
    events, known = _requests(mission, lease, calls)
    reason = "approval of " + ", ".join(dict.fromkeys(call.tool for call in calls))
    if task := mission.task_of(lease.job):
        awaited = tuple([known[call.id] for call in calls])
        return [*events, e.TaskBlocked(task=task.number, key=task.key, reason=reason, approvals=awaited)]
    return [*events, e.JobReleased(job=lease.job, reason=reason)]


def decide(mission: Mission, approval_id: str, approved: bool, by: str, reason: str) -> list[Event]:
    approval = mission.people.approvals.get(approval_id)
    if approval is None:
        raise NotFound(f"no approval {approval_id}")
    if approval.status == "void":
        raise Conflict("the approval is void, because its task or mission has ended")
    if approval.decision:
        raise Conflict(f"the call was already {approval.status} by {approval.decision.by}")
    hashed = approval.request.payload_hash
    return [e.ApprovalDecided(approval=approval_id, approved=approved, by=by, reason=reason, payload_hash=hashed)]
