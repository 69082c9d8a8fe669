"""What the environments that use this machine's own files and processes have in common."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from missionlog.agents.environment import health, process
from missionlog.agents.environment.base import Draining
from missionlog.agents.environment.output import Mask
from missionlog.agents.environment.process import OUTPUT_CHARS, CommandResult
from missionlog.agents.environment.reaper import CANNOT_START
from missionlog.agents.environment.variables import plain_environment, variables_named
from missionlog.agents.job import Job
from missionlog.agents.tools.files import Files
from missionlog.store.errors import raise_if_host_fault


class CommandSetup(NamedTuple):
    """How one command is started."""

    prefix: Sequence[str] = ()  # what goes before /bin/sh
    env: Mapping[str, str] = {}
    afterwards: Sequence[str] = ()  # a program to run once it has ended
    writes_to: Sequence[Path] = ()  # beside the job's directory and the data directory


class LocalEnvironment(ABC):
    needs_approval = False

    def __init__(self, job: Job, data: Path) -> None:
        self._job, self._data = job, data

    async def __aenter__(self) -> Self:
        # At once, as its being there is how a process that has another host name knows a new directory for its own.
        with suppress(OSError):  # its first use says what is wrong
            self._job.directory.mkdir(parents=True, exist_ok=True)
        return self

    async def __aexit__(self, *_: object) -> None:
        """Nothing outlasts a command, so there is nothing to close."""
        return

    @property
    def files(self) -> Files:
        return Files(self._job.directory, data=self._data)

    @property
    def mask(self) -> Mask:
        return Mask(self._task_variables())

    def _task_variables(self) -> dict[str, str]:
        return variables_named(self._job.task.spec.env if self._job.lease.task else ())

    @abstractmethod
    def _prepared(self, command: str, shared: Sequence[Path]) -> AbstractAsyncContextManager[CommandSetup]:
        """It is open for as long as the command runs."""

    async def run(
        self,
        command: str,
        *,
        timeout_s: float | None = None,
        env: Mapping[str, str] = {},
        shared: Sequence[Path] = (),
        on_output: Callable[[str], None] | None = None,
        as_task: bool = True,
        keep_stdout: bool = False,
        output_chars: int = OUTPUT_CHARS,
    ) -> CommandResult:
        job, directory = self._job, self._job.directory
        if job.is_draining:
            raise Draining
        try:
            directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise_if_host_fault(error, directory.parent)
            return CommandResult(CANNOT_START, f"the working directory cannot be made: {error}")
        async with self._prepared(command, shared) as setup:
            result = await process.run(
                [*setup.prefix, "/bin/sh", "-c", command],
                cwd=directory,
                env={**plain_environment(), **(self._task_variables() if as_task else {}), **env, **setup.env},
                mask=self.mask,
                timeout_s=timeout_s,
                on_output=on_output,
                keep_stdout=keep_stdout,
                afterwards=setup.afterwards,
                output_chars=output_chars,
            )
            if result.exit_code:
                places = [directory, self._data, *setup.writes_to]
                # Not in the pool for file work, as the host may have recovered by its turn.
                await asyncio.to_thread(health.must_not_be_to_blame, result.output, places)
        return result
