"""Where no sandbox can start, a person approves each run of each command."""

from collections.abc import Mapping

from missionlog.agents.environment.base import Environment
from missionlog.agents.job import Job
from missionlog.domain.mission.outcomes import NeedsApproval, ToolCall
from missionlog.domain.mission.rules import waits
from missionlog.domain.mission.session import Entry
from missionlog.domain.mission.state.people import Approval


async def obtain(environment: Environment, job: Job, commands: Mapping[str, str]) -> NeedsApproval | dict[str, str]:
    """The outcome to return while a decision is missing; after that, why each denied command was denied.

    `commands` are keyed by a label. A decision is recorded as used before its command runs, so another attempt,
    another iteration or a crash in between asks again.
    """
    return await ask(job, commands) if environment.needs_approval else {}


async def ask(job: Job, commands: Mapping[str, str]) -> NeedsApproval | dict[str, str]:
    """As `obtain`, for a job that is known to need approval (`Host.needs_approval`)."""
    if not commands:
        return {}
    await recall_spent(job)
    used = await used_approvals(job)
    approvals = waits.approvals_of(job.mission, job.id)
    decided: dict[str, Approval] = {}
    missing = []
    for label, command in commands.items():
        own = [approval for call, approval in approvals.items() if call.rpartition("#")[0] == label]
        last = own[-1] if own else None
        if last and last.decision and last.request.approval not in used:
            decided[label] = last
        else:
            call = last.request.call if last and last.status == "pending" else f"{label}#{len(own) + 1}"
            missing.append(ToolCall(id=call, tool="shell", payload={"command": command}))
    if missing:
        return NeedsApproval(calls=tuple(missing))
    said = {label: _in_words(approval, commands[label]) for label, approval in decided.items()}
    await job.record(
        *(Entry("note", {"text": said[label], "approval": decided[label].request.approval}) for label in said)
    )
    return {label: said[label] for label, approval in decided.items() if approval.status == "denied"}


async def recall_spent(job: Job) -> None:
    """Once for each claim, before it notes any approval as used: all of its environments share the answer."""
    if job.spent_approvals is None:
        job.spent_approvals = await used_approvals(job)


async def used_approvals(job: Job) -> set[str]:
    """The entry that is recorded just before an approved command or call names its approval."""
    return {entry.data["approval"] for entry in await job.session() if "approval" in entry.data}


def _in_words(approval: Approval, command: str) -> str:
    assert approval.decision
    reason = f": {approval.decision.reason}" if approval.decision.reason else ""
    return f"running `{command}` without a sandbox was {approval.status} by {approval.decision.by}{reason}"
