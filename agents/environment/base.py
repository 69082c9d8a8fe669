"""What every environment offers. `Host` chooses one for a job, and nothing else makes one."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol

from missionlog.agents.environment.output import Mask
from missionlog.agents.environment.process import OUTPUT_CHARS, CommandResult
from missionlog.agents.environment.resident import Resident, RunningResident
from missionlog.agents.tools.files import Files
from missionlog.agents.workplaces.base import Workplace


class Draining(Exception):
    """The process is about to stop, so the command was not started. The job is handed back."""


class NotApproved(Exception):
    """The command needs a person's approval and has none, so it was not started."""


class SetupFailed(Exception):
    """The mission's `setup` command has failed. The text says how."""


class Environment(Protocol):
    """A task's place to run commands and use files."""

    needs_approval: bool  # it runs a command only after a person has approved that run of it
    workplace: Workplace  # call its `before_writing` before a file tool writes, and its `record` after each call

    @property
    def directory(self) -> Path:
        """The working directory, at the path where commands see it."""

    @property
    def real_directory(self) -> Path:
        """Where those files lie on this host. What a command has made there may be a link."""

    @property
    def files(self) -> Files:
        """The file tools, kept out of the data directory even where that lies inside the working directory."""

    @property
    def mask(self) -> Mask:
        """For anything that is recorded and may hold a variable that the task names."""

    async def facts(self) -> list[str]:
        """As `Host.facts`."""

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
        """Run `command` with /bin/sh in the job's directory. Raises `HostFault` if it failed through the host.

        `shared` directories are writable too. The platform's own commands are not run `as_task`: they are not
        given the task's variables. The whole output, with secrets masked, is written to `output_file`.

        The `read` paths are shown to this command alone. So that it cannot leave them for a task to find, what the
        mission has opened for writing is then read-only.

        Such a command has a sandbox to itself, and leaves nothing running. Those that `keep_background` share one,
        with its /tmp and its processes, until `end_commands`; they take no `shared`, `read` or `keep_stdout`.
        """

    def house(self, resident: Resident) -> AbstractAsyncContextManager[RunningResident]:
        """Runs it in the job's directory, in place of any command. All that it has started ends with the block.

        Raises `NotApproved` where each command needs approval, as nobody could approve those that it runs.
        """

    async def end_commands(self) -> None:
        """Ends all that commands have left running."""
