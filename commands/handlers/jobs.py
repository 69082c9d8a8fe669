"""What the holder of a job can do, in this process or over HTTP: claim, report and finish."""

from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import Decimal
from hashlib import sha256
from typing import Any

from missionlog.commands.handlers import limits
from missionlog.commands.handlers.consequences import Rule, change, read_mission
from missionlog.commands.handlers.conversations import Conversations
from missionlog.commands.messages.jobs import AllowCall, FinishJob, LeaseProof, ReleaseCall, ReportOnJob
from missionlog.commands.runtime.batch import Tx
from missionlog.domain.billing import ceiling, credits
from missionlog.domain.conversation import conversation
from missionlog.domain.conversation.conversation import Conversation
from missionlog.domain.mission import events as e
from missionlog.domain.mission.outcomes import Done, ProviderRefused, Released, Usage
from missionlog.domain.mission.rules import budget, delays, due, jobs, stalls
from missionlog.domain.mission.session import Entry, EntryRecorded, session_of
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.work import Lease
from missionlog.domain.shared.event import Event
from missionlog.store.log import codec
from missionlog.store.log.streams import account_stream, session_stream


def hash_lease(lease: str) -> str:
    return sha256(lease.encode(errors="replace")).hexdigest()[:32]


def lanes_due(state: Any, now: datetime) -> list[due.Lane]:
    """For the state of any stream. Missions and conversations are the ones that have jobs."""
    if isinstance(state, Mission):
        return due.jobs_due(state, now)
    return [due.CLASSIFY] if isinstance(state, Conversation) and state.waiting and not state.leases else []


def next_alarm(state: Any, now: datetime, renewals: due.Renewals) -> datetime | None:
    if isinstance(state, Mission):
        return due.next_alarm(state, now, renewals)
    return state.gives_up_at if isinstance(state, Conversation) else None


def claim(
    tx: Tx, stream: str, lane: due.Lane, lease_hash: str, lease_s: float, directory: e.Directory | None = None
) -> LeaseProof:
    """Claim the next job of a lane that is due, with the actor as its holder."""
    current = tx.stream(stream)
    tx.cause = codec.event_id(stream, current.version)
    claimed: e.Claim
    if lane == due.CLASSIFY:
        job = current.state.job
        claimed = conversation.ClassificationStarted(job=job, lease_hash=lease_hash, lease_s=lease_s, holder=tx.actor)
    else:
        if lane == due.MODEL_PLAN:
            tx.emit(stream, delays.end(current.state, "workspace"))
        claimed = jobs.claim(current.state, lane, lease_hash, lease_s, tx.actor, directory)
    tx.emit(stream, [claimed])
    if lane.by != "external":
        limits.count(tx, stream)  # which reads the workspace, so the job also knows its newest secrets
    return LeaseProof(stream, claimed.job, lease_hash)


class Jobs:
    def __init__(self, prices: credits.Prices, conversations: Conversations) -> None:
        self._prices, self._conversations = prices, conversations

    def _begin(self, tx: Tx, proof: LeaseProof, usage: Usage | None) -> list[Rule]:
        """Usage is charged before the fence is met, so that it counts even when the rest is refused."""
        if lease := read_mission(tx, proof.stream).leases.get(proof.job):
            tx.cause = codec.event_id(proof.stream, lease.version)
        if usage is None:
            return []

        def charge(mission: Mission) -> list[Event]:
            rates = credits.rates_for(usage, mission.profile.model, self._prices)
            return jobs.charge(mission, proof.job, proof.lease_hash, usage, rates)

        return [charge]

    def report(self, tx: Tx, command: ReportOnJob) -> Mission:
        proof = command.proof

        def fenced(mission: Mission) -> list[Event]:
            lease = jobs.held_lease(mission, proof.job, proof.lease_hash)
            events = _saved(tx, proof, command.checkpoint)
            if command.cycle and lease.task and not lease.interrupted:
                events += stalls.record_cycle(mission, mission.graph.tasks[lease.task], command.cycle)
            return events

        mission = change(tx, proof.stream, *self._begin(tx, proof, command.usage), fenced)
        if command.entries:
            _add_to_session(tx, proof, session_of(mission, proof.job), command.entries)
        return mission

    def allow_call(self, tx: Tx, command: AllowCall) -> ceiling.Allowance:
        proof, call = command.proof, command.call
        if proof.job.startswith("classify"):
            return self._conversations.allow_call(tx, proof.stream, proof.lease_hash, call)
        self._begin(tx, proof, None)
        mission, cost = read_mission(tx, proof.stream), Decimal(0)
        lease = jobs.held_lease(mission, proof.job, proof.lease_hash)
        call = budget.within_strict_budget(mission, lease, call)
        has_daily_limit = limits.read(tx, mission.workspace).credits_per_day is not None
        if mission.spending.metered or mission.credits_left is not None or has_daily_limit:
            allowed = self._affordable(tx, mission, lease, call)
            if not isinstance(allowed, ceiling.PlannedCall):
                return allowed
            call, cost = allowed, allowed.worst_case(self._prices[call.model])
        reserved = budget.reserve(mission, lease, call.most_input_tokens + call.max_tokens, cost)
        if isinstance(reserved, Released):
            return reserved
        change(tx, proof.stream, lambda _: reserved)
        return call

    def _affordable(self, tx: Tx, mission: Mission, lease: Lease, call: ceiling.PlannedCall) -> ceiling.Allowance:
        allowed = limits.within_the_day(tx, mission.workspace, call, self._prices, lease.credits_reserved)
        if not isinstance(allowed, ceiling.PlannedCall):
            return allowed
        # A later plan can bring the first model task, and a restart other prices.
        if fault := credits.unpriced([*mission.profile.models, call.model], self._prices):
            return ProviderRefused(error=fault)
        price = self._prices[call.model]
        allowed = budget.within_money_budget(mission, lease, allowed, price)
        if not (mission.spending.metered and isinstance(allowed, ceiling.PlannedCall)):
            return allowed
        account = tx.stream(account_stream(mission.workspace)).state
        return ceiling.afford(allowed, price, ceiling.funds_of_mission(account, mission, lease.credits_reserved))

    def release_call(self, tx: Tx, command: ReleaseCall) -> None:
        proof = command.proof

        def release(mission: Mission) -> list[Event]:
            lease = jobs.held_lease(mission, proof.job, proof.lease_hash)
            return [e.TokensReserved(job=proof.job, tokens=0)] if lease.reserved or lease.credits_reserved else []

        change(tx, proof.stream, *self._begin(tx, proof, None), release)

    def finish(self, tx: Tx, command: FinishJob) -> Mission | None:
        proof, outcome = command.proof, command.outcome
        if proof.job.startswith("classify"):
            self._conversations.classified(tx, proof.stream, proof.lease_hash, outcome, command.usage)
            return None

        def fenced(mission: Mission) -> list[Event]:
            lease = jobs.held_lease(mission, proof.job, proof.lease_hash)
            stored = _with_blobs(tx, proof.stream, outcome) if isinstance(outcome, Done) else outcome
            saved = _saved(tx, proof, command.checkpoint)
            return saved + jobs.finish(mission, lease, stored, tx.now, command.by_host_admin)

        return change(tx, proof.stream, *self._begin(tx, proof, command.usage), fenced)

    def tick(self, tx: Tx, stream: str, as_of: datetime, renewals: due.Renewals, is_dead: Callable[[str], bool]) -> int:
        """Record what time had brought about by `as_of`, and give the number of leases that ran out."""
        state = tx.stream(stream).state
        if isinstance(state, Conversation):
            self._conversations.give_up_if_late(tx, stream)
        if not isinstance(state, Mission):
            return 0

        def record(events: list[Event]) -> Mission:
            tx.cause = codec.event_id(stream, tx.stream(stream).version)
            return change(tx, stream, lambda _: events)

        lapsed = jobs.lapsed(state, as_of, renewals, is_dead)
        for job in lapsed:
            state = record(jobs.expire(state, job, as_of))
        while events := jobs.timer_due(state, as_of, limits.has_free_slot(tx, state.workspace)):
            state = record(events)
        return len(lapsed)


def _add_to_session(tx: Tx, proof: LeaseProof, name: str, entries: Sequence[Entry]) -> None:
    session = session_stream(proof.stream, name)
    tx.correlation = tx.stream(proof.stream).correlation
    tx.stream(session, probably_new=True)
    recorded = [
        EntryRecorded(job=proof.job, kind=entry.kind, sha256=tx.save_blob(proof.stream, codec.dumps(entry.data)))
        for entry in entries
    ]
    tx.emit(session, recorded)


def _saved(tx: Tx, proof: LeaseProof, checkpoint: Any) -> list[Event]:
    if checkpoint is None:
        return []
    return [e.CheckpointSaved(job=proof.job, sha256=tx.save_blob(proof.stream, codec.dumps(checkpoint)))]


def _with_blobs(tx: Tx, stream: str, done: Done) -> Done:
    if not done.result.artifacts:
        return done
    stored = []
    for artifact in done.result.artifacts:
        content = artifact.as_bytes()
        sha = tx.save_blob(stream, content)
        stored.append(artifact.model_copy(update={"content": None, "sha256": sha, "size": len(content)}))
    return done.model_copy(update={"result": done.result.model_copy(update={"artifacts": tuple(stored)})})
