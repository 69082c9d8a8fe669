"""The worker's loop. Each step is chosen from the session alone, so it goes on alike after a wait or a crash."""

from collections import Counter
from itertools import takewhile

from missionlog.agents.host import Host
from missionlog.agents.job import Job
from missionlog.agents.model import briefs, handover
from missionlog.agents.model.calls import Calls, cycle_of
from missionlog.agents.model.chat import CUT_OFF, Chat, calls_in, kept, opening, refusal_of, reply_entry, text_of
from missionlog.agents.model.errors import Overflow, Rejected
from missionlog.agents.model.gateway import Gateway
from missionlog.agents.model.records import Records
from missionlog.agents.model.servers import Servers
from missionlog.agents.model.stream import Block
from missionlog.agents.model.text import clipped, paragraphs, prompt, quoted, section
from missionlog.agents.model.tools import TOOLS
from missionlog.agents.model.verifier import verified
from missionlog.domain import stalls, tasks
from missionlog.domain.context import Context
from missionlog.domain.outcomes import Artifact, Failed, Outcome, Result
from missionlog.domain.session import Entry

MAX_IDLE_REPLIES = 3
_ENDED = ("end_turn", "stop_sequence")


async def work(job: Job, gateway: Gateway, host: Host) -> Outcome:
    chat = await Chat.of(job, gateway)
    async with Servers(job.mission.profile.mcp_servers) as servers:
        return await Worker(chat, await job.context(), host, servers).run()


class Worker:
    def __init__(self, chat: Chat, context: Context, host: Host, servers: Servers) -> None:
        self._chat, self._context, self._servers = chat, context, servers
        self._job, self._config = chat.job, chat.gateway.config
        self._records = self._records_shown()
        self._calls = Calls(chat, host, servers, self._records)
        task = self._job.task
        # On each prompt and reply. A goal's session spans several jobs, and any session several attempts.
        self._stamp = {"job": self._job.id, "attempt": task.attempts, "rejections": task.rejections}

    async def run(self) -> Outcome:
        chat = self._chat
        if not chat.context:
            await self._open()
        while True:
            await self._calls.answer()
            ending = None if self._unheard() else self._ending()
            if isinstance(ending, Result):
                done = await verified(chat, self._context, ending)
                if not self._unheard():
                    return done
            elif ending := ending or self._exhausted():
                return ending
            if news := self._news():
                await chat.add(self._prompt(news))
            if chat.is_full and chat.replies:
                await self._start_afresh()
            await self._take_turn()

    async def _take_turn(self) -> None:
        try:
            reply = await self._chat.call()
        except (Overflow, Rejected):
            if not self._chat.replies:
                raise
            await self._start_afresh()
            reply = await self._chat.call()
        entry = reply_entry(reply, **self._stamp)
        cycle = None if calls_in(entry.data) else cycle_of(entry.data, [])  # otherwise it comes with the last result
        await self._chat.add(entry, usage=reply.usage, cycle=cycle)

    # How the task ends

    def _replies(self) -> list[Block]:
        """Of this attempt, newest first."""
        replies = (entry.data for entry in reversed(self._chat.entries) if entry.kind == "reply")
        return list(takewhile(self._is_of_this_attempt, replies))

    def _is_of_this_attempt(self, data: Block) -> bool:
        return all(data[name] == value for name, value in self._stamp.items())

    def _ending(self) -> Result | Failed | None:
        """What the last reply handed in. That outlives a crash, but not a rejection or a later prompt."""
        chat = self._chat
        if not chat.replies or any(entry.kind == "prompt" for entry in chat.since_reply()):
            return None
        last = chat.replies[-1]
        if (last["job"], last["rejections"]) != (self._job.id, self._stamp["rejections"]):
            return None
        if last["stop_reason"] == "refusal":
            return Failed(error=refusal_of(last), retry=False)
        for result in chat.results():
            if "gave_up" in result:
                return Failed(error=f"the worker gave up: {result['gave_up']}", retry=False)
            if "finished" in result:
                return Result(**result["finished"], artifacts=self._artifacts())
        if not _is_plain(last):
            return None
        earlier = chat.replies[-2::-1]
        # Elsewhere a plain reply may be a question or an excuse, so it is a result only after a reminder.
        if self._replies_in_prose() or (earlier and _is_plain(earlier[0])):
            begun = takewhile(lambda reply: _is_unfinished(reply) and self._is_of_this_attempt(reply), earlier)
            text = "".join(text_of(kept(part)) for part in reversed([last, *begun]))
            return Result(summary=text, artifacts=self._artifacts())
        return None

    def _replies_in_prose(self) -> bool:
        is_chat = self._context["kind"] == "goal" or self._context["task"]["workflow"] == "chat"
        return is_chat or not self._job.mission.profile.has_tool("finish")

    def _artifacts(self) -> tuple[Artifact, ...]:
        saved = [entry.data["artifact"] for entry in self._chat.entries if "artifact" in entry.data]
        return tuple({artifact["name"]: Artifact(**artifact) for artifact in saved}.values())

    def _exhausted(self) -> Failed | None:
        replies = self._replies()
        if len(replies) >= self._config.max_turns:
            return Failed(error=f"it did not finish in {self._config.max_turns} turns")
        idle = list(takewhile(_is_idle, replies))
        if len(idle) >= MAX_IDLE_REPLIES:
            reasons = ", ".join(dict.fromkeys(reply["stop_reason"] for reply in idle))
            return Failed(error=f"{len(idle)} replies in a row gave neither a tool call nor a result ({reasons})")
        return None

    # What the model is told

    def _prompts(self) -> list[Block]:
        return [entry.data for entry in self._chat.context if entry.kind == "prompt"]

    def _unheard(self) -> list[str]:
        heard = Counter(text for told in self._prompts() for text in told["directives"])
        return list((Counter(self._job.directives()) - heard).elements())

    def _prompt(self, text: str) -> Entry:
        return Entry("prompt", {"text": text, **self._told(self._unheard())})

    def _told(self, directives: list[str]) -> Block:
        return {"directives": directives, "guidance": stalls.digest(self._job.mission.guidance), **self._stamp}

    def _news(self) -> str:
        told, chat = self._prompts()[-1], self._chat
        situation = None
        if told["job"] != self._job.id:
            situation = paragraphs(briefs.progress(self._context), prompt("worker_next_reply"))
        elif not self._is_of_this_attempt(told):
            situation = self._setback()
        elif not chat.since_reply() and not (self._unheard() and _is_plain(chat.replies[-1])):
            situation = _reminder(chat.replies[-1])
        is_new = told["job"] != self._job.id or told["guidance"] != stalls.digest(self._job.mission.guidance)
        return paragraphs(situation, self._guidance() if is_new else None, briefs.directives(self._unheard()))

    def _guidance(self) -> str:
        return quoted("guidance", clipped(self._job.mission.guidance, self._config.page_chars))

    def _setback(self) -> str | None:
        task = self._job.task
        return task.error and paragraphs(
            f"This is attempt {task.attempts} of {task.spec.max_attempts}. Your work so far is still in place.",
            quoted("why_the_last_attempt_ended", clipped(task.error, self._config.page_chars)),
        )

    def _records_shown(self) -> Records:
        context, records = self._context, Records(self._config)
        if "research" in context:
            records.add("research/measurements", context["research"])
        if context["kind"] == "goal":
            if context["reply"]:
                records.add("agent/last-reply", context["reply"])
            return records
        for key, result in context["dependencies"].items():
            records.add(key, briefs.result_shown(result), status="dependency")
        if context["done_count"]:
            records.add("tasks/done", {"count": context["done_count"], "latest": context["done"]})
        return records

    async def _open(self, notes: str | None = None) -> None:
        context, profile = self._context, self._job.mission.profile
        remote, faults = await self._servers.tools(profile.has_tool)
        own = [tool.definition() for name, tool in TOOLS.items() if profile.has_tool(name)]
        directives = self._job.directives()
        text = paragraphs(
            self._records.shown(),
            briefs.objective(context),
            briefs.assignment(context),
            self._expectations(),
            *faults,
            self._guidance(),
            self._setback(),
            notes and paragraphs(prompt("worker_afresh"), quoted("notes", notes)),
            briefs.directives(directives),
        )
        system = paragraphs(prompt("worker"), section("instructions", context["instructions"]))
        tools = [*own, *self._records.tools(), *(tool.definition for tool in remote)]
        routes = {tool.definition["name"]: [tool.server, tool.name] for tool in remote}
        await self._chat.add(opening(text, system, tools, routes=routes, notes=notes, **self._told(directives)))

    def _expectations(self) -> str:
        artifacts, citations = tasks.CONTRACTS[self._context["task"]["workflow"] or "chat"]
        return paragraphs(
            prompt("worker_experiment") if self._context["kind"] == "research" else None,
            prompt("worker_prose") if self._replies_in_prose() else None,
            f"The result must have at least {artifacts} artifact and {citations} citations." if artifacts else None,
        )

    async def _start_afresh(self) -> None:
        task = paragraphs(section("goal", self._context["goal"]), briefs.assignment(self._context))
        await self._open(await handover.notes_on(self._chat, task))


def _is_plain(reply: Block) -> bool:
    return reply["stop_reason"] in _ENDED and bool(kept(reply)) and not calls_in(reply)


def _is_unfinished(reply: Block) -> bool:
    return reply["stop_reason"] in ("max_tokens", "pause_turn") and not calls_in(reply)


def _is_idle(reply: Block) -> bool:
    return reply["stop_reason"] in CUT_OFF or not (calls_in(reply) or _is_plain(reply))


def _reminder(reply: Block) -> str | None:
    """What follows a reply that neither called a tool nor ended the task."""
    if not kept(reply):
        return "Your last reply held nothing that could be used. Please go on with the task."
    if reply["stop_reason"] in CUT_OFF:
        return "Your reply reached the limit on its length. Go on from exactly where it stopped."
    return None if reply["stop_reason"] == "pause_turn" else prompt("worker_reminder")
