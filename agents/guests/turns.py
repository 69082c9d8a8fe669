"""A guest's turns. Each is watched, and cancelled when the guest must hear something, wait or stop."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from missionlog.agents.environment.base import Draining
from missionlog.agents.environment.resident import RunningResident
from missionlog.agents.guests.conversation import GuestConversation
from missionlog.agents.guests.faults import FaultAlarm, GuestFault, GuestUnusable
from missionlog.agents.guests.model_calls import ModelCalls
from missionlog.agents.guests.own_spend import OwnSpend
from missionlog.agents.guests.permissions import Permissions
from missionlog.agents.guests.transcript import Transcript
from missionlog.agents.guests.wire import GuestWire
from missionlog.agents.job import Job
from missionlog.agents.providers.errors import Stop
from missionlog.domain.mission.guest import Guest
from missionlog.domain.mission.outcomes import Released, Wait
from missionlog.domain.mission.rules import budget
from missionlog.domain.shared.errors import Refusal

LOOK_EVERY_S = 0.25
LONGEST_START_S = 120
CANCEL_S = 3  # for a cancelled turn to end
BEFORE_DEADLINE_S = 2  # so that the message is this module's, which has the guest's error output


class TurnEnd(NamedTuple):
    stop_reason: str
    words: str  # its last


@dataclass
class Turns:
    job: Job
    guest: Guest
    conversation: GuestConversation
    transcript: Transcript
    permissions: Permissions
    calls: ModelCalls
    spend: OwnSpend
    wire: GuestWire
    running: RunningResident
    alarm: FaultAlarm

    async def open(self, directory: Path, earlier: str | None) -> None:
        ends_at = monotonic() + (limit_s := min(self.guest.timeout_s, LONGEST_START_S))
        opening = asyncio.create_task(self.conversation.open(directory, earlier))
        try:
            while not await self._has_ended(opening):
                self._must_be_in_time()
                if monotonic() > ends_at:
                    raise GuestFault(f"hangs: it had not opened a session after {limit_s:g} s")
            opening.result()
        finally:
            await _dropped(opening)

    async def take(self, text: str, has_news: Callable[[], bool] = lambda: False) -> TurnEnd | None:
        """It gives None if the turn was cancelled because `has_news`."""
        await self._must_be_free_to_go_on()
        self.transcript.begin_turn()
        self.calls.refusal = None
        self.permissions.is_turn_over, self.wire.heard_at = False, monotonic()
        turn = asyncio.create_task(self.conversation.prompt(text))
        try:
            while not await self._has_ended(turn):
                await self._look()
                if has_news():
                    if not await self._cancel(turn):
                        raise Stop(Released(reason="the guest did not end its turn when told to, so it starts again"))
                    await self.transcript.end_turn()
                    return None
            return await self._ending_of(turn)
        except BaseException as error:
            await self._cancel(turn, is_at_fault=isinstance(error, GuestFault))
            with suppress(Refusal, GuestFault):  # the lease is lost, or the transcript is full
                await self.transcript.end_turn()
            raise
        finally:
            self.permissions.is_turn_over = True

    async def _has_ended(self, request: asyncio.Task[Any]) -> bool:
        await asyncio.wait([request, self.alarm.rung], timeout=LOOK_EVERY_S, return_when=asyncio.FIRST_COMPLETED)
        if not request.done():
            self.alarm.raise_if_rung()
        return request.done()

    async def _ending_of(self, turn: asyncio.Task[dict[str, Any]]) -> TurnEnd:
        try:
            answer = turn.result()
        except Stop as stop:
            if isinstance(stop.outcome, Wait):
                await self.job.report_delay("provider", stop.outcome.reason)
            raise
        except GuestFault:
            self.alarm.raise_if_rung()
            self._must_not_have_been_refused()
            raise
        await self.spend.take_answer(answer)
        await self.job.end_delay("provider")
        # A guest may end its turn by itself when a request of its is cancelled or left unanswered.
        if self.alarm.rung.done() and isinstance(self.alarm.rung.result(), Stop):
            self.alarm.raise_if_rung()
        await self.transcript.end_turn(answer["stopReason"])
        if not self.transcript.last_words.strip():
            self._must_not_have_been_refused()
        return TurnEnd(answer["stopReason"], self.transcript.last_words)

    def _must_not_have_been_refused(self) -> None:
        if self.calls.refusal:
            raise GuestUnusable(f"gave up, as {self.calls.refusal}")

    async def _look(self) -> None:
        await self.transcript.catch_up()
        if news := await self.running.news():
            await self.transcript.note("\n".join(news))
        await self._must_be_free_to_go_on()
        self._must_be_in_time()
        if (
            monotonic() - max(self.wire.heard_at, self.calls.active_at, self.permissions.waited_at)
            > self.guest.timeout_s
        ):
            raise GuestFault(f"hangs: it has been silent for {self.guest.timeout_s:g} s")

    async def _must_be_free_to_go_on(self) -> None:
        """The gate sees to this at each call, but a guest that signs in by itself never comes there."""
        job = self.job
        job.mission = await job.latest()
        if held := budget.must_wait(job.mission):
            raise Stop(held)
        if self.guest.sign_in and job.mission.budget_is_spent:
            raise Stop(Released(reason="by the guest's own report, the budget is spent"))
        if self.guest.sign_in and job.is_draining and not self.transcript.is_in_a_call:
            raise Draining

    def _must_be_in_time(self) -> None:
        if (self.job.lease.deadline - self.job.now()).total_seconds() < BEFORE_DEADLINE_S:
            raise GuestFault("timed out: it had not finished within the job's time limit")

    async def _cancel(self, turn: asyncio.Task[dict[str, Any]], *, is_at_fault: bool = False) -> bool:
        """It says whether the turn has ended. A guest that is told saves its conversation in good order."""
        self.permissions.is_turn_over = True
        if not turn.done() and not is_at_fault:
            with suppress(TimeoutError):
                async with asyncio.timeout(CANCEL_S):
                    await self.conversation.cancel()
                    await asyncio.wait([turn])
            if turn.done() and not turn.exception():
                await self.spend.take_answer(turn.result())
        has_ended = turn.done()
        await _dropped(turn)
        return has_ended


async def _dropped(request: asyncio.Task[Any]) -> None:
    request.cancel()
    await asyncio.gather(request, return_exceptions=True)
