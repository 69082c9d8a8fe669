"""The gate that every model call passes, for money, rate and outages. It does not know how a call is made."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from weakref import WeakKeyDictionary

from missionlog.agents.job import Classification, Job
from missionlog.agents.providers.call_queue import LONG_WAIT_S, CallQueue, Place
from missionlog.agents.providers.config import ModelConfig
from missionlog.agents.providers.errors import Overflow, PassingFault, RateLimited, Stop
from missionlog.agents.providers.provider import CallLimits, CallProgress, ModelReply
from missionlog.domain.billing.ceiling import USUAL_REPLY_TOKENS, PlannedCall
from missionlog.domain.mission.outcomes import Usage, Wait
from missionlog.domain.shared.errors import Refusal
from missionlog.store.log.streams import workspace_of

NOTICE_AFTER_S = 180
PLACE_KEPT_S = 900  # after its job was due back: by then another process has it, or it has ended
SHARE_FOR_WAITING = 0.1  # of the time that a job has left
SHORTEST_SILENCE_S = 30  # a sound provider can take this long to begin

Caller = Job | Classification
Send = Callable[[CallLimits, CallProgress], Awaitable[ModelReply]]  # tries once
CallKey = tuple[str, str, str, int]


class ModelGate:
    """One for each credential. Providers limit each model by itself, so each has its own queue."""

    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        self._queues: defaultdict[str, CallQueue] = defaultdict(lambda: CallQueue(config.first_pause_s))
        self._absent: dict[CallKey, tuple[Place, float]] = {}  # calls whose jobs were handed back, and until when
        self._forgets_at = 0.0
        self._waited_s: WeakKeyDictionary[Caller, float] = WeakKeyDictionary()  # under the job's present lease

    async def call(self, job: Caller, call: PlannedCall, send: Send) -> ModelReply:
        """Tries until there is a reply, which the caller charges. Raises `Stop` with the job's outcome otherwise."""
        queue, arrived_at = self._queues[call.model], _now(job)
        key = (job.stream, job.id, call.model, call.most_input_tokens)  # the size tells it from the job's later calls
        place = self._take_place(key, arrived_at)
        # A short wait is always allowed, as it would cost more to hand the job back.
        spare_s = max(SHARE_FOR_WAITING * _time_left_s(job), self._config.first_pause_s) - self._waited_s.get(job, 0)
        if spare_s < 0:  # earlier calls waited so long that the job needs that time given back
            raise Stop(await self._hand_back(job, key, place, queue, arrived_at, arrived_at))
        leaves_at = arrived_at + min(spare_s, LONG_WAIT_S)
        while True:
            allowed = await job.allow_call(call)
            if not isinstance(allowed, int):
                await job.release_call()
                raise Stop(allowed)
            if (back_at := await self._wait_for_turn(job, queue, place, leaves_at)) is not None:
                await job.release_call()
                raise Stop(await self._hand_back(job, key, place, queue, _now(job), back_at))
            if (reply := await self._try(job, queue, place, allowed, send)) is None:
                continue
            if isinstance(job, Job):
                await _keeping_usage(job, reply.usage, job.end_delay("provider"))
            if reply.stop_reason != "max_tokens" or allowed == call.max_tokens:
                return reply
            # A ceiling cut it short, which is no fault of the model's. It is made again when there is more room.
            await charge(job, reply.usage)
            call = call._replace(least_tokens=min(call.max_tokens, max(2 * allowed, USUAL_REPLY_TOKENS)))

    async def call_if_possible(self, job: Job, call: PlannedCall, send: Send) -> bool:
        """For a call that the job can do without. It is tried once, with no place in the queue, and is charged."""
        allowed, progress = await job.allow_call(call), CallProgress(lambda: None, Usage())
        if not isinstance(allowed, int):
            return False
        try:
            await send(CallLimits(allowed, self._silence_s(job)), progress)
        except (PassingFault, Stop, Overflow):
            await job.release_call()
            return False
        await charge(job, progress.usage)
        return True

    def _take_place(self, key: CallKey, now: float) -> Place:
        if now > self._forgets_at:
            self._absent = {key: kept for key, kept in self._absent.items() if kept[1] + PLACE_KEPT_S > now}
            self._forgets_at = now + PLACE_KEPT_S
        stream = key[0]
        return self._absent.pop(key)[0] if key in self._absent else Place(workspace_of(stream), stream, now)

    async def _wait_for_turn(self, job: Caller, queue: CallQueue, place: Place, leaves_at: float) -> float | None:
        began_at = _now(job)
        try:
            return await queue.wait_for_turn(place, job, leaves_at)
        except asyncio.CancelledError:
            with suppress(Refusal):  # it may have been cancelled because it lost its lease
                await job.release_call()
            raise
        finally:
            self._count_as_waiting(job, began_at)

    async def _try(self, job: Caller, queue: CallQueue, place: Place, max_tokens: int, send: Send) -> ModelReply | None:
        """Gives None after a fault that will pass. What a call used is charged however it fails."""
        progress = CallProgress(lambda: queue.reply_began(_now(job)), Usage())
        try:
            reply = await send(CallLimits(max_tokens, self._silence_s(job)), progress)
        except PassingFault as fault:
            if isinstance(fault, RateLimited):
                queue.call_refused(place, fault, _now(job))
            else:
                queue.call_failed(place, fault, _now(job), cost_tokens=progress.usage.total > 0)
            self._count_as_waiting(job, place.started_at)
            await charge(job, progress.usage)
            return None
        except (Stop, Overflow):
            await charge(job, progress.usage)
            await job.release_call()
            raise
        except BaseException:
            charge_with_outcome(job, progress.usage)
            raise
        queue.reply_ended(_now(job))
        return reply

    def _silence_s(self, job: Caller) -> float:
        """A silent connection is given up before the job's deadline, which would cost an attempt."""
        return min(self._config.silence_s, max((1 - SHARE_FOR_WAITING) * _time_left_s(job), SHORTEST_SILENCE_S))

    def _count_as_waiting(self, job: Caller, since: float) -> None:
        self._waited_s[job] = self._waited_s.get(job, 0) + max(_now(job) - since, 0)

    async def _hand_back(
        self, job: Caller, key: CallKey, place: Place, queue: CallQueue, now: float, back_at: float
    ) -> Wait:
        self._absent[key] = place, back_at
        if isinstance(queue.last_fault, RateLimited):
            reason = "the provider's rate limit"
        else:
            reason = f"the provider, which is failing ({queue.last_fault})"
        if isinstance(job, Job) and back_at - place.since >= NOTICE_AFTER_S:
            await job.report_delay("provider", reason)
        return Wait(reason=reason, until=datetime.fromtimestamp(back_at, UTC), waited_s=self._waited_s.get(job, 0))


def _now(job: Caller) -> float:
    return job.now().timestamp()


def _time_left_s(job: Caller) -> float:
    deadline = job.lease.deadline
    if isinstance(job, Job) and job.lease.kind == "plan":
        deadline = min(deadline, job.mission.planning.nudge_at or deadline)
    return deadline.timestamp() - _now(job)


def charge_with_outcome(job: Caller, usage: Usage) -> None:
    """For a job that cannot checkpoint: one that is being cancelled, or a classification."""
    if usage.total:
        job.last_usage = (job.last_usage or Usage()).plus(usage)


async def charge(job: Caller, usage: Usage) -> None:
    if not isinstance(job, Job):
        charge_with_outcome(job, usage)
    elif usage.total:
        await job.record(usage=usage)


async def _keeping_usage(job: Job, usage: Usage, write: Awaitable[None]) -> None:
    """A job can be stopped during any write, and a reply that has come is paid for all the same."""
    try:
        await write
    except BaseException:
        charge_with_outcome(job, usage)
        raise
