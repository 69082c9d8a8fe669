"""What a guest that works on a task is told."""

from itertools import pairwise

from missionlog.agents.environment.base import Environment
from missionlog.agents.guests.permissions import in_words, used_by
from missionlog.agents.providers.provider import Block
from missionlog.agents.roles import briefs
from missionlog.agents.roles.chat import Chat, opening
from missionlog.agents.roles.prompter import Prompter
from missionlog.agents.roles.replies import text_of
from missionlog.agents.roles.text import as_data, paragraphs, prompt, quoted, section
from missionlog.agents.tools.mcp_servers import Servers
from missionlog.domain.mission.context_types import Context
from missionlog.domain.mission.rules import stalls, tasks, waits
from missionlog.domain.mission.session import Entry
from missionlog.domain.shared.wording import brief

STEPS_RETOLD = 40  # to a guest that has lost its conversation


class GuestPrompter(Prompter):
    def __init__(self, chat: Chat, context: Context, environment: Environment) -> None:
        super().__init__(chat, context, environment, Servers({}))
        self._directives_sent = 0

    def has_new_directive(self) -> bool:
        return len(self._job.directives()) > self._directives_sent

    def _heard(self) -> list[Block]:
        """The prompts that it is known to have heard. After a crash, one with no sign of that may be lost."""
        return [
            entry.data
            for entry, following in pairwise(self._chat.context)
            if entry.kind == "prompt" and following.kind != "prompt"
        ]

    async def tell(self, conversation: str, records_folder: str, news: list[str]) -> str:
        """Records the next prompt, and gives it."""
        told, facts = self._heard(), await self._environment.facts()
        self._directives_sent = len(self._job.directives())
        if told and told[-1]["conversation"] == conversation:
            text = self._next(told[-1], [*news, *self._decisions()])
            entry = Entry("prompt", {"text": text, **self._told(self.unheard())})
        else:
            text = self._first(records_folder, facts, [*news, *self._decisions()])
            entry = opening(text, "", (), **self._told(self._job.directives()))
        await self._chat.add(Entry("prompt", entry.data | {"conversation": conversation}))
        return str(self._chat.context[-1].data["text"])

    def _first(self, records_folder: str, facts: list[str], news: list[str]) -> str:
        context = self._context
        artifacts, citations = tasks.CONTRACTS[context["task"]["workflow"] or "chat"]
        steps = self._steps_so_far()
        return paragraphs(
            prompt("guest_worker"),
            section("instructions", context["instructions"]),
            self.records.shown(records_folder),
            briefs.project(context, self._config, facts),
            briefs.objective(context),
            briefs.assignment(context),
            prompt("worker_experiment") if context["kind"] == "research" else None,
            f"The result must have at least {artifacts} artifact and {citations} citations." if artifacts else None,
            self._guidance(),
            self._setback(),
            steps and paragraphs(prompt("guest_afresh"), quoted("earlier_steps", steps)),
            self._conflicts_told(),
            *news,
            briefs.directives(self._job.directives()),
        )

    def _next(self, told: Block, news: list[str]) -> str:
        job, situation = self._job, None
        if told["job"] != job.id:
            situation = paragraphs(briefs.progress(self._context), prompt("worker_next_reply"))
        elif not self.is_of_this_attempt(told):
            situation = self._setback()
        is_new = told["job"] != job.id or told["guidance"] != stalls.digest(job.mission.judging.guidance)
        return paragraphs(
            situation,
            self._conflicts_told() if told["job"] == job.id else None,
            self._guidance() if is_new else None,
            *news,
            briefs.directives(self.unheard()),
            prompt("guest_go_on"),
        )

    def conflicts(self) -> str | None:
        """Those that kept its last result from being merged. They stand until it has ended a turn."""
        for entry in reversed(self._chat.entries):
            if "conflicts" in entry.data or "result" in entry.data:
                return str(entry.data.get("conflicts", "")) or None
        return None

    def _conflicts_told(self) -> str | None:
        conflicts = self.conflicts()
        return conflicts and paragraphs(prompt("worker_conflict"), quoted("conflicts", conflicts))

    def _decisions(self) -> list[str]:
        """On the calls that it was not given an answer to."""
        used, approvals = used_by(self._chat), waits.approvals_of(self._job.mission, self._job.id).values()
        return [in_words(each) for each in approvals if each.status != "void" and each.request.approval not in used]

    def _steps_so_far(self) -> str:
        steps = []
        for kind, data in self._chat.entries:
            if kind == "reply" and (said := text_of(data)):
                steps.append(f"You said: {brief(said, 1000)}")
            elif kind == "tool_started":
                steps.append(f"You called {data['name']} with {brief(as_data(data['input']), 300)}")
            elif kind == "tool_result":
                steps.append(f"It gave: {brief(data['content'], 300)}")
        return "\n".join(steps[-STEPS_RETOLD:])
