"""The commands of a planner, worker or evaluator that works from outside, each of which takes effect once."""

from datetime import timedelta
from functools import partial

from missionlog.commands.handlers.consequences import read_mission
from missionlog.commands.handlers.jobs import Jobs, hash_lease
from missionlog.commands.messages.jobs import FinishJob, LeaseProof, ReportOnJob
from missionlog.commands.runtime import requests
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.commands.runtime.writer import Writer
from missionlog.contracts.bodies import ExternalKind
from missionlog.domain.mission.outcomes import NeedsApproval
from missionlog.domain.mission.rules import waits
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.access import Actor
from missionlog.domain.shared.errors import Conflict, NotFound
from missionlog.store.log.streams import mission_stream
from missionlog.store.tables import heartbeats

_KINDS: dict[str, ExternalKind] = {"plan": "plan", "task": "task", "evaluation": "evaluation"}


def proof_for(actor: Actor, job_id: str, lease: str) -> tuple[LeaseProof, ExternalKind]:
    """`job_id` is `MISSION.JOB`, as a claim gave it. The actor must have a role that does such jobs."""
    mission_id, _, job = job_id.partition(".")
    kind = _KINDS.get(job.partition("-")[0])
    if kind is None:
        raise NotFound(f"no job {job_id[:200]!r}")
    actor.must(kind)
    return LeaseProof(mission_stream(actor.workspace, mission_id), job, hash_lease(lease)), kind


async def heartbeat(writer: Writer, jobs: Jobs, request: Request, mission: Mission, command: ReportOnJob) -> Mission:
    """Renew the lease, and record whatever came with the heartbeat. `mission` is as it was just before."""
    proof = command.proof
    lease = mission.leases.get(proof.job)
    if lease and lease.hash == proof.lease_hash and not lease.interrupted:
        await heartbeats.renew(writer.database, {lease.hash: writer.clock() + timedelta(0, lease.lease_s)})
    if not (command.usage or command.cycle or command.checkpoint is not None):
        return mission

    def report(tx: Tx) -> None:
        jobs.report(tx, command)

    # This comes last, or a 503 could follow usage that was counted.
    return await requests.submit_and_read(writer, request, report, lambda tx, _: read_mission(tx, proof.stream))


async def finish(writer: Writer, jobs: Jobs, request: Request, command: FinishJob) -> str | None:
    """Gives the id of the approval that the job asked for, if it asked for one."""
    approval = await requests.submit(writer, request, partial(_finish, jobs, command))
    if approval is None and isinstance(command.outcome, NeedsApproval):
        raise Conflict("the mission has ended, so nothing more is approved")
    return approval


def _finish(jobs: Jobs, command: FinishJob, tx: Tx) -> str | None:
    mission = jobs.finish(tx, command)
    if mission is None or not isinstance(command.outcome, NeedsApproval):
        return None
    approval = waits.approvals_of(mission, command.proof.job).get(command.outcome.calls[0].id)
    return approval.request.approval if approval else None
