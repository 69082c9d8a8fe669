"""What a worker is told: its first prompt, and whatever has happened since its last turn."""

from collections import Counter
from itertools import takewhile

from missionlog.agents.environment.base import Environment
from missionlog.agents.providers.provider import Block
from missionlog.agents.roles import briefs, handover
from missionlog.agents.roles.chat import Chat, opening
from missionlog.agents.roles.records import Records
from missionlog.agents.roles.replies import CUT_OFF, is_plain, kept
from missionlog.agents.roles.text import clipped, paragraphs, prompt, quoted, section
from missionlog.agents.roles.web_tools import web_tools_of
from missionlog.agents.tools.definitions import TOOLS
from missionlog.agents.tools.mcp_servers import Servers
from missionlog.domain.mission.context_types import Context
from missionlog.domain.mission.rules import stalls, tasks
from missionlog.domain.mission.session import Entry


class Prompter:
    def __init__(self, chat: Chat, context: Context, environment: Environment, servers: Servers) -> None:
        self._chat, self._context, self._environment, self._servers = chat, context, environment, servers
        self._job, self._config = chat.job, chat.gateway.config
        self.records = self._records_shown()
        task = self._job.task
        # On each prompt and reply. A goal's session spans several jobs, and any session several attempts.
        self.stamp = {"job": self._job.id, "attempt": task.attempts, "rejections": task.rejections}

    def is_of_this_attempt(self, data: Block) -> bool:
        return all(data[name] == value for name, value in self.stamp.items())

    def replies_in_prose(self) -> bool:
        is_chat = self._context["kind"] == "goal" or self._context["task"]["workflow"] == "chat"
        return is_chat or not self._job.mission.profile.has_tool("finish")

    def _heard(self) -> list[Block]:
        return self._chat.prompts

    def unheard(self) -> list[str]:
        if not (directives := self._job.directives()):
            return []
        heard = Counter(text for told in self._heard() for text in told["directives"])
        return list((Counter(directives) - heard).elements())

    def conflicts(self) -> str | None:
        """Those that kept the last result from being merged, unless the worker has been told of them."""
        untold = takewhile(lambda entry: entry.kind not in ("prompt", "reply"), reversed(self._chat.entries))
        return next((entry.data["conflicts"] for entry in untold if "conflicts" in entry.data), None)

    async def tell_news(self) -> None:
        if news := self._news():
            await self._chat.add(Entry("prompt", {"text": news, **self._told(self.unheard())}))

    def _told(self, directives: list[str]) -> Block:
        return {"directives": directives, "guidance": stalls.digest(self._job.mission.judging.guidance), **self.stamp}

    def _news(self) -> str:
        told, chat = self._chat.prompts[-1], self._chat
        situation = None
        if told["job"] != self._job.id:
            situation = paragraphs(briefs.progress(self._context), prompt("worker_next_reply"))
        elif not self.is_of_this_attempt(told):
            situation = self._setback()
        elif not self.conflicts() and not chat.since_reply() and not (self.unheard() and is_plain(chat.replies[-1])):
            situation = _reminder(chat.replies[-1])
        is_new = told["job"] != self._job.id or told["guidance"] != stalls.digest(self._job.mission.judging.guidance)
        conflicts = self.conflicts() if told["job"] == self._job.id else None
        return paragraphs(
            situation,
            conflicts and paragraphs(prompt("worker_conflict"), quoted("conflicts", conflicts)),
            self._guidance() if is_new else None,
            briefs.directives(self.unheard()),
        )

    def _guidance(self) -> str:
        return quoted("guidance", clipped(self._job.mission.judging.guidance, self._config.page_chars))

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
        briefs.add_baselines(records, context)
        if context["kind"] == "goal":
            if context["reply"]:
                records.add("agent/last-reply", context["reply"])
            return records
        for key, result in context["dependencies"].items():
            records.add(key, briefs.result_shown(result), status="dependency")
        if context["done_count"]:
            records.add("tasks/done", {"count": context["done_count"], "latest": context["done"]})
        return records

    async def open(self, notes: str | None = None, *, with_web: bool = True) -> None:
        context, profile = self._context, self._job.mission.profile
        remote, faults = await self._servers.tools(profile.has_tool)
        own = [tool.definition() for name, tool in TOOLS.items() if profile.has_tool(name)]
        web = web_tools_of(self._job, self._config) if with_web else []
        directives = self._job.directives()
        text = paragraphs(
            self.records.shown(),
            briefs.project(context, self._config, await self._environment.facts()),
            briefs.objective(context),
            briefs.assignment(context),
            self._expectations(),
            prompt("worker_web") if web else None,
            *faults,
            self._guidance(),
            self._setback(),
            notes and paragraphs(prompt("worker_afresh"), quoted("notes", notes)),
            briefs.directives(directives),
        )
        system = paragraphs(prompt("worker"), section("instructions", context["instructions"]))
        tools = [*own, *web, *self.records.tools(), *(self._config.storable(tool.definition) for tool in remote)]
        routes = {tool.definition["name"]: [tool.server, tool.name] for tool in remote}
        await self._chat.add(opening(text, system, tools, routes=routes, notes=notes, **self._told(directives)))

    def _expectations(self) -> str:
        artifacts, citations = tasks.CONTRACTS[self._context["task"]["workflow"] or "chat"]
        return paragraphs(
            prompt("worker_experiment") if self._context["kind"] == "research" else None,
            prompt("worker_prose") if self.replies_in_prose() else None,
            f"The result must have at least {artifacts} artifact and {citations} citations." if artifacts else None,
        )

    async def start_afresh(self) -> None:
        task = paragraphs(section("goal", self._context["goal"]), briefs.assignment(self._context))
        await self.open(await handover.notes_on(self._chat, task))


def _reminder(reply: Block) -> str | None:
    """What follows a reply that neither called a tool nor ended the task."""
    if not kept(reply):
        return "Your last reply held nothing that could be used. Please go on with the task."
    if reply["stop_reason"] in CUT_OFF:
        return "Your reply reached the limit on its length. Go on from exactly where it stopped."
    return None if reply["stop_reason"] == "pause_turn" else prompt("worker_reminder")
