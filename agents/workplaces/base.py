"""What every workplace offers. `Host` chooses one for a job, and the job's environment works on it."""

import asyncio
from collections.abc import Coroutine, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from missionlog.agents.environment import programs
from missionlog.agents.files.recorded_files import RecordedFiles
from missionlog.agents.job import Job
from missionlog.agents.secrets.known import Secrets
from missionlog.agents.tools.confined import View
from missionlog.agents.tools.seen import Seen
from missionlog.domain.mission.files.changes import FileChange, FileConflict

T = TypeVar("T")


class CallName(NamedTuple):
    """The tool call that changes are recorded under."""

    id: str | None = None
    tool: str | None = None


class Workplace:
    """This plain one is a folder that is used as it is, with nothing recorded."""

    def __init__(self, view: View, *, is_writable: bool = True) -> None:
        self.view, self.is_writable = view, is_writable
        self.seen: Seen | None = None  # set while others may change the files that the task reads
        self.secrets: Secrets | None = None  # those of the mission's directory, once it is open
        self.call = CallName()  # the one that is under way
        self.commit: str | None = None  # what it starts from, in research
        self.recorded: list[FileChange] = []  # a task's changes that are not merged

    async def open(self) -> None:
        """Before the job's work begins."""

    async def before_writing(self) -> None:
        """Makes `view` a place that the job may change."""

    async def before_sandbox(self) -> None:
        """Brings `view` up to date, while nothing runs in it."""

    def show_installed(self, environments: Mapping[str, Path]) -> None:
        """A copy shows these read-only in `view`, in place of the user's own. Nothing may be running in it."""

    async def record(self, only: Iterable[str] | None = None, *, thorough: bool = False) -> list[str]:
        """Puts what has changed on the record, under `call`. It gives what the worker should be told."""
        return []

    async def merge(self) -> list[FileConflict]:
        """Brings the task's changes into the mission's directory, unless they conflict. End its commands first."""
        return []

    async def catch_up(self, *, keep_work: bool) -> None:
        """After a conflict: takes in what others have changed, with the task's own work marked up or dropped."""

    def give_up(self) -> None:
        """The task will not come back for its files."""

    async def close(self) -> None:
        """Once no command runs, however the job ends."""


async def open_files(job: Job, data: Path) -> RecordedFiles:
    if job.files is None:
        with suppress(OSError):  # its first use says what is wrong
            job.directory.mkdir(parents=True, exist_ok=True)
        files = await job.open_files(data, programs.installed_in(job.directory))
        files.on_disk.note_in_use()
        sandbox = job.mission.spec.sandbox
        await files.run(files.on_disk.find_secrets, sandbox.read if sandbox else ())
        job.files = files
    else:
        await job.files.restore_directory()
    return job.files


async def interrupted_call(job: Job) -> CallName:
    """The call that was under way when the job was last cut short, if one was."""
    call = CallName()
    for entry in await job.session():
        if entry.kind in ("tool_started", "tool_result"):
            call = CallName(entry.data["id"], entry.data["name"]) if entry.kind == "tool_started" else CallName()
    return call


async def to_the_end(work: Coroutine[Any, Any, T]) -> T:
    """A cancel waits for the work, as a thread that was left to go on would hold locks that nobody releases."""
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)  # a second cancel does end it
        raise
