"""One run of a guest's program, for one job: it is started, has its turns, and ends with all that it has started."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from hashlib import sha256
from pathlib import Path

from missionlog.agents.environment import sandbox
from missionlog.agents.environment.base import Environment, NotApproved, SetupFailed
from missionlog.agents.environment.output import tail
from missionlog.agents.environment.resident import Resident, RunningResident
from missionlog.agents.environment.scratch import Scratch
from missionlog.agents.files.folders import folder_of
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.guests import variables
from missionlog.agents.guests.conversation import GuestConversation
from missionlog.agents.guests.endpoint import GatewayEndpoint
from missionlog.agents.guests.faults import FaultAlarm, GuestFault, GuestUnusable
from missionlog.agents.guests.installation import installation_of, why_missing
from missionlog.agents.guests.model_calls import ModelCalls
from missionlog.agents.guests.own_spend import OwnSpend
from missionlog.agents.guests.permissions import Permissions
from missionlog.agents.guests.transcript import Transcript
from missionlog.agents.guests.turns import Turns
from missionlog.agents.guests.wire import GuestWire
from missionlog.agents.providers.errors import Stop
from missionlog.agents.roles.chat import Chat
from missionlog.agents.roles.records import Records
from missionlog.domain.mission.guest import Guest
from missionlog.domain.mission.outcomes import Failed, ProviderRefused
from missionlog.domain.mission.session import Entry, session_of

LAST_CALLS_S = 10  # for model calls that are under way when the guest's work is over
ERROR_CHARS = 2_000


class Visit:
    """Whatever goes wrong with the guest leaves `open` as a `Stop`, with one message."""

    def __init__(self, guest: Guest, chat: Chat, environment: Environment, data: Path) -> None:
        self._guest, self._chat, self._job, self._environment, self._data = guest, chat, chat.job, environment, data
        self._lent = variables.lent_to(guest, chat.gateway.config)
        self.mask = environment.mask.with_also(self._lent)
        self._alarm = FaultAlarm()
        self._calls = ModelCalls(self._job, chat.gateway, self._alarm)
        self._wire: GuestWire | None = None
        self._last_news: list[str] = []
        self._is_loading = self._has_begun = False
        self.records_folder = ""  # has the records that do not fit in a prompt

    @asynccontextmanager
    async def open(self, records: Records) -> AsyncIterator[Turns]:
        patience_s = LAST_CALLS_S
        try:
            async with AsyncExitStack() as stack:
                yield await self._begin(stack, records)
        except GuestFault as fault:
            raise Stop(await self._outcome_of(fault)) from None
        except asyncio.CancelledError:
            patience_s = 0
            raise
        finally:
            await self._calls.close(patience_s)

    async def _begin(self, stack: AsyncExitStack, records: Records) -> Turns:
        chat, job, guest = self._chat, self._job, self._guest
        running = await self._start(stack, records.as_files())
        stack.push_async_callback(self._hear_last_news, running)
        spend = OwnSpend(job, is_wanted=guest.sign_in is not None)
        transcript = Transcript(chat, self._environment, self.mask, spend)
        permissions = Permissions(chat, transcript)
        self._wire = GuestWire(running, self._alarm, transcript.take)
        conversation = GuestConversation(guest, self._wire, self._alarm, permissions.answer, job.now)
        stack.push_async_callback(conversation.close)
        turns = Turns(
            job, guest, conversation, transcript, permissions, self._calls, spend, self._wire, running, self._alarm
        )
        earlier = [entry.data["conversation"] for entry in chat.entries if "conversation" in entry.data]
        self._is_loading = bool(earlier and earlier[-1])
        await turns.open(self._environment.directory, earlier[-1] if earlier else None)
        self._has_begun = True
        spend.go_on_from(chat.entries, conversation.id)
        return turns

    async def _start(self, stack: AsyncExitStack, files: Mapping[str, str]) -> RunningResident:
        job, guest, endpoint = self._job, self._guest, GatewayEndpoint(self._calls)
        installed = await for_jobs.run(job.mission.id, installation_of, guest, self._environment.directory)
        if not installed:
            raise GuestUnusable(why_missing(guest))
        self.mask = self.mask.with_also({}, installed.tokens)
        home = await for_jobs.run(job.mission.id, self._made_home)
        shown = [await self._written(stack, files)] if files else []
        profile = job.mission.profile
        fields = {"model": self._chat.gateway.model, "small_model": profile.small_model or "", "key": endpoint.key}
        fields["directory"] = str(self._environment.directory)
        resident = Resident(
            installed.argv,
            lambda url: self._lent | variables.written_for(guest, fields | {"gateway": url}),
            home,
            read=[*installed.read, *shown],
            write=installed.credentials,
            hosts=guest.sign_in.hosts if guest.sign_in else (),
            gateway=None if guest.sign_in else endpoint,
        )
        try:
            return await stack.enter_async_context(self._environment.house(resident))
        except NotApproved:
            raise GuestUnusable(
                f"runs commands by itself, so it needs a sandbox, and {sandbox.unavailable()}"
            ) from None
        except SetupFailed as failure:
            raise Stop(Failed(error=f"the guest was not started, as {failure}")) from None

    def _made_home(self) -> Path:
        """Each session has its own, so that a worker can leave nothing in its evaluator's."""
        mission = self._job.mission
        name = sha256(session_of(mission, self._job.id).encode()).hexdigest()[:16]
        home = folder_of(self._data, mission.workspace, mission.id) / "guests" / name
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return home

    async def _written(self, stack: AsyncExitStack, files: Mapping[str, str]) -> Path:
        scratch = Scratch(self._data)
        stack.push_async_callback(asyncio.to_thread, scratch.remove)
        for name, text in files.items():
            await asyncio.to_thread((scratch.path / name).write_text, text, "utf-8", "replace")
        self.records_folder = str(scratch.path)
        return scratch.path

    async def _hear_last_news(self, running: RunningResident) -> None:
        self._last_news = await running.news()

    async def _outcome_of(self, fault: GuestFault) -> Failed | ProviderRefused:
        errors = self.mask.text(self._wire.error_output).strip() if self._wire else ""
        lines = [f"the guest `{self._guest.program}` {fault}", *self._last_news]
        lines += [f"The end of its error output:\n{tail(errors, ERROR_CHARS)}"] if errors else []
        message = self._chat.gateway.storable(self.mask.text("\n".join(lines)))
        if isinstance(fault, GuestUnusable) or not (self._has_begun or self._is_loading):
            return ProviderRefused(error=message)
        if not self._has_begun:
            text = "The guest could not load its conversation, so it will begin a new one."
            await self._chat.add(Entry("note", {"text": text, "conversation": None}))
        return Failed(error=message)
