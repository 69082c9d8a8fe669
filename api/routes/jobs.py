"""Being the planner, a worker or the evaluator from outside."""

from dataclasses import replace
from typing import cast

import orjson
from fastapi import Request

from missionlog.api.calls import Anyone, Caller, key_of, token_router
from missionlog.commands.handlers import external_jobs
from missionlog.commands.handlers.external_jobs import proof_for
from missionlog.commands.messages.jobs import FinishJob, ReportOnJob
from missionlog.consumers.jobs.external_queues import Offer
from missionlog.contracts import bodies as b
from missionlog.contracts import models as m
from missionlog.domain.mission import context
from missionlog.domain.mission.outcomes import Cycle, Failed, NeedsApproval, Released, ToolCall
from missionlog.domain.mission.rules import jobs
from missionlog.projections.queries.briefing import briefing
from missionlog.store.log.streams import subject_of

router = token_router(prefix="/jobs", tags=["jobs"])


@router.post("/claim")
async def claim(caller: Anyone, http: Request, body: b.ClaimRequest) -> m.ClaimedJobs:
    """Jobs of the queue `default`, unless a queue or a mission is named."""
    for kind in body.kinds:
        caller.actor.must(kind)

    async def has_left() -> bool:
        await caller.services.workspaces.authenticate(caller.token)  # it may have been revoked while the claim waited
        return await http.is_disconnected()

    offers = await caller.work.external_queues.claim(caller.request, body, caller.work.catch_up, has_left)
    return m.ClaimedJobs(jobs=[await _show(caller, offer) for offer in offers])


async def _show(caller: Caller, offer: Offer) -> m.ClaimedJob:
    database, mission, lease = caller.services.database, offer.mission, offer.lease
    saved = mission.work.checkpoints.get(lease.job)
    checkpoint = (await database.blobs(offer.stream, [saved])).get(saved) if saved else None
    return m.ClaimedJob.model_construct(  # a long mission has many tasks, and these are checked already
        id=f"{mission.id}.{lease.job}",
        lease=offer.secret,
        kind=cast(b.ExternalKind, lease.kind),
        mission_id=mission.id,
        iteration=mission.iteration,
        task=mission.graph.tasks[lease.task].spec if lease.task else None,
        context=await briefing(caller.services.repository, offer.stream, mission, lease),
        checkpoint=orjson.loads(checkpoint) if checkpoint else None,
    )


@router.post("/{job_id}/heartbeat")
async def heartbeat(caller: Anyone, job_id: str, body: b.Heartbeat) -> m.HeartbeatAnswer:
    """Renews the lease. Usage, progress and a checkpoint are durable by the time of the answer."""
    services, (proof, _) = caller.services, proof_for(caller.actor, job_id, body.lease)
    cycle = None if body.progress is None else Cycle(progress=body.progress)
    report = ReportOnJob(proof, body.usage, cycle, checkpoint=body.checkpoint)
    mission = await caller.mission(subject_of(proof.stream))
    mission = await external_jobs.heartbeat(services.writer, caller.work.jobs, caller.request, mission, report)
    lease = jobs.held_lease(mission, proof.job, proof.lease_hash)
    return m.HeartbeatAnswer(interrupt=lease.interrupted, directives=context.directives(mission, lease))


@router.post("/{job_id}/approval")
async def ask_approval(caller: Anyone, http: Request, job_id: str, body: b.AskApproval) -> m.Identified:
    """Frees the job. It can be claimed again once decided, with the decision in its context."""
    proof, _ = proof_for(caller.actor, job_id, body.lease)
    needs = NeedsApproval(calls=(ToolCall(id=proof.lease_hash, tool=body.tool, payload=body.payload),))
    approval = await _finish(caller, http, FinishJob(proof, needs, body.usage, body.checkpoint))
    return m.Identified(id=approval)


@router.post("/{job_id}/complete")
async def complete(caller: Anyone, http: Request, job_id: str, body: b.Complete) -> m.JobEnded:
    proof, kind = proof_for(caller.actor, job_id, body.lease)
    outcome = jobs.read_answer(kind, body.result)
    await _finish(caller, http, FinishJob(proof, outcome, body.usage, by_host_admin=caller.actor.is_host_admin))
    return m.JobEnded(id=job_id, mission_id=subject_of(proof.stream))


@router.post("/{job_id}/fail")
async def fail(caller: Anyone, http: Request, job_id: str, body: b.Fail) -> m.JobEnded:
    proof, _ = proof_for(caller.actor, job_id, body.lease)
    await _finish(caller, http, FinishJob(proof, Failed(error=body.error, retry=body.retry), body.usage))
    return m.JobEnded(id=job_id, mission_id=subject_of(proof.stream))


@router.post("/{job_id}/release")
async def release(caller: Anyone, http: Request, job_id: str, body: b.Release) -> m.JobEnded:
    """Hands the job back. That uses no attempt, and whoever claims it next goes on from its checkpoint."""
    proof, _ = proof_for(caller.actor, job_id, body.lease)
    await _finish(caller, http, FinishJob(proof, Released(reason=body.reason), body.usage, body.checkpoint))
    return m.JobEnded(id=job_id, mission_id=subject_of(proof.stream))


async def _finish(caller: Caller, http: Request, command: FinishJob) -> str | None:
    """A lease ends once, so an identical request is a retry even if it has no key, or a new one."""
    request = replace(caller.request, retry_key=await key_of(http, None))
    return await external_jobs.finish(caller.services.writer, caller.work.jobs, request, command)
