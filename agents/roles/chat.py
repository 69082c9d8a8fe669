"""A conversation with a model, kept in the job's session. What is sent is derived from what was recorded."""

from collections.abc import Sequence
from typing import Any

from missionlog.agents.job import Job
from missionlog.agents.providers.gateway import Gateway, size_of
from missionlog.agents.providers.provider import CHARS_A_TOKEN, Block, ModelReply, ModelRequest
from missionlog.agents.roles.replies import calls_in, kept
from missionlog.domain.mission.outcomes import Cycle, Usage
from missionlog.domain.mission.session import Entry


class Chat:
    """A session can hold several: the job's own, and each verifier's, whose entries name it as their `thread`."""

    def __init__(self, job: Job, gateway: Gateway, model: str, session: list[Entry], thread: str | None = None) -> None:
        self.job, self.gateway, self.model, self._thread = job, gateway, model, thread
        self.session = session
        self.entries: list[Entry] = []  # of this thread
        self.context: list[Entry] = []  # those since the last opening prompt, which are what the model sees
        for entry in session:
            self._take(entry)

    @classmethod
    async def of(cls, job: Job, gateway: Gateway) -> "Chat":
        """The job's own, with its agent's model, as far as it has been recorded."""
        return cls(job, gateway, job.mission.profile.model or "", await job.session())

    def _take(self, entry: Entry) -> None:
        if entry.data.get("thread") == self._thread:
            self.entries.append(entry)
            if "system" in entry.data:
                self.context = [entry]
            elif self.context and entry.kind != "note":
                self.context.append(entry)

    def aside(self, thread: str, model: str) -> "Chat":
        return Chat(self.job, self.gateway, model, self.session, thread)

    async def add(self, *entries: Entry, usage: Usage | None = None, cycle: Cycle | None = None) -> None:
        thread = {"thread": self._thread} if self._thread else {}
        clean = [Entry(kind, thread | self._storable(kind, data)) for kind, data in entries]
        await self.job.record(*clean, usage=usage, cycle=cycle)
        self.session += clean
        for entry in clean:
            self._take(entry)

    def _storable(self, kind: str, data: Block) -> Any:
        return data if kind == "reply" else self.gateway.storable(data)  # the provider has seen to a reply

    async def call(self, schema: Block | None = None) -> ModelReply:
        """The caller records the reply with `reply_entry`, together with its usage."""
        first = self.context[0].data
        request = ModelRequest(self.model, first["system"], self.messages(), first["tools"], schema)
        counted, uncounted = self._size()
        return await self.gateway.call(self.job, request, counted and counted + uncounted)

    def messages(self) -> list[Block]:
        messages: list[Block] = []
        for entry in self.context:
            role = "assistant" if entry.kind == "reply" else "user"
            if blocks := _blocks_of(entry):
                if not messages or messages[-1]["role"] != role:
                    messages.append({"role": role, "content": []})
                messages[-1]["content"] += blocks
        return messages

    def _size(self) -> tuple[int, int]:
        """The tokens that the provider has counted, up to its last reply, and the bytes that have come since."""
        since = 0
        for entry in reversed(self.context):
            if entry.kind == "reply" and entry.data["tokens"]:
                return entry.data["tokens"], since
            since += size_of(entry.data if "system" in entry.data else _blocks_of(entry))
        return 0, since

    @property
    def is_full(self) -> bool:
        counted, uncounted = self._size()
        too_large = counted + uncounted // CHARS_A_TOKEN > self.gateway.config.prompt_tokens
        return too_large or any(reply["stop_reason"] == "model_context_window_exceeded" for reply in self.replies[-1:])

    @property
    def replies(self) -> list[Block]:
        return [entry.data for entry in self.context if entry.kind == "reply"]

    def since_reply(self) -> list[Entry]:
        last = max((place for place, entry in enumerate(self.context) if entry.kind == "reply"), default=-1)
        return self.context[last + 1 :]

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
    return Entry("reply", data | detail | more)


def result_entry(call: Block, content: str, is_error: bool = False, **more: Any) -> Entry:
    content = content if content.strip() else "[no output]"
    return Entry(
        "tool_result", {"id": call["id"], "name": call["name"], "content": content, "is_error": is_error, **more}
    )


def _blocks_of(entry: Entry) -> list[Block]:
    data = entry.data
    match entry.kind:
        case "prompt":
            return [{"type": "text", "text": data["text"]}]
        case "reply":
            return kept(data)
        case "tool_result":
            result = {"tool_use_id": data["id"], "content": data["content"], "is_error": data["is_error"]}
            return [{"type": "tool_result", **result}]
    return []
