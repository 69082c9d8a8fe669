"""Being the planner, a worker or the evaluator from outside."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import TypeVar

import orjson
from fastapi import Request

from missionlog.api.calls import Anyone, Call, key_of, token_router
from missionlog.commands.handlers.consequences import read_mission
from missionlog.commands.handlers.jobs import Ticket, hash_lease
from missionlog.commands.runtime import requests
from missionlog.commands.runtime.batch import Tx
from missionlog.consumers.jobs.external_queues import Offer
from missionlog.contracts import bodies as b
from missionlog.contracts import models as m
from missionlog.domain.mission import context
from missionlog.domain.mission.outcomes import Call as ToolCall
from missionlog.domain.mission.outcomes import Cycle, Failed, NeedsApproval, Outcome
from missionlog.domain.mission.rules import jobs, waits
from missionlog.domain.shared.errors import Conflict, NotFound
from missionlog.projections.queries.briefing import briefing
from missionlog.store.log.streams import subject_of
from missionlog.store.tables import heartbeats

T = TypeVar("T")
router = token_router(prefix="/jobs", tags=["jobs"])
_KINDS: dict[str, b.ExternalKind] = {"plan": "plan", "task": "task", "evaluation": "evaluation"}


@router.post("/claim")
async def claim(call: Anyone, http: Request, body: b.Claim) -> m.ClaimedJobs:
    """Jobs of the queue `default`, unless a queue or a mission is named."""
    for kind in body.kinds:
        call.actor.must(kind)

    async def has_left() -> bool:
        await call.services.workspaces.authenticate(call.token)  # it may have been revoked while the claim waited
        return await http.is_disconnected()

    offers = await call.services.exchange.claim(call.request, body, call.services.catch_up, has_left)
    return m.ClaimedJobs(jobs=[await _show(call, offer) for offer in offers])


async def _show(call: Call, offer: Offer) -> m.ClaimedJob:
    database, mission, lease = call.services.database, offer.mission, offer.lease
    saved = mission.checkpoints.get(lease.job)
    checkpoint = (await database.blobs(offer.stream, [saved])).get(saved) if saved else None
    return m.ClaimedJob(
        id=f"{mission.id}.{lease.job}",
        lease=offer.secret,
        kind=lease.kind,
        mission_id=mission.id,
        iteration=mission.iteration,
        task=mission.graph.tasks[lease.task].spec if lease.task else None,
        context=await briefing(database, offer.stream, mission, lease),
        checkpoint=orjson.loads(checkpoint) if checkpoint else None,
    )


def _ticket(call: Call, job_id: str, lease: str) -> tuple[Ticket, b.ExternalKind]:
    mission_id, _, job = job_id.partition(".")
    kind = _KINDS.get(job.partition("-")[0])
    if kind is None:
        raise NotFound(f"no job {job_id[:200]!r}")
    call.actor.must(kind)
    return Ticket(call.stream(mission_id), job, hash_lease(lease)), kind


@router.post("/{job_id}/heartbeat")
async def heartbeat(call: Anyone, job_id: str, body: b.Heartbeat) -> m.HeartbeatAnswer:
    """Renews the lease. Usage, progress and a checkpoint are durable by the time of the answer."""
    services, (ticket, _) = call.services, _ticket(call, job_id, body.lease)
    cycle = None if body.progress is None else Cycle(progress=body.progress)

    def report(tx: Tx) -> None:
        services.jobs.report(tx, ticket, usage=body.usage, cycle=cycle, checkpoint=body.checkpoint)

    mission = await call.mission(subject_of(ticket.stream))
    lease = mission.leases.get(ticket.job)
    if lease and lease.hash == ticket.lease_hash and not lease.interrupted:
        await heartbeats.renew(services.database, {lease.hash: services.writer.clock() + timedelta(0, lease.lease_s)})
    if body.usage or cycle or body.checkpoint is not None:  # last, or a 503 could follow usage that was counted
        mission = await requests.submit_and_read(
            services.writer, call.request, report, lambda tx, _: read_mission(tx, ticket.stream)
        )
    lease = jobs.held_lease(mission, ticket.job, ticket.lease_hash)
    return m.HeartbeatAnswer(interrupt=lease.interrupted, directives=context.directives(mission, lease))


@router.post("/{job_id}/approval")
async def ask_approval(call: Anyone, http: Request, job_id: str, body: b.AskApproval) -> m.Identified:
    """Frees the job. It can be claimed again once decided, with the decision in its context."""
    ticket, _ = _ticket(call, job_id, body.lease)
    asked = NeedsApproval(calls=(ToolCall(id=ticket.lease_hash, tool=body.tool, payload=body.payload),))

    def ask(tx: Tx) -> str | None:
        mission = call.services.jobs.finish(tx, ticket, asked, body.usage, checkpoint=body.checkpoint)
        approval = waits.approvals_of(mission, ticket.job).get(ticket.lease_hash) if mission else None
        return approval.request.approval if approval else None

    approval_id = await _end_job(call, http, ask)
    if approval_id is None:
        raise Conflict("the mission has ended, so nothing more is approved")
    return m.Identified(id=approval_id)


@router.post("/{job_id}/complete")
async def complete(call: Anyone, http: Request, job_id: str, body: b.Complete) -> m.JobEnded:
    ticket, kind = _ticket(call, job_id, body.lease)
    outcome = jobs.read_answer(kind, body.result)
    return await _finish(call, http, job_id, ticket, outcome, body)


@router.post("/{job_id}/fail")
async def fail(call: Anyone, http: Request, job_id: str, body: b.Fail) -> m.JobEnded:
    ticket, _ = _ticket(call, job_id, body.lease)
    return await _finish(call, http, job_id, ticket, Failed(error=body.error, retry=body.retry), body)


async def _finish(
    call: Call, http: Request, job_id: str, ticket: Ticket, outcome: Outcome, body: b.Leased
) -> m.JobEnded:
    def finish(tx: Tx) -> None:
        call.services.jobs.finish(tx, ticket, outcome, body.usage, by_host_admin=call.actor.is_host_admin)

    await _end_job(call, http, finish)
    return m.JobEnded(id=job_id, mission_id=subject_of(ticket.stream))


async def _end_job(call: Call, http: Request, command: Callable[[Tx], T]) -> T:
    """A lease ends once, so an identical request is a retry even if it has no key, or a new one."""
    request = replace(call.request, retry_key=await key_of(http, call.token, None))
    return await requests.submit(call.services.writer, request, command)
