"""A conversation with a model, kept in the job's session. What is sent is derived from what was recorded."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

from missionlog.agents.job import Job
from missionlog.agents.providers import web
from missionlog.agents.providers.errors import Overflow, Stop, refusal_in
from missionlog.agents.providers.gateway import Gateway
from missionlog.agents.providers.message_list import MessageList
from missionlog.agents.providers.provider import CHARS_A_TOKEN, Block, ModelReply, ModelRequest
from missionlog.agents.providers.warm_cache import kept_warm
from missionlog.agents.roles import replay
from missionlog.agents.roles.replies import calls_in
from missionlog.domain.mission.outcomes import Cycle, Usage
from missionlog.domain.mission.session import Entry


class CachedCall(NamedTuple):
    gateway: Gateway
    request: ModelRequest
    prompt_tokens: int
    began_at: float


class Chat:
    """A session can hold several: the job's own, and each verifier's, whose entries name it as their `thread`."""

    def __init__(self, job: Job, gateway: Gateway, session: list[Entry], thread: str | None = None) -> None:
        self.job, self.gateway, self._thread = job, gateway, thread
        self.session = session
        self.entries: list[Entry] = []  # of this thread
        self._begin_context()
        for entry in session:
            self._take(entry)

    @classmethod
    async def of(cls, job: Job, gateway: Gateway) -> "Chat":
        """The job's own, as far as it has been recorded."""
        return cls(job, gateway, await job.session())

    def _begin_context(self) -> None:
        self.context: list[Entry] = []  # the entries since the last opening prompt, which are what the model sees
        self.replies: list[Block] = []  # among those
        self.prompts: list[Block] = []
        self._media: list[Block] = []
        self._after_reply = 0  # the place in `context`
        self._dropped_to = 0  # likewise
        self._messages = MessageList()
        self._fallback: str | None = None  # a model that has declined would go on declining this conversation
        self._cached: CachedCall | None = None

    def _take(self, entry: Entry) -> None:
        if entry.data.get("thread") != self._thread:
            return
        self.entries.append(entry)
        if "system" in entry.data:
            self._begin_context()
        elif not self.context:
            return
        elif entry.kind in ("prompt", "note"):
            self._revise_last_turn(entry)
        if entry.kind == "note":
            return
        self.context.append(entry)
        self._add_to_messages(entry)
        if entry.kind == "prompt":
            self.prompts.append(entry.data)
        if entry.kind == "reply":
            self.replies.append(entry.data)
            self._after_reply = len(self.context)
            self._fallback = entry.data.get("fallback", self._fallback)

    def _add_to_messages(self, entry: Entry) -> None:
        self._media += entry.data.get("media", ())
        if blocks := replay.blocks_of(entry):
            self._messages.add("assistant" if entry.kind == "reply" else "user", blocks)

    def _revise_last_turn(self, entry: Entry) -> None:
        turn = self.context[max(self._after_reply - 1, 0) :]
        if (revised := replay.revised_by(entry, turn)) != turn:
            self.context[-len(turn) :] = revised
            self._messages.take_back(sum(len(replay.blocks_of(each)) for each in turn))
            del self._media[len(self._media) - sum(len(each.data.get("media", ())) for each in turn) :]
            for each in revised:
                self._add_to_messages(each)

    def drop_old_results(self) -> None:
        """Those before the last reply lose their text here, as the encoded messages hold it a second time."""
        for entry in self.context[self._dropped_to : self._after_reply]:
            replay.drop_text(entry)
        self._dropped_to = self._after_reply

    def aside(self, thread: str, gateway: Gateway) -> "Chat":
        return Chat(self.job, gateway, self.session, thread)

    async def add(self, *entries: Entry, usage: Usage | None = None, cycle: Cycle | None = None) -> None:
        thread = {"thread": self._thread} if self._thread else {}
        clean = [Entry(kind, thread | self._storable(kind, data)) for kind, data in entries]
        await self.job.record(*clean, usage=usage, cycle=cycle)
        self.session += clean
        for entry in clean:
            self._take(entry)

    def _storable(self, kind: str, data: Block) -> Any:
        """The provider has seen to a reply, and whoever lists a tool that is not missionlog's own has seen to that."""
        if kind == "reply":
            return data
        return {name: value if name == "tools" else self.gateway.storable(value) for name, value in data.items()}

    async def call(self, schema: Block | None = None, *, is_work: bool = False, may_wait: bool = False) -> ModelReply:
        """The caller records the reply with `reply_entry`, together with its usage.

        A worker can run a tool again, so its old results may be cleared. A judge must keep all that it has read.
        """
        try:
            return await self._call(schema, is_work, may_wait)
        except (Stop, Overflow) as fault:
            refusal = refusal_in(fault) if isinstance(fault, Stop) else str(fault)
            if not refusal or not any("media" in result for result in self.results()):
                raise
        await self.add(replay.withdrawal(refusal))  # or the same refusal would meet every later call
        return await self._call(schema, is_work, may_wait)

    async def _call(self, schema: Block | None, is_work: bool, may_wait: bool) -> ModelReply:
        gateway = await self.answering_gateway()
        first, has_cache = self.context[0].data, gateway.config.facts.has_cache
        request = ModelRequest(
            first["system"],
            list(self._messages.recent),
            first["tools"],
            schema,
            encoded=tuple(self._messages.encoded),
            caches_for_an_hour=may_wait and has_cache,
            clears_old_results=is_work,
        )
        counted, uncounted = self._size()
        began_at, self._cached = monotonic(), None
        reply = await gateway.call(self.job, request, counted and counted + uncounted)
        usage = reply.usage
        may_repeat = not (self.replies and web.has_waiting_call(self.replies[-1]["content"]))  # it would be run again
        if (
            has_cache
            and may_repeat
            and not may_wait
            and not reply.declined_by
            and usage.cache_read_tokens + usage.cache_write_tokens
        ):
            self._cached = CachedCall(gateway, request, usage.prompt_tokens, began_at)
        return reply

    async def answering_gateway(self) -> Gateway:
        return await self.gateway.for_fallback(self._fallback) if self._fallback else self.gateway

    def keeping_cache_warm(self) -> AbstractAsyncContextManager[None]:
        """For the time that the last reply's tools take."""
        if (cached := self._cached) is None:
            return nullcontext()
        every_s = self.gateway.config.refresh_cache_s
        refresh = partial(cached.gateway.refresh_cache, self.job, cached.request, cached.prompt_tokens)
        return kept_warm(refresh, cached.began_at + every_s - monotonic(), every_s)

    def _size(self) -> tuple[int, int]:
        """The tokens that the provider has counted, up to its last reply, and the bytes that have come since."""
        since = 0
        for entry in reversed(self.context):
            if counted := replay.counted_tokens(entry):
                return counted, since
            since += replay.size_in_prompt(entry)
        return 0, since

    @property
    def is_full(self) -> bool:
        counted, uncounted = self._size()
        too_large = counted + uncounted // CHARS_A_TOKEN > self.gateway.config.prompt_tokens
        too_large = too_large or replay.is_most_media(self._media)
        return too_large or any(reply["stop_reason"] == "model_context_window_exceeded" for reply in self.replies[-1:])

    def since_reply(self) -> list[Entry]:
        return self.context[self._after_reply :]

    def results(self) -> list[Block]:
        """Of the last reply's calls."""
        return [entry.data for entry in self.since_reply() if entry.kind == "tool_result"]

    def unanswered(self) -> list[Block]:
        answered = {result["id"] for result in self.results()}
        return [call for reply in self.replies[-1:] for call in calls_in(reply) if call["id"] not in answered]


def opening(text: str, system: str, tools: Sequence[Block], **more: Any) -> Entry:
    """It holds the system prompt and the tools, so that a session goes on verbatim even after an upgrade."""
    return Entry("prompt", {"text": text, "system": system, "tools": list(tools), **more})


def reply_entry(reply: ModelReply, **more: Any) -> Entry:
    detail = {"stop_detail": reply.stop_detail} if reply.stop_detail else {}
    data = {"content": reply.content, "stop_reason": reply.stop_reason, "tokens": reply.usage.total}
    fallback = {"declined_by": reply.declined_by, "fallback": reply.usage.model} if reply.declined_by else {}
    return Entry("reply", data | detail | fallback | more)


def result_entry(call: Block, content: str, is_error: bool = False, **more: Any) -> Entry:
    content = content if content.strip() else "[no output]"
    return Entry(
        "tool_result", {"id": call["id"], "name": call["name"], "content": content, "is_error": is_error, **more}
    )
