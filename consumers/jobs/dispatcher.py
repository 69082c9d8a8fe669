"""Gives this process's free slots to the jobs that are due, claiming them in the commit that is being written."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import count
from typing import Any

from missionlog.agents.job import Executor
from missionlog.commands.handlers import jobs
from missionlog.commands.messages.jobs import LeaseProof
from missionlog.commands.runtime.batch import Batch, NotLoaded, Tx
from missionlog.commands.runtime.writer import Writer
from missionlog.consumers.jobs.host_faults import HostFaults
from missionlog.consumers.jobs.parking import Parking
from missionlog.consumers.jobs.pool import Pool
from missionlog.consumers.jobs.runner import Runner
from missionlog.consumers.jobs.volumes import Volume
from missionlog.domain.mission.rules.due import Lane
from missionlog.domain.mission.rules.jobs import touches_files
from missionlog.domain.mission.spec import Priority
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.workspace import load
from missionlog.domain.workspace.workspace import limits_of
from missionlog.store.log.streams import Stream, has_jobs, load_stream, workspace_of, workspace_stream

Claim = tuple[Pool, Executor, LeaseProof]


@dataclass(frozen=True)
class DispatcherConfig:
    holder: str  # this process's name in the log
    volume: Volume
    lease_s: float


class Dispatcher:
    def __init__(
        self,
        config: DispatcherConfig,
        pools: Sequence[Pool],
        writer: Writer,
        runner: Runner,
        parking: Parking,
        host_faults: HostFaults,
        scope: set[str] | None = None,
    ) -> None:
        """A `scope` is filled with the streams that this process has been given commands for."""
        self._config, self._writer, self._runner, self._parking, self._scope = config, writer, runner, parking, scope
        self._host_faults = host_faults
        self.pools = pools
        self._pool_of = {lane: pool for pool in pools for lane in pool.executors}
        self.is_open = True
        # These leases never leave this process, so there is no secret behind their hashes. They need only differ.
        self._lease_numbers = count(secrets.randbits(127))
        self._due_in_batch: dict[str, tuple[Stream, list[Lane]]] = {}

    def note(self, stream: Stream, due: list[Lane]) -> None:
        if due and self._enqueue(stream, self._possible_here(stream.state, due)):
            self._writer.poke()

    def is_queued(self, stream_id: str) -> bool:
        return any(stream_id in pool.queue for pool in self.pools)

    def _lanes(self, state: Any, now: datetime) -> list[Lane]:
        """The jobs that are due and that this process can do."""
        due = jobs.lanes_due(state, now)
        return self._possible_here(state, due) if due else due

    def _possible_here(self, state: Any, due: list[Lane]) -> list[Lane]:
        lanes = [lane for lane in due if lane in self._pool_of]
        if lanes and isinstance(state, Mission) and state.directory and not self._config.volume.holds(state.directory):
            return [lane for lane in lanes if not touches_files(lane)]
        return lanes

    def _enqueue(self, stream: Stream, lanes: list[Lane]) -> bool:
        """Says whether a slot is free for one of them."""
        if stream.id in self._host_faults.held:
            return False
        can_start = False
        for lane in lanes:
            pool = self._pool_of[lane]
            pool.queue.add(stream.id, workspace_of(stream.id), _priority(stream))
            pool.queued_at.setdefault(stream.id, time.monotonic())
            can_start = can_start or pool.busy < pool.slots
        return can_start

    def claim(self, batch: Batch) -> Callable[[], None]:
        if self._scope is not None:
            self._scope.update(filter(has_jobs, batch.read))
        self._due_in_batch.clear()
        for stream in batch.changed.values():
            if has_jobs(stream.id) and (lanes := self._lanes_in_batch(stream, batch.now)):
                self._enqueue(stream, lanes)
        claims = [claim for pool in self.pools if self.is_open and pool.queue for claim in self._fill(pool, batch)]
        return lambda: self._start(claims, batch)

    def _lanes_in_batch(self, stream: Stream, now: datetime) -> list[Lane]:
        """A batch has one time, so the answer holds until the stream changes."""
        known = self._due_in_batch.get(stream.id)
        if known is None or known[0] is not stream:
            known = self._due_in_batch[stream.id] = stream, self._lanes(stream.state, now)
        return known[1]

    def _fill(self, pool: Pool, batch: Batch) -> list[Claim]:
        claims: list[Claim] = []
        unloaded: list[str] = []
        free, held, left_out = pool.slots + pool.extra_slots - pool.busy, Counter(pool.held), set[str]()
        while free > 0 and (workspace := pool.queue.next_workspace(held, left_out)):
            if not self.has_free_slot(workspace, batch.changed):
                pool.at_limit.add(workspace)
                left_out.add(workspace)
                continue
            stream_id = pool.queue.pop(workspace)
            try:
                claimed = batch.decide(partial(self._claim_one, pool, stream_id), self._config.holder)
            except NotLoaded as missing:
                if missing.stream == stream_id:
                    unloaded.append(stream_id)
                    pool.queue.keep_place(stream_id)
                else:  # the workspace's own, which its other missions need too
                    pool.queue.put_back(
                        stream_id, workspace, _priority(batch.changed.get(stream_id) or batch.read[stream_id])
                    )
                    left_out.add(workspace)
                    if workspace not in pool.at_limit:  # after that it is looked for in turns, as it may be damaged
                        pool.at_limit.add(workspace)
                        unloaded += [workspace_stream(workspace), load_stream(workspace)]
            except Exception as error:
                self._parking.report(stream_id, error)
                continue
            else:
                if not claimed:
                    pool.queued_at.pop(stream_id, None)
                    continue
                claims.append(claimed)
            # Also for one that must be loaded, or a long queue would all be loaded at once, and lose its order.
            free -= 1
            held[workspace] += 1
        if unloaded:
            self._writer.load(unloaded)
        return claims

    def has_free_slot(self, workspace: str, changed: Mapping[str, Stream] = {}) -> bool:
        """Of its own limit, as far as this process knows. A claim reads the same streams, so its commit checks this."""

        def state_of(stream_id: str) -> Any:
            stream = changed.get(stream_id) or self._writer.repository.cached(stream_id)
            return stream.state if stream else None

        limits = limits_of(state_of(workspace_stream(workspace)), workspace, self._writer.default_limits)
        return not limits.slots or load.has_free_slot(state_of(load_stream(workspace)) or load.Load(), limits)

    def is_due(self, pool: Pool, stream: Stream) -> bool:
        return any(lane in pool.executors for lane in self._lanes(stream.state, self._writer.clock()))

    def _claim_one(self, pool: Pool, stream_id: str, tx: Tx) -> Claim | None:
        stream = tx.stream(stream_id)
        state = stream.state
        lane = next((lane for lane in self._lanes_in_batch(stream, tx.now) if lane in pool.executors), None)
        if lane is None or stream_id in self._parking.parked or stream_id in self._host_faults.held:
            return None
        directory = None
        if touches_files(lane) and state.directory is None:
            directory = self._config.volume.own_directory(state.id)
        proof = jobs.claim(tx, stream_id, lane, f"{next(self._lease_numbers):032x}", self._config.lease_s, directory)
        stream = tx.stream(stream_id)
        if lanes := self._lanes_in_batch(stream, tx.now):
            self._enqueue(stream, lanes)
        return pool, pool.executors[lane], proof

    def _start(self, claims: list[Claim], batch: Batch) -> None:
        now = time.monotonic()
        for pool, executor, proof in claims:
            workspace = workspace_of(proof.stream)
            pool.waits[workspace].add(now - pool.queued_at.pop(proof.stream, now))
            if proof.stream in pool.queue:
                pool.queued_at[proof.stream] = now
            running = self._runner.start(executor, proof, batch.changed[proof.stream].state, pool.free_slot)
            pool.take_slot(running, workspace)


def _priority(stream: Stream) -> Priority:
    return stream.state.spec.priority if isinstance(stream.state, Mission) else "high"
