"""Runs claimed jobs: keeps their leases alive, stops them when told to, and commits what they come back with."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from missionlog.agents.environment.base import Draining
from missionlog.agents.job import Claimed, Classification, Executor, Job
from missionlog.commands.handlers.jobs import Jobs
from missionlog.commands.messages.jobs import LeaseProof
from missionlog.commands.runtime.writer import RETRY_S, Writer
from missionlog.consumers.jobs.host_faults import HostFaults
from missionlog.domain.mission.outcomes import Failed, Outcome, Released
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import LeaseLost, Refusal
from missionlog.store.errors import Unavailable, host_fault_in
from missionlog.store.tables import heartbeats

WATCH_S = 0.4
RENEWALS_A_LEASE = 3
STOPPING = "its process was told to stop"
NOT_RENEWED = "its lease could not be renewed"
MAKING_ROOM = "another workspace needed the slot"

log = logging.getLogger(__name__)


@dataclass(slots=True, eq=False)
class Running:
    job: Claimed
    renewed_at: datetime
    task: asyncio.Task[None] | None = None
    is_working: bool = False  # the executor is what runs, and not the commit of its outcome
    is_drained: bool = False  # its process is about to end
    stop_reason: str | None = None
    host_fault: str | None = None  # why it is handed back, if the host is to blame

    def drain(self) -> None:
        self.is_drained = self.job.is_draining = True

    def go_on(self) -> None:
        """It need not give its slot up after all."""
        self.job.is_draining = self.is_drained

    def stop(self, reason: str) -> None:
        if self.stop_reason is None:
            self.stop_reason = reason
            if self.task and self.is_working:
                self.task.cancel()


class Runner:
    def __init__(self, writer: Writer, commands: Jobs, holder: str, host_faults: HostFaults) -> None:
        self._writer, self._commands, self._holder, self._host_faults = writer, commands, holder, host_faults
        self.is_draining = False
        self.running: dict[tuple[str, str], Running] = {}
        self._has_jobs = asyncio.Event()  # so that an idle process sleeps

    def start(self, executor: Executor, proof: LeaseProof, state: Any, free_slot: Callable[[Running], None]) -> Running:
        kind = Job if isinstance(state, Mission) else Classification
        job = kind(self._writer, self._commands, proof, self._holder, state)
        earlier = self.running.get(proof[:2])
        running = self.running[proof[:2]] = Running(job, job.lease.started_at)
        self._has_jobs.set()
        if self.is_draining:
            running.drain()
        running.task = asyncio.create_task(self._run(running, executor, earlier, free_slot))
        return running

    async def _run(
        self, running: Running, executor: Executor, earlier: Running | None, free_slot: Callable[[Running], None]
    ) -> None:
        job, cache = running.job, self._writer.repository.cache
        for stream in job.streams:
            cache.hold(stream)
        try:
            if earlier and earlier.task:  # leases fence the log, not files: two attempts must not overlap
                earlier.stop("another attempt has started")
                await asyncio.wait([earlier.task])
            outcome = await self._work(running, executor)
            if (
                isinstance(outcome, Released)
                and outcome.reason == STOPPING
                and not (running.is_drained or running.stop_reason)
            ):
                outcome = Released(reason=MAKING_ROOM)
            free_slot(running)  # before the commit, so that the same commit can claim the next job
            await self._finish(job, outcome, running.host_fault)
        finally:
            for stream in job.streams:
                cache.release(stream)
            if self.running.get(job.proof[:2]) is running:
                del self.running[job.proof[:2]]
            if not self.running:
                self._has_jobs.clear()
            running.task = None  # a cycle would leave the mission's old state to the garbage collector

    async def _work(self, running: Running, executor: Executor) -> Outcome:
        running.is_working = True
        try:
            return Released(reason=running.stop_reason) if running.stop_reason else await executor(running.job)
        except asyncio.CancelledError:
            if running.stop_reason is None:
                raise
            return Released(reason=running.stop_reason)
        except LeaseLost as lost:
            return Released(reason=str(lost))
        except Refusal as refusal:
            return Failed(error=str(refusal))
        except Draining:
            return Released(reason=STOPPING)
        except Exception as error:
            if (fault := host_fault_in(error)) and isinstance(running.job, Job):
                log.warning("job %s of %s is handed back, as %s", running.job.id, running.job.stream, fault)
                self._host_faults.hold(running.job, fault)
                running.host_fault = str(fault)
                return Released(reason=running.host_fault)
            if isinstance(error, Unavailable):  # the database's outage is no fault of the job's either
                running.is_working = False  # so that a stop does not cancel this pause
                await asyncio.sleep(RETRY_S)
                return Released(reason=str(error))
            log.exception("job %s of %s broke", running.job.id, running.job.stream)
            return Failed(error=f"{type(error).__name__}: {error}")
        finally:
            running.is_working = False

    async def _finish(self, job: Claimed, outcome: Outcome, host_fault: str | None) -> None:
        try:
            if host_fault and isinstance(job, Job):
                await job.report_delay("host", host_fault)
            await job.finish(outcome)
        except Refusal as refusal:
            if not refusal.recorded and not isinstance(refusal, LeaseLost):  # the job is still ours
                job.last_usage = None
                with suppress(Refusal):
                    await job.finish(Failed(error=f"its answer was refused: {refusal}"))
        except Exception:
            log.exception("job %s of %s could not be finished", job.id, job.stream)

    async def watch_for_stops(self) -> None:
        """Reads the database, not Kafka, so that a cancel reaches its jobs while the broker is down."""
        while True:
            await self._has_jobs.wait()
            await asyncio.sleep(WATCH_S)
            working = [running for running in self.running.values() if running.is_working]
            streams, _ = await self._writer.repository.refresh(list({running.job.stream for running in working}))
            for running in working:
                stream, job, lease_hash = running.job.proof
                state = streams[stream].state if stream in streams else None
                lease = state.leases.get(job) if state else None
                if lease is None or lease.hash != lease_hash or lease.interrupted:
                    running.stop("interrupted")

    def leases(self) -> set[str]:
        """Their hashes. If a sleep or an outage outlasts one, it is renewed or released, which costs no attempt."""
        return {each.job.lease.hash for each in self.running.values()}

    async def renew_leases(self) -> None:
        while True:
            await self._has_jobs.wait()
            now = self._writer.clock()
            owed = [each for each in self.running.values() if _lease_used(each, now) * RENEWALS_A_LEASE >= 1]
            if owed:
                expiries = {each.job.lease.hash: now + timedelta(0, each.job.lease.lease_s) for each in owed}
                with suppress(Unavailable, TimeoutError):
                    async with asyncio.timeout(owed[0].job.lease.lease_s / RENEWALS_A_LEASE):
                        await heartbeats.renew(self._writer.database, expiries)
                    for each in owed:
                        each.renewed_at = now
                for each in owed:
                    if _lease_used(each, now) >= 1:  # somebody else may have the job by now
                        each.stop(NOT_RENEWED)
            await asyncio.sleep(WATCH_S / 4)

    async def drain(self) -> None:
        """Wait while each job ends, or hands itself back at its next model call or command."""
        self.is_draining = True
        for running in self.running.values():
            running.drain()
        while tasks := [running.task for running in self.running.values() if running.task]:
            await asyncio.wait(tasks)

    async def hand_back(self) -> None:
        """Stop every job, so that another process can take it up at once and at no cost of an attempt."""
        while tasks := [running.task for running in self.running.values() if running.task]:
            for running in self.running.values():
                running.stop(STOPPING)
            await asyncio.wait(tasks)


def _lease_used(running: Running, now: datetime) -> float:
    return (now - running.renewed_at).total_seconds() / running.job.lease.lease_s
