"""The worker's loop. Each step is chosen from the session alone, so it goes on alike after a wait or a crash."""

from functools import partial
from itertools import takewhile

from missionlog.agents.environment.base import Environment
from missionlog.agents.job import Job
from missionlog.agents.providers import web
from missionlog.agents.providers.errors import Overflow, Rejected, Stop, refusal_in
from missionlog.agents.providers.gateway import Gateway
from missionlog.agents.providers.provider import ModelReply
from missionlog.agents.roles.chat import Chat, reply_entry
from missionlog.agents.roles.prompter import Prompter
from missionlog.agents.roles.replies import calls_in, is_idle, is_plain, is_unfinished, refusal_of, text_of
from missionlog.agents.roles.verifier import verified
from missionlog.agents.tools.calls import Calls, cycle_of
from missionlog.agents.tools.mcp_servers import Servers, servers_of
from missionlog.domain.mission.context_types import Context
from missionlog.domain.mission.outcomes import Artifact, Failed, Outcome, Result
from missionlog.domain.mission.rules import waits

MAX_IDLE_REPLIES = 3


async def work(job: Job, gateway: Gateway, environment: Environment) -> Outcome:
    chat = await Chat.of(job, gateway)
    async with await servers_of(job) as servers:
        return await WorkerLoop(chat, await job.context(), environment, servers).run()


def _may_wait(chat: Chat) -> bool:
    """No process refreshes the cache of a job that is handed back, so one that is likely to be buys an hour of it."""
    job = chat.job
    asks = job.mission.profile.require_approval or waits.approvals_of(job.mission, job.id)
    return bool(asks) or any(call["name"] == "wait" for reply in chat.replies for call in calls_in(reply))


class WorkerLoop:
    def __init__(self, chat: Chat, context: Context, environment: Environment, servers: Servers) -> None:
        self._chat, self._context, self._environment = chat, context, environment
        self._job, self._config = chat.job, chat.gateway.config
        self._prompter = Prompter(chat, context, environment, servers)
        self._calls = Calls(chat, environment, servers, self._prompter.records)
        self._may_wait = _may_wait(chat)
        recorded = (entry.data for entry in chat.entries if entry.kind == "reply")
        self._replies = list(filter(self._prompter.is_of_this_attempt, recorded))

    async def run(self) -> Outcome:
        chat = self._chat
        if not chat.context:
            await self._prompter.open()
        while True:
            async with chat.keeping_cache_warm():
                await self._calls.answer()
            ending = None if self._prompter.unheard() or self._prompter.conflicts() else self._ending()
            if isinstance(ending, Result):
                done = await verified(chat, self._context, ending, self._environment)
                if not self._prompter.unheard():
                    return done
            elif ending := ending or self._exhausted():
                return ending
            await self._prompter.tell_news()
            if chat.is_full and chat.replies:
                await self._prompter.start_afresh()
            await self._take_turn()
            chat.drop_old_results()

    async def _take_turn(self) -> None:
        try:
            reply = await self._call()
        except (Overflow, Rejected):
            if not self._chat.replies:
                raise
            await self._prompter.start_afresh()
            reply = await self._call()
        entry = reply_entry(reply, **self._prompter.stamp)
        cycle = None if calls_in(entry.data) else cycle_of(entry.data, [])  # otherwise it comes with the last result
        await self._chat.add(entry, usage=reply.usage, cycle=cycle)
        self._replies.append(entry.data)

    async def _call(self) -> ModelReply:
        """An organisation can turn the web tools off, which must not stop a mission that never asked for them."""
        chat = self._chat
        call, first = partial(chat.call, is_work=True, may_wait=self._may_wait), chat.context[0].data
        try:
            return await call()
        except Stop as stop:
            if not refusal_in(stop) or chat.replies or self._job.mission.spec.web or not web.uses_in(first["tools"]):
                raise
        await self._prompter.open(first["notes"], with_web=False)
        try:
            return await call()
        except Stop as stop:
            if refusal_in(stop):  # so they were not the cause
                await self._prompter.open(first["notes"])
            raise

    def _ending(self) -> Result | Failed | None:
        """What the last reply handed in. That outlives a crash, but not a rejection or a later prompt."""
        chat = self._chat
        if not chat.replies or any(entry.kind == "prompt" for entry in chat.since_reply()):
            return None
        last = chat.replies[-1]
        if (last["job"], last["rejections"]) != (self._job.id, self._job.task.rejections):
            return None
        if last["stop_reason"] == "refusal":
            return Failed(error=refusal_of(last), retry=False)
        for result in chat.results():
            if "gave_up" in result:
                return Failed(error=f"the worker gave up: {result['gave_up']}", retry=False)
            if "finished" in result:
                return Result(**result["finished"], artifacts=self._artifacts())
        if not is_plain(last):
            return None
        earlier = chat.replies[-2::-1]
        # Elsewhere a plain reply may be a question or an excuse, so it is a result only after a reminder.
        if self._prompter.replies_in_prose() or (earlier and is_plain(earlier[0])):
            begun = takewhile(is_unfinished, takewhile(self._prompter.is_of_this_attempt, earlier))
            text = "".join(text_of(part) for part in reversed([last, *begun]))
            return Result(summary=text, artifacts=self._artifacts())
        return None

    def _artifacts(self) -> tuple[Artifact, ...]:
        saved = [entry.data["artifact"] for entry in self._chat.entries if "artifact" in entry.data]
        return tuple({artifact["name"]: Artifact(**artifact) for artifact in saved}.values())

    def _exhausted(self) -> Failed | None:
        if len(self._replies) >= self._config.max_turns:
            return Failed(error=f"it did not finish in {self._config.max_turns} turns")
        idle = list(takewhile(is_idle, reversed(self._replies)))
        if len(idle) >= MAX_IDLE_REPLIES:
            reasons = ", ".join(dict.fromkeys(reply["stop_reason"] for reply in idle))
            return Failed(error=f"{len(idle)} replies in a row gave neither a tool call nor a result ({reasons})")
        return None
