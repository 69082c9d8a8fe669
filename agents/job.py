"""A claimed job, as the code that does it sees it."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from datetime import datetime, timedelta
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

from missionlog.agents.files.pool import for_jobs
from missionlog.agents.files.recorded_files import RecordedFiles
from missionlog.commands.handlers.consequences import Rule, change
from missionlog.commands.handlers.jobs import Jobs
from missionlog.commands.messages.jobs import AllowCall, FinishJob, LeaseProof, ReleaseCall, ReportOnJob
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.writer import RETRY_S, Writer
from missionlog.domain.billing.ceiling import Allowance, PlannedCall, WaitForOtherCalls
from missionlog.domain.conversation.conversation import ClassificationRequested
from missionlog.domain.mission import context
from missionlog.domain.mission.context_types import Context
from missionlog.domain.mission.events import DelayCause
from missionlog.domain.mission.outcomes import Cycle, Outcome, Released, Usage, Wait
from missionlog.domain.mission.rules import budget, delays
from missionlog.domain.mission.session import Entry, session_of
from missionlog.domain.mission.state.graph import Task
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.work import Lease
from missionlog.domain.shared.errors import Conflict
from missionlog.domain.workspace.settings import WorkspaceLimits
from missionlog.domain.workspace.workspace import Workspace, limits_of
from missionlog.projections.queries.briefing import briefing
from missionlog.store.blobs import contents
from missionlog.store.errors import Unavailable
from missionlog.store.log.sessions import read_session
from missionlog.store.log.streams import session_stream, workspace_of, workspace_stream
from missionlog.store.tables import secret_values

T = TypeVar("T")
CREDIT_PAUSE_S = 0.2
CREDIT_TRIES = 150  # after these, a job that waits for credits gives its slot up


class Claimed:
    """The runner cancels the executor when the job is stopped, loses its lease or the process is told to end."""

    def __init__(self, writer: Writer, jobs: Jobs, proof: LeaseProof, holder: str, state: Any) -> None:
        self._writer, self._jobs, self._holder = writer, jobs, holder
        self.proof = proof
        self.stream, self.id = proof.stream, proof.job
        self.streams = [self.stream]  # those that it writes to
        self.lease: Lease = state.leases[proof.job]
        self.last_usage: Usage | None = None  # is charged in the commit that takes the outcome
        self.afterwards: Callable[[], Awaitable[None]] | None = None  # what follows from its outcome, once recorded
        self.is_draining = False  # its process is about to end, so it starts no further call or command

    def now(self) -> datetime:
        return self._writer.clock()

    async def workspace(self) -> Workspace:
        """No older than the claim, which has checked it, so this seldom costs a query."""
        repository, stream = self._writer.repository, workspace_stream(workspace_of(self.stream))
        return (repository.cached(stream) or await _patiently(lambda: repository.get(stream))).state or Workspace()

    async def limits(self) -> WorkspaceLimits:
        return limits_of(await self.workspace(), workspace_of(self.stream), self._writer.default_limits)

    async def secrets(self, names: Collection[str]) -> dict[str, str]:
        """The values of those that the job's workspace has. It is a `Conflict` if one cannot be read."""
        workspace = workspace_of(self.stream)
        for _ in range(3):
            known = (await self.workspace()).secrets
            ids = {name: known[name] for name in names if name in known}
            read = partial(secret_values.read, self._writer.database, workspace, ids)
            values = await _patiently(read) if ids else {}
            if not (missing := ids.keys() - values):
                return values
            # It may have been replaced this moment.
            await _patiently(lambda: self._writer.repository.get(workspace_stream(workspace)))
        raise Conflict(f"the value of the secret {min(missing)} is not in the store; save it again")

    async def allow_call(self, call: PlannedCall) -> int | Outcome:
        """Ask before each model call. It gives the `max_tokens` to send, or the outcome to end with instead."""
        for _ in range(CREDIT_TRIES):
            if self.is_draining:
                return Released(reason="its process was told to stop")
            allowed = await self._allowance(call)
            if isinstance(allowed, PlannedCall):
                return allowed.max_tokens
            if not isinstance(allowed, WaitForOtherCalls):
                return allowed
            await asyncio.sleep(CREDIT_PAUSE_S)
        reason, until = "credits that are set aside for other model calls", self.now() + timedelta(seconds=1)
        return Wait(reason=reason, until=until, waited_s=CREDIT_TRIES * CREDIT_PAUSE_S)

    async def release_call(self) -> None:
        """Give back what was set aside for a call that was never answered. A classification's goes with its outcome."""

    async def _allowance(self, call: PlannedCall) -> Allowance:
        return await self._submit(lambda tx: self._jobs.allow_call(tx, AllowCall(self.proof, call)))

    async def finish(self, outcome: Outcome) -> None:
        await self._submit(partial(self._jobs.finish, command=FinishJob(self.proof, outcome, self.last_usage)))
        if self.afterwards:
            await self.afterwards()

    def _submit(self, command: Callable[[Tx], T]) -> Awaitable[T]:
        return _patiently(partial(self._writer.submit, command, self._holder))


class Classification(Claimed):
    """A plain chat message whose size is to be judged."""

    def __init__(self, writer: Writer, jobs: Jobs, proof: LeaseProof, holder: str, state: Any) -> None:
        super().__init__(writer, jobs, proof, holder, state)
        self.request: ClassificationRequested = state.waiting[0].request
        self.earlier_messages = state.said_before(self.request.text)


class Job(Claimed):
    """A job of a mission. Every write raises `LeaseLost` once the job is somebody else's."""

    def __init__(self, writer: Writer, jobs: Jobs, proof: LeaseProof, holder: str, state: Any) -> None:
        super().__init__(writer, jobs, proof, holder, state)
        self.streams.append(session_stream(self.stream, session_of(state, self.id)))
        self.claimed: Mission = state  # as it was at the claim
        self.mission: Mission = state  # as it was at the last `record`
        self.directory_here: Path | None = None  # for a job that may run on another volume than the directory's
        self.files: RecordedFiles | None = None  # once they have been opened
        self.spent_approvals: set[str] | None = None  # where commands need them: those whose command has been run

    async def latest(self) -> Mission:
        """The mission with all that any process has recorded."""
        mission: Mission = (await _patiently(lambda: self._writer.repository.get(self.stream))).state
        return mission

    @property
    def task(self) -> Task:
        assert self.lease.task, f"{self.id} is not a task"
        return self.mission.graph.tasks[self.lease.task]

    @property
    def directory(self) -> Path:
        """For jobs that touch files. A mission's new directory may not have been made yet."""
        if self.directory_here:
            return self.directory_here
        assert self.mission.directory, f"{self.id} does not touch files"
        return Path(self.mission.directory.path)

    def directives(self) -> list[str]:
        return context.directives(self.mission, self.lease)

    async def context(self) -> Context:
        return await _patiently(lambda: briefing(self._writer.repository, self.stream, self.claimed, self.lease))

    async def session(self, job: str | None = None) -> list[Entry]:
        """All that this job, or another, has recorded in any attempt. In a goal, that includes the earlier replies."""
        name = session_of(self.mission, job or self.id)
        recorded = await _patiently(lambda: read_session(self._writer.database, self.stream, name))
        return [item.entry for item in recorded]

    async def blob(self, sha256: str, owner: str | None = None) -> bytes | None:
        """One of the mission's own, unless another stream is named as its owner."""
        found = await _patiently(lambda: self._writer.database.blobs(owner or self.stream, [sha256]))
        return found.get(sha256)

    async def save_blob(self, content: bytes) -> str:
        """Ahead of the event that will name it by the hash that this gives."""
        await _patiently(lambda: contents.save(self._writer.database, self.stream, [content]))
        return sha256(content).hexdigest()

    async def record(self, *entries: Entry, usage: Usage | None = None, cycle: Cycle | None = None) -> None:
        """One checkpoint: all of it is durable when this returns. The usage counts even if the lease is lost."""
        self.mission = await self._submit(
            partial(self._jobs.report, command=ReportOnJob(self.proof, usage, cycle, entries))
        )

    async def open_files(self, data: Path, protected: Sequence[Path] = ()) -> RecordedFiles:
        """The mission's directory on this host. `data` is missionlog's data directory."""
        return await RecordedFiles.open(self._writer, for_jobs, data, self.mission, self.directory, protected)

    async def commit(self, command: Callable[[Tx], Mission]) -> Mission:
        """A command in the name of the job's holder."""
        self.mission = await self._submit(command)
        return self.mission

    async def report_delay(self, cause: DelayCause, detail: str) -> None:
        """Tell people that something outside the mission holds it up."""
        await self._change(lambda mission: delays.begin(mission, cause, detail))

    async def end_delay(self, cause: DelayCause) -> None:
        if cause in self.mission.lifecycle.delays:
            await self._change(lambda mission: delays.end(mission, cause))

    async def release_call(self) -> None:
        if await self._reserves_calls():
            await self._submit(lambda tx: self._jobs.release_call(tx, ReleaseCall(self.proof)))

    async def _allowance(self, call: PlannedCall) -> Allowance:
        if held := budget.must_wait(self.mission):
            return held
        return await super()._allowance(call) if await self._reserves_calls() else call

    async def _reserves_calls(self) -> bool:
        return self.mission.reserves_calls or (await self.limits()).credits_per_day is not None

    async def _change(self, rule: Rule) -> None:
        await self.commit(lambda tx: change(tx, self.stream, rule))


Executor = Callable[[Any], Awaitable[Outcome]]  # takes a Job, or for the classify lane a Classification


async def _patiently(call: Callable[[], Awaitable[T]]) -> T:
    """Outlast a database outage, rather than throw away work that has been paid for."""
    while True:
        try:
            return await call()
        except Unavailable:
            await asyncio.sleep(RETRY_S)
