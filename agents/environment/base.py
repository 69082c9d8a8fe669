"""What every environment offers. `Host.environment` chooses one for a job, and nothing else makes one."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol, Self

from missionlog.agents.environment.output import Mask
from missionlog.agents.environment.process import OUTPUT_CHARS, CommandResult
from missionlog.agents.tools.files import Files


class Draining(Exception):
    """The process is about to stop, so the command was not started. The job is handed back."""


class NotApproved(Exception):
    """The command needs a person's approval and has none, so it was not started."""


class Environment(Protocol):
    """A task's place to run commands and use files. A job opens it once, with `async with`."""

    needs_approval: bool  # it runs a command only after a person has approved that run of it

    async def __aenter__(self) -> Self: ...

    async def __aexit__(self, *_: object) -> None: ...

    @property
    def files(self) -> Files:
        """The file tools, kept out of the data directory even where that lies inside the working directory."""

    @property
    def mask(self) -> Mask:
        """For anything that is recorded and may hold a variable that the task names."""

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
        """Run `command` with /bin/sh in the job's directory. Raises `HostFault` if it failed through the host.

        `shared` directories are writable too. The platform's own commands are not run `as_task`: they are not
        given the task's variables.
        """
