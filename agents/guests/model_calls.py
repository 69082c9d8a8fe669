"""A guest's model calls, on their way through the gate that the built-in roles pass."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from time import monotonic
from typing import Any, NamedTuple

import orjson
from cachetools import LRUCache

from missionlog.agents.guests.faults import FaultAlarm
from missionlog.agents.guests.prompt_sizes import PromptSizes, parts_of
from missionlog.agents.guests.screening import NotPassedOn, limited_to, screened
from missionlog.agents.job import Job
from missionlog.agents.providers import web
from missionlog.agents.providers.errors import BadRequest, Overflow
from missionlog.agents.providers.gate import charge
from missionlog.agents.providers.gateway import FRAMING_TOKENS, Gateway
from missionlog.agents.providers.provider import Block, CallLimits, CallProgress, GuestRequest, ModelReply
from missionlog.agents.roles.web_tools import web_tools_of
from missionlog.agents.workplaces.base import to_the_end
from missionlog.domain.billing.ceiling import PlannedCall
from missionlog.domain.mission.session import Entry
from missionlog.domain.shared.errors import Refusal

MOST_AT_ONCE = 4
MOST_NOTED = 10  # different refusals, in the transcript
# By job. They outlast the guest's process, which a wait ends.
_sizes: LRUCache[tuple[str, str], PromptSizes] = LRUCache(256)


class WholeReply(NamedTuple):
    reply: ModelReply
    events: list[Block]


class ModelCalls:
    """A reply is passed on only when it is whole, as the gate may have to make the call again."""

    def __init__(self, job: Job, gateway: Gateway, alarm: FaultAlarm) -> None:
        self._job, self._gateway, self._alarm = job, gateway, alarm
        self._sizes = _sizes.setdefault((job.stream, job.id), PromptSizes())
        self._room, self._reservation = asyncio.Semaphore(MOST_AT_ONCE), asyncio.Lock()
        self._tasks: set[asyncio.Task[WholeReply | NotPassedOn | None]] = set()
        self._noted: set[str] = set()
        self._ended_at = 0.0
        self._is_closed = False
        self.models = job.mission.profile.models
        self.refusal: str | None = None  # of the last call

    @property
    def active_at(self) -> float:
        return monotonic() if self._tasks else self._ended_at

    def start(
        self, body: Any, betas: Sequence[str], is_wanted: Callable[[], bool]
    ) -> asyncio.Task[WholeReply | NotPassedOn | None]:
        """It runs on if the guest hangs up, so that it is counted. It gives None if the job must stop instead."""
        task = asyncio.create_task(self._answer(body, betas, is_wanted))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def close(self, patience_s: float) -> None:
        """Calls that do not end in time are charged for what has come of them, one by one, each at its own price."""
        self._is_closed = True
        try:
            if self._tasks and patience_s:
                await asyncio.wait(self._tasks, timeout=patience_s)
        finally:
            for task in list(self._tasks):
                task.cancel()
                await asyncio.wait([task])
                if usage := self._job.last_usage:
                    self._job.last_usage = None
                    with suppress(Refusal):  # usage counts even if the lease is lost
                        await charge(self._job, usage)

    async def _answer(
        self, body: Any, betas: Sequence[str], is_wanted: Callable[[], bool]
    ) -> WholeReply | NotPassedOn | None:
        try:
            try:
                return await self._in_turn(body, betas, is_wanted)
            except Overflow as overflow:  # by these words a guest knows to shorten its conversation
                said = str(overflow)
                return NotPassedOn(
                    400, said if said.startswith("prompt is too long") else f"prompt is too long: {said}"
                )
            except BadRequest as refused:
                await self._note(f"the provider refuses the guest's request: {refused.said}")
                return NotPassedOn(400, refused.said)
            except NotPassedOn as refused:
                await self._note(f"the gateway refuses the guest's request: {refused}")
                return refused
        except Exception as error:
            self._alarm.ring(error)
            return None
        finally:
            self._ended_at = monotonic()

    async def _note(self, refusal: str) -> None:
        self.refusal = refusal = self._gateway.storable(refusal)
        if refusal not in self._noted and len(self._noted) < MOST_NOTED:
            self._noted.add(refusal)
            await self._job.record(Entry("note", {"text": f"T{refusal[1:]}"}))

    async def _in_turn(self, given: Any, betas: Sequence[str], is_wanted: Callable[[], bool]) -> WholeReply | None:
        job = self._job
        body = screened(given, self.models, web_tools_of(job, self._gateway.config) if job.lease.task else ())
        # A job has one reservation, so under a hard ceiling its calls go one at a time.
        async with self._room, self._reservation if job.mission.reserves_calls else nullcontext():
            if self._is_closed or self._alarm.rung.done() or not is_wanted():
                return None
            whole = await self._call(body, betas)
        self.refusal = None
        return whole

    async def _call(self, body: Block, betas: Sequence[str]) -> WholeReply:
        model, tools, parts = body["model"], body.get("tools", ()), parts_of(body)
        config, provider = (await self._gateway.for_fallback(model)).config, await self._gateway.provider()
        if config.effort and model == self._gateway.model and isinstance(body.setdefault("output_config", {}), dict):
            body["output_config"]["effort"] = config.effort
        planned = PlannedCall(
            model,
            web.most_input_with(tools, self._sizes.most_tokens(model, parts) + FRAMING_TOKENS),
            min(filter(None, (body["max_tokens"], config.max_tokens, config.facts.max_tokens))),
            most_searches=web.uses_in(tools, "web_search"),
            caches_for_an_hour=b'"ttl":"1h"' in orjson.dumps(body),
        )
        events: list[Block] = []

        async def send(limits: CallLimits, progress: CallProgress) -> ModelReply:
            events.clear()
            return await provider.forward(
                GuestRequest(limited_to(body, limits.max_tokens), betas, events), limits, progress
            )

        reply = await self._gateway.gate.call(self._job, planned, send)
        await to_the_end(charge(self._job, reply.usage))
        was_cleared = any((event.get("context_management") or {}).get("applied_edits") for event in events)
        if not was_cleared:  # or the count would be of less than was sent
            self._sizes.note(model, parts, reply.usage.prompt_tokens)
        return WholeReply(reply, events)
