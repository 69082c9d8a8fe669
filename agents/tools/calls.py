"""Answering a reply's tool calls: approval first, then the recorded intent, then the effect, then its result."""

from base64 import b64encode
from collections.abc import Iterable
from datetime import datetime, timedelta

from pydantic import ValidationError

from missionlog.agents.environment.base import Draining, Environment
from missionlog.agents.files.contents import FilesError
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.providers.errors import Stop
from missionlog.agents.providers.provider import Block
from missionlog.agents.roles.chat import Chat, result_entry
from missionlog.agents.roles.records import OpenRecord, Records
from missionlog.agents.roles.replies import CUT_OFF, calls_in, text_of
from missionlog.agents.roles.text import as_data, clipped, prompt
from missionlog.agents.tools import definitions as t
from missionlog.agents.tools import media
from missionlog.agents.tools.confined import FileError
from missionlog.agents.tools.definitions import ToolError
from missionlog.agents.tools.mcp_servers import Servers
from missionlog.agents.tools.using import use_files, use_shell
from missionlog.agents.workplaces.base import CallName, to_the_end
from missionlog.domain.mission.outcomes import Cycle, NeedsApproval, ToolCall, Wait
from missionlog.domain.mission.rules import stalls, waits
from missionlog.domain.mission.session import Entry
from missionlog.domain.mission.state.people import Approval
from missionlog.domain.shared.wording import brief
from missionlog.store.errors import host_fault_in, raise_if_host_fault

MAX_SAVED_CHARS = 64 * 2**20  # in one session, all of which is held in memory
_ENDINGS = ("finish", "give_up")
# These cut their own answers and say how to get the rest, which a second cut would spoil.
_FIT_A_PAGE = ("read_file", "list_files", "search_files", "shell", "open_record")


class Calls:
    def __init__(self, chat: Chat, environment: Environment, servers: Servers, records: Records) -> None:
        self._chat, self._job, self._environment = chat, chat.job, environment
        self._servers, self._records = servers, records
        self._page_chars = chat.gateway.config.page_chars

    async def answer(self) -> None:
        """In order, except that a call which a person has decided does not wait for those before it."""
        undecided: list[ToolCall] = []
        for call in sorted(self._chat.unanswered(), key=lambda call: call["name"] in _ENDINGS):
            try:
                tool = self._checked(call)
                request = ToolCall(id=self._approval_id(call), tool=call["name"], payload=call["input"])
                approval = waits.approvals_of(self._job.mission, self._job.id).get(request.id)
                if approval and approval.decision:
                    if not approval.decision.approved:
                        reason = approval.decision.reason or "none was given"
                        raise ToolError(f"A person denied this call, so it was not run. The reason: {reason}")
                elif approval or self._needs_approval(call["name"]):
                    undecided.append(request)
                    continue
                elif undecided:
                    continue
                content, more = await self._run(call, tool, approval)
            except (ToolError, FileError) as error:
                content, more = str(error), {"is_error": True}
            except Draining:
                await self._cut_short(call, "The call was not run, as the work was interrupted first.")
                raise
            except Exception as error:
                if fault := host_fault_in(error):
                    told = f"The call failed, perhaps halfway, as {fault}. The work has waited for that to be mended."
                    await self._cut_short(call, told)
                raise
            await self._record(call, content, more)
        if undecided:
            raise Stop(NeedsApproval(calls=tuple(undecided)))

    async def _cut_short(self, call: Block, why: str) -> None:
        """The job is about to be handed back. A call that has not been started is simply run when it goes on."""
        if self._started(call):
            await self._record(call, why, {"is_error": True})

    @property
    def _routes(self) -> dict[str, list[str]]:
        routes: dict[str, list[str]] = self._chat.context[0].data["routes"]
        return routes

    def _started(self, call: Block) -> Block | None:
        intents = (entry.data for entry in self._chat.since_reply() if entry.kind == "tool_started")
        return next((intent for intent in intents if intent["id"] == call["id"]), None)

    def _checked(self, call: Block) -> t.Tool | None:
        """The input of one of the worker's own tools. Any other tool checks its input itself."""
        reply, name = self._chat.replies[-1], call["name"]
        if self._started(call) and name != "wait":
            raise ToolError(prompt("unknown_outcome"))
        if reply["job"] != self._job.id:
            raise ToolError("The call was not run, as the work was interrupted first.")
        if reply["stop_reason"] in CUT_OFF:
            raise ToolError("The call was not run, as your reply was cut off at its limit. Take smaller steps.")
        if name not in {tool["name"] for tool in self._chat.context[0].data["tools"] if "input_schema" in tool}:
            raise ToolError("You have no tool of that name.")
        try:
            return t.TOOLS[name].model_validate(call["input"]) if name in t.TOOLS else None
        except ValidationError as error:
            raise t.explained(error) from None

    def _approval_id(self, call: Block) -> str:
        """Some servers use an id again in a later reply, which must not inherit a decision."""
        session = self._chat.session
        place = next(place for place in reversed(range(len(session))) if session[place].kind == "reply")
        return f"{call['id']}@{place + 1}"

    def _needs_approval(self, name: str) -> bool:
        mission = self._job.mission
        by_policy = mission.profile.needs_approval(name, from_mcp=name in self._routes)
        return by_policy or (name == "shell" and self._environment.needs_approval)

    async def _run(self, call: Block, tool: t.Tool | None, approval: Approval | None) -> tuple[str, Block]:
        """What the model is told, and what else the result's entry holds."""
        if isinstance(tool, t.WaitTool):
            return await self._wait(call, tool), {}
        if call["name"] == OpenRecord.tool_name():
            return self._records.open(call["input"]), {}
        if tool is None or tool.has_effects or approval:
            if self._job.is_draining:
                raise Draining
            if tool and tool.has_effects:
                await self._environment.workplace.before_writing()
                self._environment.workplace.call = CallName(call["id"], call["name"])
            await self._chat.add(_intent(call, approval=approval.request.approval) if approval else _intent(call))
        config = self._chat.gateway.config
        if tool is None:
            server, name = self._routes[call["name"]]
            text, attached = await self._servers.call(server, name, call["input"])
            return await for_jobs.run(self._job.mission.id, media.show_all, text, attached, config)
        match tool:
            case t.Shell():
                return await use_shell(self._environment, tool, self._page_chars, self._record_changes), {}
            case t.SaveArtifact():
                return await self._save(tool)
            case t.ReportProgress():
                return "Noted.", {"progress": tool.percent}
            case t.Finish():
                if any(result["is_error"] for result in self._chat.results()):
                    raise ToolError("The task is not finished, as another call in this reply failed. Look at it first.")
                return "The result is handed in.", {"finished": tool.model_dump(mode="json")}
            case t.GiveUp():
                return "The task is given up.", {"gave_up": tool.reason}
        files = self._environment.files
        if isinstance(tool, t.ReadFile) and not media.is_media(tool.path) and files.is_quick_to_read(tool.path):
            return use_files(files, tool, config)
        using = for_jobs.run(self._job.mission.id, use_files, files, tool, config)
        answer, more = await (to_the_end(using) if tool.has_effects else using)
        written = files.take_written()
        return answer + (await self._record_changes(written) if written else ""), more

    async def _record_changes(self, only: Iterable[str] | None = None) -> str:
        """Before the call's result. It gives what the worker should know about them."""
        try:
            news = await self._environment.workplace.record(only)
        except FilesError as error:
            raise_if_host_fault(error.__cause__ or error)
            news = [f"The changes to files could not be recorded: {error}"]
        return "".join(f"\n[{self._masked(line)}]" for line in news)

    async def _save(self, tool: t.SaveArtifact) -> tuple[str, Block]:
        if tool.path is None:
            stored = {"content": self._masked(tool.content or "")}
            size = f"{len(tool.content or ''):,} characters"
        else:
            stored, size = await for_jobs.run(self._job.mission.id, self._file_as_artifact, tool.path)
        saved = sum(len(entry.data["artifact"]["content"]) for entry in self._chat.entries if "artifact" in entry.data)
        if saved + len(stored["content"]) > MAX_SAVED_CHARS:
            raise ToolError(f"A task can save {MAX_SAVED_CHARS:,} characters in all. Name the file in your summary.")
        artifact = {"name": tool.name, "type": tool.type, **stored}
        return f"Saved {tool.name} ({size}).", {"artifact": artifact}

    def _file_as_artifact(self, path: str) -> tuple[dict[str, str], str]:
        """Its very bytes, apart from secrets, and its size in words. The log's text can hold only UTF-8 with no NUL."""
        text = self._environment.files.content(path).decode(errors="surrogateescape")
        config = self._chat.gateway.config
        text = self._masked(text).replace(config.key, config.storable(config.key))
        content = text.encode(errors="surrogateescape")
        size = f"{len(content):,} bytes"
        if config.storable(text) == text:
            return {"content": text}, size
        return {"content": b64encode(content).decode(), "encoding": "base64"}, size

    async def _wait(self, call: Block, tool: t.WaitTool) -> str:
        """Its end is recorded, so that waking, or a restart, does not begin the wait anew."""
        if (intent := self._started(call)) is None:
            entry = _intent(call, until=(self._job.now() + timedelta(0, tool.seconds or 0)).isoformat())
            await self._chat.add(entry)
            intent = entry.data
        until, now, signals = datetime.fromisoformat(intent["until"]), self._job.now(), self._job.mission.people.signals
        is_early = tool.seconds is not None and now < until
        if is_early or (tool.signal and tool.signal not in signals):
            raise Stop(Wait(reason=tool.reason, until=until if is_early else None, signal=tool.signal))
        came = f" Signal {tool.signal} was sent, with the data {as_data(signals[tool.signal])}" if tool.signal else ""
        return f"The wait is over at {now.isoformat(timespec='seconds')}.{came}"

    def _masked(self, text: str) -> str:
        return self._environment.mask.text(text)

    async def _record(self, call: Block, content: str, more: Block) -> None:
        chat = self._chat
        if call["name"] != OpenRecord.tool_name():  # what it shows was masked when it was recorded
            content = self._masked(content)
        if call["name"] not in _FIT_A_PAGE:
            content = clipped(content, self._page_chars, "; ask for less to see them")
        workplace = self._environment.workplace
        workplace.call = CallName()
        entry = result_entry(call, content, **more, **(workplace.seen.for_entry() if workplace.seen else {}))
        is_last = len(chat.unanswered()) == 1
        await chat.add(entry, cycle=cycle_of(chat.replies[-1], [*chat.results(), entry.data]) if is_last else None)


def _intent(call: Block, **more: str) -> Entry:
    return Entry("tool_started", {"id": call["id"], "name": call["name"], "input": call["input"], **more})


def cycle_of(reply: Block, results: list[Block]) -> Cycle:
    """The calls' input is given as a digest, as an event cannot be purged."""
    said = text_of(reply)
    progress = next((result["progress"] for result in reversed(results) if "progress" in result), None)
    calls = [(call["name"], call["input"]) for call in calls_in(reply)]
    digest, durations = stalls.digest_and_durations("\n".join(result["content"] for result in results) or said)
    names = brief(", ".join(name for name, _ in calls))
    return Cycle(
        progress=stalls.written_progress(said) if progress is None else progress,
        calls=f"{names} #{stalls.digest(as_data(calls))[:8]}" if calls else None,
        results=digest,
        durations=durations,
    )
