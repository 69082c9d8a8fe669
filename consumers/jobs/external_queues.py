"""Jobs for planners, workers and evaluators outside this process, which claim them over HTTP."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from typing import Any, NamedTuple

from missionlog.commands.handlers import jobs
from missionlog.commands.handlers.consequences import read_mission
from missionlog.commands.runtime import requests
from missionlog.commands.runtime.batch import NotLoaded, Tx
from missionlog.commands.runtime.requests import Request
from missionlog.commands.runtime.writer import Writer
from missionlog.consumers.jobs.fair_queue import FairQueue
from missionlog.contracts.bodies import ClaimRequest
from missionlog.domain.mission.events import JobKind
from missionlog.domain.mission.rules.due import Lane, jobs_due
from missionlog.domain.mission.rules.jobs import next_job
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.work import Lease
from missionlog.store.log.streams import Stream, mission_stream

KINDS: tuple[JobKind, ...] = ("evaluation", "plan", "task")  # those that free a whole mission go first


Interest = tuple[str, str, str | None, str | None]  # workspace, kind, mission and queue; None for any


class Offer(NamedTuple):
    stream: str
    mission: Mission
    lease: Lease
    secret: str


class ExternalQueues:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._queues: dict[tuple[str, str, JobKind], FairQueue] = {}  # by workspace, queue name and kind
        self._polls: dict[Interest, set[asyncio.Event]] = {}
        self.is_open = True

    def note(self, stream: Stream, due: list[Lane]) -> None:
        mission = stream.state
        if not isinstance(mission, Mission):
            return
        if mission.ending:
            for kind in KINDS:
                name = (mission.workspace, mission.spec.queue, kind)
                if (queue := self._queues.get(name)) is not None:
                    queue.discard(stream.id)
                    if not queue:  # or a queue for each mission would add up
                        del self._queues[name]
            return
        for kind in self._enqueue(stream.id, mission, due) if due else ():
            for mission_id, queue_name in (
                (None, mission.spec.queue),
                (mission.id, None),
                (mission.id, mission.spec.queue),
            ):
                for offered in self._polls.get((mission.workspace, kind, mission_id, queue_name), ()):
                    offered.set()

    def _enqueue(self, stream_id: str, mission: Mission, due: list[Lane]) -> list[JobKind]:
        kinds = [lane.kind for lane in due if lane.by == "external"]
        for kind in kinds:
            queue = self._queues.setdefault((mission.workspace, mission.spec.queue, kind), FairQueue())
            queue.add(stream_id, mission.workspace, mission.spec.priority)
        return kinds

    def close(self) -> None:
        """End the long polls."""
        self.is_open = False
        for offered in set().union(*self._polls.values()):
            offered.set()

    async def claim(
        self,
        request: Request,
        claim: ClaimRequest,
        catch_up: Callable[[], Awaitable[None]],
        has_left: Callable[[], Awaitable[bool]],
    ) -> list[Offer]:
        """`catch_up` reads what other processes have written. A caller that `has_left` is given no job to lose."""
        # A retry with a new token of the same role gets the same leases, and one of another role gets none.
        loop, seed = asyncio.get_running_loop(), request.new_id(f"leases of {request.actor.role}")
        deadline, caught_up = loop.time() + claim.wait_s, False
        with self._polling(request.actor.workspace, claim) as offered:
            while True:
                offered.clear()
                if claimed := await requests.submit(
                    self._writer, request, lambda tx: self._take(tx, request, claim, seed)
                ):
                    return await self._offers(claimed, seed)
                if not caught_up:
                    await catch_up()
                    caught_up = True
                    if offered.is_set():
                        continue
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(deadline if self.is_open else 0):
                        await offered.wait()
                if loop.time() >= deadline or not self.is_open or await has_left():
                    return []

    @contextmanager
    def _polling(self, workspace: str, claim: ClaimRequest) -> Iterator[asyncio.Event]:
        """An event that is set when a job is due which this very claim could take."""
        offered, queue = asyncio.Event(), claim.queue or (None if claim.mission_id else "default")
        interests: set[Interest] = {(workspace, kind, claim.mission_id, queue) for kind in claim.kinds}
        for interest in interests:
            self._polls.setdefault(interest, set()).add(offered)
        try:
            yield offered
        finally:
            for interest in interests:
                self._polls[interest].remove(offered)
                if not self._polls[interest]:
                    del self._polls[interest]

    def _take(self, tx: Tx, request: Request, claim: ClaimRequest, seed: str) -> list[Any]:
        claimed: list[Any] = []
        try:
            for lane in (Lane(kind, "external") for kind in KINDS if kind in claim.kinds):
                while len(claimed) < claim.limit and (
                    stream_id := self._next(tx, request.actor.workspace, claim, lane)
                ):
                    job = next_job(read_mission(tx, stream_id), lane)
                    jobs.claim(tx, stream_id, lane, jobs.hash_lease(_secret(seed, stream_id, job)), claim.lease_s)
                    claimed.append([stream_id, job, tx.stream(stream_id).version])
                    mission = read_mission(tx, stream_id)
                    self._enqueue(stream_id, mission, jobs_due(mission, tx.now))
        except NotLoaded as missing:
            if not claimed:
                raise
            self._writer.load([missing.stream])  # for the next claim: this one may need more than the cache holds
        return claimed

    def _next(self, tx: Tx, workspace: str, claim: ClaimRequest, lane: Lane) -> str | None:
        """What is popped here and not committed comes back, because the writer shows `note` all that was read."""
        if claim.mission_id:
            stream_id = mission_stream(workspace, claim.mission_id)
            mission = read_mission(tx, stream_id)
            return (
                stream_id if lane in jobs_due(mission, tx.now) and claim.queue in (None, mission.spec.queue) else None
            )
        queue = self._queues.get((workspace, claim.queue or "default", lane.kind))
        while queue:
            stream_id = queue.pop()
            try:
                if lane in jobs_due(read_mission(tx, stream_id), tx.now):
                    return stream_id
            except NotLoaded:
                queue.keep_place(stream_id)
                raise
        return None

    async def _offers(self, claimed: list[Any], seed: str) -> list[Offer]:
        streams, _ = await self._writer.repository.at_least({stream: version for stream, _, version in claimed})
        offers = []
        for stream_id, job, _ in claimed:
            mission, secret = streams[stream_id].state, _secret(seed, stream_id, job)
            lease = mission.leases.get(job)
            if lease and lease.hash == jobs.hash_lease(secret):  # a retried claim may come after its lease ran out
                offers.append(Offer(stream_id, mission, lease, secret))
        return offers


def _secret(seed: str, stream_id: str, job: str) -> str:
    return sha256(f"{seed}/{stream_id}/{job}".encode()).hexdigest()[:40]
