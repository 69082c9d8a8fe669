"""The machine that a mission's commands run on, and the one place where a job's environment is chosen."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from missionlog.agents.environment import consent, facts, sandbox, scratch, tenant
from missionlog.agents.environment.bare_host import BareHost
from missionlog.agents.environment.base import Environment, SetupFailed
from missionlog.agents.environment.bubblewrap import Bubblewrap
from missionlog.agents.environment.process import CommandResult
from missionlog.agents.environment.project_tools import ProjectTools
from missionlog.agents.environment.setup import Preparation, Setup
from missionlog.agents.environment.variables import SYSTEM_PATH, plain_environment
from missionlog.agents.files.contents import FilesError
from missionlog.agents.job import Classification, Job
from missionlog.agents.tools.confined import FileError, View
from missionlog.agents.tools.files import Files
from missionlog.agents.workplaces import views
from missionlog.agents.workplaces.base import Workplace, open_files
from missionlog.agents.workplaces.in_place import SharedWorkplace, TurnTakingWorkplace
from missionlog.agents.workplaces.private import PrivateWorkplace
from missionlog.agents.workplaces.recorder import Recorders
from missionlog.agents.workplaces.throwaway import Throwaway
from missionlog.domain.mission.files.changes import FileVersion
from missionlog.domain.mission.spec import ModelRole, Sandbox
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Conflict

_GUEST_ROLES: dict[str, ModelRole] = {"plan": "planner", "evaluation": "evaluator"}


@dataclass(frozen=True)
class HostConfig:
    home: Path  # missionlog's data directory
    volume: str
    path_of: Callable[[Mission], Path] | None = None  # where this host has the directory, for a job of any kind
    tenant_path: str = SYSTEM_PATH  # where tenants' commands find programs
    tenant_limits: Sandbox = Sandbox()  # noqa: RUF009 (it is frozen)


class Host:
    def __init__(self, config: HostConfig) -> None:
        self.config = config
        self._recorders = Recorders(config.home)
        self._has_tried_sandbox = False
        self.recover()

    def recover(self) -> None:
        """Clear up after engines that were killed. This blocks."""
        scratch.remove_abandoned(self.config.home)

    @asynccontextmanager
    async def environment(self, job: Job) -> AsyncIterator[Environment]:
        """A task's. Any other job gets a throwaway or, where tasks work in place, the directory itself."""
        mission, is_confined = job.mission, await self._is_confined(job)
        needs_copy = is_confined or mission.spec.research is not None
        workplace: Workplace
        if not job.lease.task:
            if needs_copy:
                workplace = self._throwaway(job, {}, None, is_confined)
            else:
                files = await open_files(job, self.config.home)
                workplace = Workplace(View.of(job.directory))
                workplace.secrets = files.on_disk.secrets
        elif needs_copy:
            workplace = PrivateWorkplace(job, self.config.home, is_bound=is_confined)
        elif mission.planning.has_model_task:
            workplace = TurnTakingWorkplace(job, self._recorders)
        else:
            workplace = SharedWorkplace(job, self._recorders)
        async with self.environment_on(workplace, job, is_confined) as environment:
            yield environment

    @asynccontextmanager
    async def throwaway(
        self,
        job: Job,
        put_back: Mapping[str, FileVersion | None] = {},
        read: Sequence[Path] = (),
        *,
        commit: str | None = None,
        approved: Sequence[str] = (),
    ) -> AsyncIterator[Environment]:
        """On a copy of the merged files (in research, of the best commit), with the paths in `put_back` as given.

        Nothing in it is recorded or reaches the directory. A sandbox also shows the `read` paths, read-only.
        Where commands need approval, those in `approved` may be run any number of times: the caller has obtained it.
        """
        self._find_directory(job)
        is_confined = await self._is_confined(job)
        workplace = self._throwaway(job, put_back, commit, is_confined)
        async with self.environment_on(workplace, job, is_confined, read, approved) as environment:
            yield environment

    def _throwaway(
        self, job: Job, put_back: Mapping[str, FileVersion | None], commit: str | None, is_confined: bool
    ) -> Throwaway:
        best = job.mission.findings.best
        return Throwaway(
            job, self.config.home, put_back, commit or (best.commit if best else None), is_bound=is_confined
        )

    async def set_up(self, job: Job) -> None:
        """Runs the mission's `setup`, if it has one that has not run on these files. Raises `SetupFailed`."""
        if setup := self._setup(job):
            if why := await self._why_no_sandbox():
                raise SetupFailed(f"the setup command runs only in a sandbox, and {why}")
            await setup.make(await setup.wanted())

    async def installed_after_work(self, job: Job) -> list[str]:
        """What `setup` has installed for the merged files, if a worker may have had a say in that."""
        setup, best = self._setup(job), job.mission.findings.best
        return (await setup.wanted(best.commit if best else None)).installed_after_work() if setup else []

    def _setup(self, job: Job) -> Setup | None:
        return Setup(job, self.config.home, partial(self._install, job)) if job.mission.spec.setup else None

    async def _install(self, job: Job, place: Workplace, into: Preparation, seconds: float) -> CommandResult:
        async with self.environment_on(Workplace(place.view), job, True, installing=into) as environment:
            return await environment.run(job.mission.spec.setup or "", timeout_s=seconds, as_task=False)

    async def needs_approval(self, job: Job) -> bool:
        """As the job's environments will say, for asking before one is opened."""
        return _wants_sandbox(job) and not await self._is_confined(job)

    async def _is_confined(self, job: Job) -> bool:
        """It holds for the whole job, as no model task starts while a command runs unconfined."""
        if job.mission.start.confined:  # where no sandbox can start, its commands are refused
            return True
        return _wants_sandbox(job) and not await self._why_no_sandbox()

    async def _why_no_sandbox(self) -> str | None:
        if not self._has_tried_sandbox:  # only the first try blocks
            await asyncio.to_thread(sandbox.unavailable)
            self._has_tried_sandbox = True
        return sandbox.unavailable()

    def plain_variables(self, job: Job) -> dict[str, str]:
        """Those that each of the job's commands is given."""
        return tenant.variables(self.config.tenant_path) if job.mission.start.confined else plain_environment()

    async def _tenant_limits(self, job: Job) -> Sandbox:
        """A command may not write more than its workspace could keep."""
        limits = self.config.tenant_limits
        sizes = [size for size in (limits.disk, (await job.limits()).stored_bytes) if size]
        return limits.model_copy(update={"disk": min(sizes, default=None)})

    async def facts(self, job: Job) -> list[str]:
        """Sentences for a prompt: the toolchains found, the network, and what is read-only."""
        try:
            self._find_directory(job)
        except FilesError:  # they would be those of another machine
            return []
        return await facts.of(job, self.config.home, is_confined=await self._is_confined(job))

    async def facts_for_message(self, job: Classification) -> list[str]:
        return await asyncio.to_thread(lambda: facts.of_a_message(job, is_confined=not sandbox.unavailable()))

    async def reader(self, job: Job) -> Files:
        """The file tools on the merged files, with no copy. They refuse to write."""
        try:
            self._find_directory(job)
        except FilesError as elsewhere:
            raise FileError(str(elsewhere)) from None
        secrets = (await open_files(job, self.config.home)).on_disk.secrets
        directory = job.directory.resolve()
        return Files(
            View(directory, views.shown_at(job), directory), self.config.home, is_writable=False, secrets=secrets
        )

    def _find_directory(self, job: Job) -> None:
        """A planner's or an evaluator's job is not tied to the directory's volume."""
        try:
            if self.config.path_of and job.lease.kind not in ("task", "checks", "baseline"):
                job.directory_here = self.config.path_of(job.mission)
            elif not job.mission.directory:
                job.directory_here = self.config.home / "work" / job.mission.id
        except Conflict as elsewhere:
            raise FilesError(str(elsewhere)) from None

    @asynccontextmanager
    async def environment_on(
        self,
        workplace: Workplace,
        job: Job,
        is_confined: bool,
        read: Sequence[Path] = (),
        approved: Sequence[str] = (),
        installing: Preparation | None = None,
    ) -> AsyncIterator[Environment]:
        environment: Bubblewrap | BareHost
        if job.mission.start.confined:
            tools = ProjectTools(job, self.config.home, workplace, None, None)
            limits = await self._tenant_limits(job)
            environment = tenant.TenantSandbox(job, self.config.home, workplace, tools, self.config.tenant_path, limits)
        elif is_confined:
            tools = ProjectTools(job, self.config.home, workplace, None if installing else self._setup(job), installing)
            environment = Bubblewrap(job, self.config.home, workplace, tools, read)
        else:
            environment = BareHost(job, self.config.home, workplace, approved, needs_approval=_wants_sandbox(job))
            if environment.needs_approval:
                await consent.recall_spent(job)
        try:
            await workplace.open()
            yield environment
        finally:
            try:
                await environment.close()
            finally:
                await workplace.close()


def _wants_sandbox(job: Job) -> bool:
    """Checks run under the same conditions before the first task is planned as they will at the end."""
    mission = job.mission
    if job.lease.task or job.lease.kind == "checks" or mission.start.confined:
        return mission.is_sandboxed
    role = _GUEST_ROLES.get(job.lease.kind)
    has_guest = role is not None and mission.profile.guest_for(role) is not None
    return (mission.expects_model_work or has_guest) and mission.spec.sandbox is not False
