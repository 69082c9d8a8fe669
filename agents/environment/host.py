"""The machine that a mission's commands run on."""

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from missionlog.agents.environment import process, programs, repositories, sandbox, scratch
from missionlog.agents.environment.output import Mask
from missionlog.agents.environment.process import Ran
from missionlog.agents.environment.reaper import CANNOT_START
from missionlog.agents.job import Job
from missionlog.agents.tools.files import Files
from missionlog.domain.mission.spec import Sandbox
from missionlog.domain.mission.state.mission import Mission

_PLAIN = (
    *("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"),
    *("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYENV_VERSION", "JAVA_HOME", "GOROOT"),
)


@dataclass(frozen=True)
class HostConfig:
    home: Path  # missionlog's data directory
    volume: str


def variables_named(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def plain_environment() -> dict[str, str]:
    return variables_named(_PLAIN)


class Host:
    def __init__(self, config: HostConfig) -> None:
        self.config = config
        self.recover()

    def recover(self) -> None:
        """Clear up after engines that were killed. This blocks."""
        repositories.recover(self.config.home)
        scratch.remove_abandoned(self.config.home)

    async def needs_approval(self, mission: Mission) -> bool:
        """The mission's commands must be confined and cannot be, so a person decides on each."""
        return mission.is_sandboxed and await asyncio.to_thread(sandbox.unavailable) is not None

    def files(self, job: Job) -> Files:
        """The file tools, kept out of the data directory even where that lies inside the working directory."""
        return Files(job.directory, data=self.config.home)

    def mask(self, job: Job) -> Mask:
        """For anything else that is recorded and may hold a variable that the task names."""
        return Mask(_task_variables(job))

    async def run(
        self,
        job: Job,
        command: str,
        *,
        timeout_s: float | None = None,
        env: Mapping[str, str] = {},
        shared: Sequence[Path] = (),
        on_output: Callable[[str], None] | None = None,
        as_task: bool = True,
        keep_stdout: bool = False,
    ) -> Ran:
        """Run `command` with /bin/sh in the job's directory. Where `needs_approval`, get that first.

        `shared` directories are writable too. The platform's own commands are not run `as_task`: they are not
        given the task's variables.
        """
        directory, data = job.directory, self.config.home
        try:
            directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            return Ran(CANNOT_START, f"the working directory cannot be made: {error}")
        variables = plain_environment() | (_task_variables(job) if as_task else {}) | dict(env)
        run = partial(
            process.run,
            cwd=directory,
            mask=self.mask(job),
            timeout_s=timeout_s,
            on_output=on_output,
            keep_stdout=keep_stdout,
        )
        shell = ["/bin/sh", "-c", command]
        if not job.mission.is_sandboxed or await self.needs_approval(job.mission):
            return await run(shell, env=variables)

        watch = await asyncio.to_thread(repositories.Watch, directory, data)
        try:
            read_only = await asyncio.to_thread(watch.read_only) + programs.installed_in(directory.resolve())
            opened = job.mission.spec.sandbox or Sandbox()
            confined = await asyncio.to_thread(
                sandbox.confine, directory, opened, data=data, shared=shared, read_only=read_only
            )
            return await run([*confined, *shell], env=variables | {"TMPDIR": "/tmp"}, afterwards=watch.afterwards)
        finally:
            await asyncio.to_thread(watch.end)


def _task_variables(job: Job) -> dict[str, str]:
    return variables_named(job.task.spec.env if job.lease.task else ())
