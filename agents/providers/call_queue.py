"""The calls that wait for one model, and the order in which they start. Times are in seconds."""

import asyncio
import math
import random
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from missionlog.agents.providers.errors import PassingFault, RateLimited
from missionlog.agents.providers.pace import Pace, growing_pause

LONG_WAIT_S = 60  # a job waits no longer than this while it holds a slot
LONGEST_ABSENCE_S = 120  # of a job that is handed back in an outage
LONGEST_FREE_PAUSE_S = 60
LONGEST_PAID_PAUSE_S = 900  # after a failure that cost tokens
LIMIT_WINDOW_S = 60  # providers count their limits by the minute
RETURN_WITHIN_S = 2  # how long a turn is kept for a job that was handed back at the head of the queue
LOOK_EVERY_S = 1  # for a process that has been told to end


class WaitingJob(Protocol):
    is_draining: bool

    def now(self) -> datetime: ...


@dataclass(eq=False)
class Place:
    """One call's place in the queue. It is kept through the call's retries, and while its job is handed back."""

    workspace: str
    mission: str
    since: float
    workspace_served_at: float = -math.inf
    mission_served_at: float = -math.inf
    started_at: float = -math.inf
    not_before: float = -math.inf
    failures: int = 0
    refusals: int = 0
    slowed_all_at: float | None = None


@dataclass(eq=False)
class Waiter:
    place: Place
    job: WaitingJob
    leaves_at: float
    answer: asyncio.Future[float | None]


class CallQueue:
    def __init__(self, first_pause_s: float) -> None:
        self._first_pause_s = first_pause_s
        self._pace = Pace(first_pause_s)
        self._waiters: list[Waiter] = []
        self._timer: asyncio.TimerHandle | None = None
        self._kept_for: Place | None = None
        self._kept_until = -math.inf
        self.last_fault: PassingFault | None = None

    async def wait_for_turn(self, place: Place, job: WaitingJob, leaves_at: float) -> float | None:
        """Gives None when the call may start. If that will not be by `leaves_at`, gives the time to come back."""
        now = job.now().timestamp()
        self._pace.forget_if_idle(now)
        if not self._waiters and self._earliest_start(place) <= now:
            self._start(place, now)
            return None
        waiter = Waiter(place, job, leaves_at, asyncio.get_running_loop().create_future())
        self._waiters.append(waiter)
        self._serve()
        return await waiter.answer

    def reply_began(self, now: float) -> None:
        self._pace.reply_began(now)
        self._serve()

    def reply_ended(self, now: float) -> None:
        self._pace.reply_ended(now)
        self._serve()

    def call_refused(self, place: Place, fault: RateLimited, now: float) -> None:
        self.last_fault = fault
        place.refusals += 1
        # One call slows the pace only once. If it is refused again, it is more likely large than early.
        if place.slowed_all_at is None and self._pace.slow_down(now, place.started_at):
            place.slowed_all_at = now
        until = now + self._pause(fault, self._first_pause_s / 4, place.refusals, LONGEST_FREE_PAUSE_S)
        if place.slowed_all_at is None or now - place.slowed_all_at <= LIMIT_WINDOW_S:
            self._pace.hold(until)  # for all, or small calls would use up what a large one is waiting for
        else:
            place.not_before = until  # it may be larger than the limit itself, and must not block the others

    def call_failed(self, place: Place, fault: PassingFault, now: float, cost_tokens: bool) -> None:
        self.last_fault = fault
        place.failures += 1
        longest_s = LONGEST_PAID_PAUSE_S if cost_tokens else LONGEST_FREE_PAUSE_S
        place.not_before = now + self._pause(fault, self._first_pause_s, place.failures, longest_s)
        self._pace.call_failed(now, place, cost_tokens)
        if fault.retry_after_s and self._pace.down_since is not None:
            self._pace.hold(now + fault.retry_after_s)

    def _pause(self, fault: PassingFault, first_s: float, number: int, longest_s: float) -> float:
        asked_s = fault.retry_after_s + random.uniform(0, first_s) if fault.retry_after_s else 0
        return max(asked_s, growing_pause(first_s, number, longest_s))

    def _serve(self) -> None:
        """Start the calls whose turn it is, send away those that cannot wait, and look again when that can change."""
        if self._timer:
            self._timer.cancel()
        self._waiters = [waiter for waiter in self._waiters if not waiter.answer.cancelled()]
        if not self._waiters:
            return
        now = self._waiters[0].job.now().timestamp()
        while (first := self._first(now)) and self._earliest_start(first.place) <= now:
            self._waiters.remove(first)
            self._start(first.place, now)
            first.answer.set_result(None)
        for waiter in [waiter for waiter in self._waiters if self._must_leave(waiter, first, now)]:
            self._send_away(waiter, waiter is first, now)
        times = [time for each in self._waiters for time in (self._earliest_start(each.place), each.leaves_at)]
        if times:
            soonest = min(time for time in times if time > now)
            self._timer = asyncio.get_running_loop().call_later(min(soonest - now, LOOK_EVERY_S), self._serve)

    def _first(self, now: float) -> Waiter | None:
        ready = [waiter for waiter in self._waiters if waiter.place.not_before <= now]
        return min(ready, key=lambda waiter: self._rank(waiter.place), default=None)

    def _rank(self, place: Place) -> tuple[float, ...]:
        """Workspaces take turns, and so do the missions of each. Otherwise the first to come is served first."""
        return (
            place is not self._kept_for,
            0 if self._pace.down_since is None else place.failures,  # a call that always fails is a poor probe
            place.refusals == 0,  # one that was refused has not had its turn yet
            max(place.since, place.workspace_served_at),
            max(place.since, place.mission_served_at),
            place.since,
        )

    def _earliest_start(self, place: Place) -> float:
        kept_until = -math.inf if place is self._kept_for else self._kept_until
        return max(self._pace.opens_at, place.not_before, kept_until)

    def _start(self, place: Place, now: float) -> None:
        self._kept_for, self._kept_until = None, -math.inf
        self._pace.call_started(now)
        place.started_at = now
        for other in self._waiters:
            if other.place.workspace == place.workspace:
                other.place.workspace_served_at = now
            if other.place.mission == place.mission:
                other.place.mission_served_at = now

    def _down_for(self, now: float) -> float:
        return 0 if self._pace.down_since is None else now - self._pace.down_since

    def _must_leave(self, waiter: Waiter, first: Waiter | None, now: float) -> bool:
        if self._down_for(now) > LONG_WAIT_S and waiter is not first:
            return True  # one probe is enough, and the slots can do work that needs no model
        return waiter.job.is_draining or max(now, self._earliest_start(waiter.place)) >= waiter.leaves_at

    def _send_away(self, waiter: Waiter, is_first: bool, now: float) -> None:
        self._waiters.remove(waiter)
        back_at = max(self._earliest_start(waiter.place), now + self._first_pause_s)
        if self._pace.down_since is not None:
            absence_s = min(self._down_for(now) / 4, LONGEST_ABSENCE_S) * random.uniform(0.75, 1)
            back_at = max(back_at, now + absence_s)
        elif is_first and (self._kept_until <= now or waiter.place is self._kept_for):
            # Or a job with little time left, which can never wait out one gap, would never be served.
            self._kept_for, self._kept_until = waiter.place, back_at + RETURN_WITHIN_S
        waiter.answer.set_result(back_at)
