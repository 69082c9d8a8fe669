"""Gets a slot for a workspace that waits while another holds more than its share. No slot is kept idle for this.

Free slots go to the workspace that holds the fewest, which is enough while jobs are short. If none comes free:

1. Of the jobs of the workspace that holds the most, the first to reach a model call or a command hands itself back.
2. For a workspace that has no slot at all, the newest of them is stopped if none has after `yield_s`.
3. A command outside a sandbox may do what cannot be done twice, so it is never stopped. If that leaves one workspace
   with every slot, one more job runs than there are slots.

A job that is handed back uses no attempt, and goes on from its checkpoint.
"""

import asyncio
import time
from collections import Counter

from missionlog.agents.job import Job
from missionlog.commands.runtime.writer import Writer
from missionlog.consumers.jobs.dispatcher import Dispatcher
from missionlog.consumers.jobs.pool import Pool
from missionlog.consumers.jobs.runner import MAKING_ROOM, Running
from missionlog.store.log.streams import load_stream, workspace_stream

LOOK_EVERY_S = 0.1
ASK_AFTER_S = 0.5  # a job that is handed back loses what it has running in the background, so not for a short wait
_WITH_COMMANDS = ("task", "checks", "baseline")


class Fairness:
    def __init__(self, writer: Writer, dispatcher: Dispatcher, yield_s: float) -> None:
        self._writer, self._dispatcher, self._yield_s = writer, dispatcher, yield_s
        self.stopped: Counter[str] = Counter()  # jobs, by workspace

    async def run(self) -> None:
        while True:
            is_quiet = not any(pool.busy or pool.queue or pool.at_limit for pool in self._dispatcher.pools)
            await asyncio.sleep(ASK_AFTER_S if is_quiet else LOOK_EVERY_S)
            for pool in self._dispatcher.pools:
                if pool.at_limit:
                    await self._look_for_freed_slots(pool)
                if self._dispatcher.is_open and (pool.queue or pool.asked):
                    await self._make_room(pool)

    async def _look_for_freed_slots(self, pool: Pool) -> None:
        """Another process may have freed one of a workspace's own, or its limit may have been raised."""
        waiting = list(pool.at_limit)
        await self._writer.repository.refresh([of(name) for name in waiting for of in (workspace_stream, load_stream)])
        if freed := {name for name in waiting if self._dispatcher.has_free_slot(name)}:
            pool.at_limit -= freed
            self._writer.poke()

    async def _make_room(self, pool: Pool) -> None:
        pool.extra_slots = 0
        waiting, waited_s = await self._next_in_line(pool)
        if waiting is None or pool.busy < pool.slots:
            return pool.ask([])
        [(holder, most)] = pool.held.most_common(1)
        is_above_share = most >= pool.held[waiting] + 2
        jobs = [running for running, workspace in pool.running.items() if workspace == holder and is_above_share]
        pool.ask(jobs)
        if (
            pool.held[waiting]
            or waited_s < self._yield_s
            or any(each.stop_reason == MAKING_ROOM for each in pool.running)
        ):
            return None
        if can_be_stopped := list(filter(_can_be_stopped, jobs)):
            can_be_stopped[-1].stop(MAKING_ROOM)
            self.stopped[holder] += 1
        elif most == pool.busy:
            pool.extra_slots = 1
            self._writer.poke()
        return None

    async def _next_in_line(self, pool: Pool) -> tuple[str | None, float]:
        """The workspace that the next free slot would go to, if it has waited a while for a job that is really due."""
        left_out: set[str] = set()
        while workspace := pool.queue.next_workspace(pool.held, left_out):
            if pool.held[workspace] == max(pool.held.values(), default=0):
                break
            if not self._dispatcher.has_free_slot(workspace):
                pool.at_limit.add(workspace)
                left_out.add(workspace)
                continue
            stream_id, now = pool.queue.first_of(workspace), time.monotonic()
            if (waited_s := now - pool.queued_at.get(stream_id, now)) < min(ASK_AFTER_S, self._yield_s):
                break
            streams, _ = await self._writer.repository.refresh([stream_id])
            if stream_id in streams and self._dispatcher.is_due(pool, streams[stream_id]):
                return (workspace, waited_s) if stream_id in pool.queue else (None, 0)
            pool.queue.discard(stream_id)  # it was cancelled, or another process has taken it
            pool.queued_at.pop(stream_id, None)
        return None, 0


def _can_be_stopped(running: Running) -> bool:
    """Where a mission's commands are confined, nothing but its own private copy has been touched."""
    job = running.job
    return (
        running.is_working
        and isinstance(job, Job)
        and (job.lease.kind not in _WITH_COMMANDS or job.mission.is_sandboxed)
    )
