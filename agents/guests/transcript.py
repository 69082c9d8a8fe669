"""Records what a guest says and does, in the entries that the built-in roles use, with its changes to files."""

import asyncio
from copy import copy
from time import monotonic
from typing import Any

from acp import schema

from missionlog.agents.environment.base import Environment
from missionlog.agents.environment.output import Mask
from missionlog.agents.files.contents import FilesError
from missionlog.agents.guests.conversation import read
from missionlog.agents.guests.faults import GuestFault
from missionlog.agents.guests.own_spend import OwnSpend
from missionlog.agents.guests.tool_calls import GuestCall, ToolUpdate, text_in
from missionlog.agents.providers.provider import Block
from missionlog.agents.roles.chat import Chat, result_entry
from missionlog.agents.roles.text import as_data, clipped
from missionlog.agents.tools.calls import cycle_of
from missionlog.agents.workplaces.base import CallName
from missionlog.domain.mission.outcomes import Cycle
from missionlog.domain.mission.rules import stalls
from missionlog.domain.mission.session import Entry
from missionlog.store.errors import raise_if_host_fault

QUIET_S = 0.4  # what has not grown for this long is recorded
LONGEST_UNRECORDED_S = 5
RESULT_CHARS = 30_000
# For one run of the guest's program.
MAX_SAID_CHARS = 4_000_000
MAX_RECORDED_CHARS = 64 * 2**20
KEPT_IMAGE_CHARS = 16 * 2**20  # later images are only named, so that they do not fill the transcript
MAX_STEPS = 2_000  # tool calls and changes of plan
_MARKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}


class _Words:
    """A stream of text or of thinking. A secret may arrive in two pieces."""

    def __init__(self, mask: Mask) -> None:
        self._mask = copy(mask)
        self.pieces: list[str] = []

    def taken(self, *, last: bool) -> str:
        text, self.pieces = "".join(self.pieces), []
        return self._mask.piece(text, last=last)


class Transcript:
    def __init__(self, chat: Chat, environment: Environment, mask: Mask, spend: OwnSpend) -> None:
        self._chat, self._workplace, self.mask, self._spend = chat, environment.workplace, mask, spend
        self._in_order = asyncio.Lock()
        self._text, self._thinking = _Words(mask), _Words(mask)
        self._spoke_at = self._flushed_at = monotonic()
        self._calls: dict[str, GuestCall] = {}  # that have not ended
        self._ended: set[str] = set()
        self._plan = ""
        self._progress: float | None = None
        self._said_chars = self._recorded_chars = self._image_chars = self._steps = 0
        self.is_live = False  # until the first prompt, updates only replay a loaded conversation
        self.last_words = ""  # of this turn, since the last tool call that was followed by any
        self._has_called_since = False

    @property
    def is_in_a_call(self) -> bool:
        return bool(self._calls)

    def begin_turn(self) -> None:
        self.is_live, self.last_words = True, ""

    async def take(self, params: Any) -> bool:
        """It says whether the update was a step forward. Those of other kinds are ignored, as the protocol grows."""
        if not self.is_live:
            return True
        update = params.get("update") if isinstance(params, dict) else None
        if not isinstance(update, dict):
            raise GuestFault("sent a session/update with no update in it")
        async with self._in_order:
            match update.get("sessionUpdate"):
                case "agent_message_chunk":
                    self._hear(self._text, read(schema.AgentMessageChunk, update).content)
                case "agent_thought_chunk":
                    self._hear(self._thinking, read(schema.AgentThoughtChunk, update).content)
                case "tool_call":
                    self._ended.discard(str(update.get("toolCallId")))  # some servers use an id again
                    return await self._take_call(read(schema.ToolCallStart, update))
                case "tool_call_update":
                    return await self._take_call(read(schema.ToolCallProgress, update))
                case "plan":
                    await self._take_plan(read(schema.AgentPlanUpdate, update))
                case "usage_update":
                    await self._spend.take_update(read(schema.UsageUpdate, update))
        return False

    async def asked_about(self, update: ToolUpdate) -> GuestCall:
        """The call that a permission request names, which is on the record before it is answered."""
        async with self._in_order:
            call = self._call_of(update)
            await self._start(call)
            return call

    async def note(self, text: str, **more: Any) -> None:
        async with self._in_order:
            await self._add(Entry("note", {"text": text, **more}))

    async def catch_up(self) -> None:
        """Is called often, so that people see the work as it goes."""
        async with self._in_order:
            now = monotonic()
            if now - self._spoke_at > QUIET_S or now - self._flushed_at > LONGEST_UNRECORDED_S:
                await self._flush(last=False)
            for call in self._calls.values():
                if now - call.heard_at > QUIET_S and call.fields.get("status") == "in_progress":
                    await self._start(call)

    async def end_turn(self, stop_reason: str | None = None) -> None:
        """With no reason, the turn was cut short."""
        async with self._in_order:
            for call in list(self._calls.values()):
                if call.is_recorded:
                    await self._finish(call, "The turn ended before this call did.", is_error=True, is_cycle=False)
            self._calls.clear()
            await self._flush(stop_reason=stop_reason)

    def _hear(self, words: _Words, content: Any) -> None:
        text = text_in(content.model_dump())
        self._said_chars += len(text)
        if self._said_chars > MAX_SAID_CHARS:
            raise GuestFault(f"flooded its output, with over {MAX_SAID_CHARS:,} characters of messages")
        words.pieces.append(text)
        self._spoke_at = monotonic()

    async def _flush(self, *calls: Block, last: bool = True, stop_reason: str | None = None) -> None:
        thinking, text = self._thinking.taken(last=last), self._text.taken(last=last)
        content: list[Block] = [{"type": "thinking", "thinking": thinking}] if thinking.strip() else []
        content += [{"type": "text", "text": text}] if text.strip() else []
        if text.strip() and self._has_called_since:
            self.last_words, self._has_called_since = "", False
        self.last_words += text
        self._flushed_at = monotonic()
        if content or calls or stop_reason:
            data = {"content": [*content, *calls], "stop_reason": stop_reason or "pause_turn", "tokens": 0}
            await self._add(Entry("reply", data), cycle=self._progressed_to(stalls.written_progress(text)))

    def _call_of(self, update: ToolUpdate) -> GuestCall:
        if update.tool_call_id not in self._calls:
            self._count_step()
            self._calls[update.tool_call_id] = GuestCall(update.tool_call_id)
        self._calls[update.tool_call_id].take(update)
        return self._calls[update.tool_call_id]

    async def _take_call(self, update: ToolUpdate) -> bool:
        if update.tool_call_id in self._ended:
            return False
        if not (call := self._call_of(update)).has_ended:
            return False
        await self._start(call)
        await self._finish(call, call.output, is_error=call.fields["status"] == "failed")
        return True

    async def _start(self, call: GuestCall) -> None:
        if not call.is_recorded:
            intent = {"id": call.id, "name": call.name, "input": call.input}
            await self._flush({"type": "tool_use", **intent}, stop_reason="tool_use")
            call.is_recorded = self._has_called_since = True
            self._workplace.call = CallName(call.id[:200], call.name)
            await self._add(Entry("tool_started", intent))

    async def _finish(self, call: GuestCall, output: str, *, is_error: bool, is_cycle: bool = True) -> None:
        del self._calls[call.id]
        self._ended.add(call.id)
        content = clipped(self.mask.text(output), RESULT_CHARS) + (
            await self._changes_of(call) if call.may_write else ""
        )
        self._workplace.call = CallName()
        command = call.input.get("command") if call.kind == "execute" else None
        used = {"type": "tool_use", "id": call.id, "name": call.name, "input": call.effect}
        entry = result_entry(used, content, is_error, **({"ran": command} if isinstance(command, str) else {}))
        cycle = cycle_of({"content": [used], "stop_reason": "tool_use"}, [entry.data]) if is_cycle else None
        await self._add(Entry(entry.kind, entry.data | self._media_of(call)), cycle=cycle)

    def _media_of(self, call: GuestCall) -> Block:
        images = [image for image in call.images if self.mask.text(image["data"]) == image["data"]]
        self._image_chars += sum(len(image["data"]) for image in images)
        return {"media": images} if images and self._image_chars <= KEPT_IMAGE_CHARS else {}

    async def _changes_of(self, call: GuestCall) -> str:
        self._workplace.call = CallName(call.id[:200], call.name)
        try:
            news = await self._workplace.record()
        except FilesError as error:
            raise_if_host_fault(error.__cause__ or error)
            news = [f"The changes to files could not be recorded: {error}"]
        return "".join(f"\n[{line}]" for line in news)

    async def _take_plan(self, plan: schema.AgentPlanUpdate) -> None:
        text = "\n".join(f"{_MARKS[step.status]} {step.content}" for step in plan.entries)
        if text and text != self._plan:
            self._plan = text
            self._count_step()
            done = sum(step.status == "completed" for step in plan.entries)
            await self._flush()
            cycle = self._progressed_to(round(100 * done / len(plan.entries), 1))
            await self._add(Entry("note", {"text": f"Its plan:\n{text}"}), cycle=cycle)

    def _progressed_to(self, percent: float | None) -> Cycle | None:
        """A figure that stands is not repeated, which would count as a stall."""
        if percent is None or percent == self._progress:
            return None
        self._progress = percent
        return Cycle(progress=percent)

    def _count_step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise GuestFault(f"did not finish in {MAX_STEPS:,} tool calls")

    async def _add(self, entry: Entry, cycle: Cycle | None = None) -> None:
        data = self._chat.gateway.storable(self.mask.json(entry.data))
        self._recorded_chars += len(as_data(data))
        if self._recorded_chars > MAX_RECORDED_CHARS:
            raise GuestFault(f"flooded its output, with a transcript of over {MAX_RECORDED_CHARS >> 20} MiB")
        await self._chat.add(Entry(entry.kind, data), cycle=cycle)
