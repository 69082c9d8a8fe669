"""What a mission's `setup` command has installed, once for each state of the files that declare dependencies.

It runs in a sandbox, on a copy that is thrown away. The tool environments and caches that it leaves are kept.

It may run a worker's code, which the worker can take back before anybody reads it. So once the dependencies have
changed, tasks keep their installs to themselves, and whatever judges their work has one made from the files it judges.
"""

import json
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from filelock import FileLock

from missionlog.agents.ecosystems import listed, untrusted
from missionlog.agents.environment import programs
from missionlog.agents.environment.base import SetupFailed
from missionlog.agents.environment.output import tail
from missionlog.agents.environment.process import CommandResult
from missionlog.agents.files.folders import folder_of
from missionlog.agents.job import Job
from missionlog.agents.workplaces.base import open_files, to_the_end
from missionlog.agents.workplaces.recorder import acquire
from missionlog.agents.workplaces.throwaway import Throwaway
from missionlog.domain.mission.files.changes import FileChange, FileVersion, latest
from missionlog.domain.shared.wording import brief
from missionlog.store.errors import raise_if_host_fault

MOST_SECONDS = 30 * 60
OUTPUT_CHARS = 2_000
_AFTER_WORK = "-after-"  # in the name of a preparation that a worker may have had a say in


class Preparation(NamedTuple):
    """A folder of tools and caches. A mission with no `setup` has one too, in which nothing is installed."""

    folder: Path

    @classmethod
    def first_of(cls, job: Job, data: Path) -> "Preparation":
        """With a `setup` it is a link to the one that was made before any work."""
        return cls(folder_of(data, job.mission.workspace, job.mission.id) / "tools/first")

    def installed(self, part: str) -> dict[str, Path]:
        """By path. The `part` is "inside" or "outside" the working directory."""
        return {unquote(place.name): place.resolve() for place in self.folder.glob(f"{part}/*")}

    def installed_after_work(self) -> list[str]:
        """Nothing, if it was made before any worker had changed a file."""
        if not self.is_after_work:
            return []
        return sorted(self.installed("inside")) or ["what setup installed"]

    @property
    def is_after_work(self) -> bool:
        return _AFTER_WORK in self.folder.name

    @property
    def warm_caches(self) -> list[Path]:
        """No task has written to these."""
        return [self.folder / "after-baseline", self.folder / "after-setup"]


# It runs the command in a sandbox on this copy, which may write to this preparation.
Install = Callable[[Throwaway, Preparation, float], Awaitable[CommandResult]]


class Setup:
    """For one environment."""

    def __init__(self, job: Job, data: Path, install: Install) -> None:
        self._job, self._data, self._install = job, data, install
        self._first = Preparation.first_of(job, data)
        self._declared: dict[str, FileVersion | None] | None = None

    async def wanted(self, commit: str | None = None, changes: Sequence[FileChange] | None = None) -> Preparation:
        """For the merged files, or a commit. Only a task gives `changes`, its own. It may not have been made yet."""
        if self._declared is None:
            files = await open_files(self._job, self._data)
            self._declared = await files.run(files.on_disk.versions, _declares_dependencies, commit)
        own = {path: now for path, now in latest(changes or ()).items() if _declares_dependencies(path)}
        contents = sorted((path, version.sha256) for path, version in (self._declared | own).items() if version)
        folder = self._first.folder.with_name(sha256(json.dumps(contents).encode()).hexdigest()[:32])
        if self._job.lease.kind == "baseline" or folder.exists():
            return Preparation(folder)
        made_from = "tasks" if changes is not None else commit or self._job.mission.files.directory_changed_at
        return Preparation(folder.with_name(f"{folder.name}{_AFTER_WORK}{made_from}"))

    async def make(self, wanted: Preparation, commit: str | None = None, changes: Sequence[FileChange] = ()) -> None:
        """Unless another job has. Raises `SetupFailed`."""
        wanted.folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(wanted.folder.with_suffix(".lock"), thread_local=False)
        await acquire(lock)
        try:
            if not wanted.folder.exists():
                draft = Preparation(wanted.folder.with_suffix(".draft"))
                await self._run(draft, latest(changes), commit)
                draft.folder.rename(wanted.folder)
            if not wanted.is_after_work:
                with suppress(FileExistsError):
                    self._first.folder.symlink_to(wanted.folder.name)
        finally:
            lock.release()

    async def _run(self, draft: Preparation, changed: Mapping[str, FileVersion | None], commit: str | None) -> None:
        job, files = self._job, await open_files(self._job, self._data)
        place = Throwaway(job, self._data, changed, commit, is_bound=True)
        try:
            await place.open()
            await to_the_end(files.run(self._begin, draft, place))
            seconds = min(MOST_SECONDS, max(1, (job.lease.deadline - job.now()).total_seconds() - 10))
            ran = await self._install(place, draft, seconds)
            if ran.exit_code or ran.timed_out:
                ending = f"ran out of its {seconds:.0f} s" if ran.timed_out else f"exited {ran.exit_code}"
                raise SetupFailed(_told(job, ending, ran.output))
            await to_the_end(files.run(self._keep, draft, place))
        except OSError as error:
            raise_if_host_fault(error)
            raise SetupFailed(f"the environment for the setup command could not be made: {error}") from None
        finally:
            await place.close()

    def _begin(self, draft: Preparation, place: Throwaway) -> None:
        """It starts from what the first run installed, or else from copies of the user's own environments."""
        assert place.copy
        programs.remove_tree(draft.folder)
        (draft.folder / "outside").mkdir(parents=True)
        place.copy.show_installed(self._first.installed("inside"))
        place.copy.take_environments()
        place.show_installed({})
        origin = place.view.origin
        for path in listed.installs_into(Path.home(), os.environ):
            if not path.is_relative_to(origin) and not origin.is_relative_to(path):
                source = self._first.installed("outside").get(str(path), path)
                target = draft.folder / "outside" / quote(str(path), safe="")
                if source.is_dir():
                    programs.copy_tree(source, target)
                else:
                    target.mkdir()

    def _keep(self, draft: Preparation, place: Throwaway) -> None:
        assert place.copy
        place.copy.changes()
        place.copy.keep_environments(draft.folder / "inside")


def _declares_dependencies(path: str) -> bool:
    return untrusted.matches(path, listed.DEPENDENCY_FILES)


def _told(job: Job, ending: str, output: str) -> str:
    sandbox = job.mission.spec.sandbox
    hint = "" if sandbox and sandbox.network else " It had no network; --allow-host or `sandbox.network` opens one."
    command = brief(job.mission.spec.setup or "")
    return f"the setup command `{command}` {ending}.{hint}\n{tail(output.strip(), OUTPUT_CHARS)}".strip()
