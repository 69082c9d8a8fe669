"""What the environments that use this machine's own files and processes have in common."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import ClassVar

from missionlog.agents.environment import facts, health, process
from missionlog.agents.environment.base import Draining, NotApproved, SetupFailed
from missionlog.agents.environment.lasting import KILLED, LastingProcesses
from missionlog.agents.environment.output import Mask
from missionlog.agents.environment.process import OUTPUT_CHARS, Collector, CommandResult
from missionlog.agents.environment.reaper import CANNOT_START
from missionlog.agents.environment.resident import Resident, RunningResident, moved_in
from missionlog.agents.environment.variables import plain_environment, variables_named
from missionlog.agents.job import Job
from missionlog.agents.network.way_out import WayOut
from missionlog.agents.tools.files import Files
from missionlog.agents.workplaces.base import Workplace
from missionlog.store.errors import raise_if_host_fault


class LocalEnvironment(ABC):
    needs_approval = False
    _is_confined = False
    _own_variables: ClassVar[Mapping[str, str]] = {}

    def __init__(self, job: Job, data: Path, workplace: Workplace) -> None:
        self._job, self._data, self.workplace = job, data, workplace
        self._files: tuple[object, Files] | None = None
        self._lasting: LastingProcesses | None = None
        self.way_out = WayOut(job, data, has_own_network=False)

    @property
    def directory(self) -> Path:
        return self.workplace.view.shown

    @property
    def real_directory(self) -> Path:
        return self.workplace.view.real

    @property
    def files(self) -> Files:
        place = self.workplace
        made_for = (place.view, place.is_writable, place.seen, place.secrets)
        if self._files is None or self._files[0] != made_for:
            files = Files(place.view, self._data, is_writable=place.is_writable, seen=place.seen, secrets=place.secrets)
            self._files = made_for, files
        return self._files[1]

    @property
    def mask(self) -> Mask:
        return Mask(self._task_variables(), self.workplace.secrets.masked_values() if self.workplace.secrets else {})

    async def facts(self) -> list[str]:
        return await facts.of(self._job, self._data, is_confined=self._is_confined)

    def _task_variables(self) -> dict[str, str]:
        return variables_named(self._job.task.spec.env if self._job.lease.task else ())

    def _allow(self, command: str) -> None:
        """Raises if the command may not be run."""
        return

    async def _plain_variables(self) -> dict[str, str]:
        return plain_environment()

    def _on_start(self, reaper: int) -> None:
        """Is given the process under which a command, or the place for several, is starting."""
        return

    async def _before_command(self) -> str:
        """It gives what the worker must be told before the command's output."""
        return ""

    async def _after_command(self, exit_code: int) -> str:
        """It gives the limit that the command has passed, if any."""
        return ""

    @abstractmethod
    async def _prefix(self, shared: Sequence[Path], read: Sequence[Path]) -> list[str]:
        """What goes before /bin/sh, for a command that is run by itself."""

    @abstractmethod
    async def _spawner(self) -> list[str]:
        """The command line that starts `spawner.py`."""

    @abstractmethod
    async def _prefix_for(self, resident: Resident) -> tuple[list[str], list[Path]]:
        """What goes before it, and the places of the user's that commands are shown."""

    @abstractmethod
    def _other_places_written(self) -> list[Path]:
        """Beside the job's directory and the data directory."""

    async def run(
        self,
        command: str,
        *,
        timeout_s: float | None = None,
        env: Mapping[str, str] = {},
        shared: Sequence[Path] = (),
        read: Sequence[Path] = (),
        on_output: Callable[[str], None] | None = None,
        as_task: bool = True,
        keep_stdout: bool = False,
        output_chars: int = OUTPUT_CHARS,
        output_file: Path | None = None,
        keep_background: bool = False,
    ) -> CommandResult:
        assert not (keep_background and (shared or read or keep_stdout))
        if self._job.is_draining:
            raise Draining
        await self.workplace.before_writing()
        try:
            self.real_directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise_if_host_fault(error, self.real_directory.parent)
            return CommandResult(CANNOT_START, f"the working directory cannot be made: {error}")
        self._allow(command)
        try:
            news = await self._before_command()
        except SetupFailed as failure:
            return CommandResult(CANNOT_START, f"it was not run, as {failure}")
        env = {
            **await self._plain_variables(),
            **(self._task_variables() if as_task else {}),
            **env,
            **self._own_variables,
        }
        env |= self.way_out.variables()
        with ExitStack() as opened:
            file = opened.enter_context(output_file.open("w", encoding="utf-8")) if output_file else None
            output = Collector(self.mask, output_chars, on_output, file, keep_stdout=keep_stdout)
            output.add(f"{news}\n".encode() if news else b"", fd=2)
            if keep_background:
                result = await (await self._started()).run(command, self.directory, env, timeout_s, output)
            else:
                await self.end_commands()
                argv = [*await self._prefix(shared, read), "/bin/sh", "-c", command]
                result = await process.run(
                    argv, output, cwd=self.real_directory, env=env, timeout_s=timeout_s, on_start=self._on_start
                )
                await self.end_commands()
            if refusals := await self.way_out.report_refusals():
                output.add("".join(f"\n[{line}]" for line in refusals).encode(), fd=2)
                result = output.result(result.exit_code, timed_out=result.timed_out)
            if passed := await self._after_command(result.exit_code):
                output.add(f"\n{passed}".encode(), fd=2)
                result = output.result(result.exit_code or KILLED, timed_out=result.timed_out)
        if result.exit_code:
            places = [self.real_directory, self._data, *self._other_places_written()]
            # Not in the pool for file work, as the host may have recovered by its turn.
            await asyncio.to_thread(health.must_not_be_to_blame, result.output, places)
        return result

    @asynccontextmanager
    async def house(self, resident: Resident) -> AsyncIterator[RunningResident]:
        if self.needs_approval:
            raise NotApproved("no sandbox can start here")
        if self._job.is_draining:
            raise Draining
        await self.workplace.before_writing()
        self.real_directory.mkdir(parents=True, exist_ok=True)
        await self.end_commands()
        notice = await self._before_command()
        try:
            gateway_url = self.way_out.open_for_guest(resident.gateway, resident.hosts)
            env = {**await self._plain_variables(), **self._task_variables(), **resident.variables(gateway_url)}
            env |= {**self._own_variables, **self.way_out.variables(), "HOME": str(resident.home)}
            prefix, shown = await self._prefix_for(resident)
            argv = [*prefix, *moved_in(resident, shown)]
            async with RunningResident.started(argv, self.real_directory, env, self._news, notice) as running:
                self._on_start(running.pid)
                yield running
        finally:
            await self.end_commands()

    async def _news(self, exit_code: int | None) -> list[str]:
        passed = await self._after_command(exit_code) if exit_code else ""
        return [*await self.way_out.report_refusals(), *filter(None, [passed])]

    async def _started(self) -> LastingProcesses:
        if not self._lasting or self._lasting.has_ended:
            await self.end_commands()
            self._lasting = await LastingProcesses.start(await self._spawner(), await self._plain_variables())
            self._on_start(self._lasting.pid)
        return self._lasting

    async def end_commands(self) -> None:
        if self._lasting:
            await self._lasting.end()
            self._lasting = None
        await self.way_out.close()

    async def close(self) -> None:
        await self.end_commands()
