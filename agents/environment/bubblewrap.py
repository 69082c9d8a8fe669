"""The environment that confines commands with bubblewrap."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from missionlog.agents.environment import programs, sandbox
from missionlog.agents.environment.limits import SandboxLimits, Watch
from missionlog.agents.environment.local import LocalEnvironment
from missionlog.agents.environment.project_tools import ProjectTools
from missionlog.agents.environment.resident import Resident
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.job import Job
from missionlog.agents.network.way_out import WayOut
from missionlog.agents.workplaces.base import Workplace
from missionlog.domain.mission.spec import Sandbox

_SPAWNER = Path("/.missionlog/spawner.py")
_PYTHON = Path(getattr(sys, "_base_executable", sys.executable)).resolve()  # which needs no virtual environment
_PYTHON_PARTS = [_PYTHON, *(Path(sys.base_prefix, part) for part in ("lib", "lib64"))]


class Bubblewrap(LocalEnvironment):
    _is_confined = True
    _own_variables: ClassVar[Mapping[str, str]] = {"TMPDIR": "/tmp"}

    def __init__(
        self,
        job: Job,
        data: Path,
        workplace: Workplace,
        tools: ProjectTools,
        read: Sequence[Path] = (),
        opened: Sandbox | None = None,
    ) -> None:
        super().__init__(job, data, workplace)
        self._tools = tools
        self._opened, self._read = opened or job.mission.spec.sandbox or Sandbox(), read
        self.way_out = WayOut(job, data, has_own_network=self._opened.network is not True)
        self._homes: set[Path] = set()  # of residents
        self._watch = Watch(SandboxLimits.of(self._opened, data), self._own_places)

    def _own_places(self) -> list[Path]:
        view = self.workplace.view
        return [
            view.real,
            self._tools.own_caches,
            *self._homes,
            *(mount.source for mount in view.mounts.values() if mount.is_writable),
        ]

    def _on_start(self, reaper: int) -> None:
        self._watch.begin(reaper)

    async def _before_command(self) -> str:
        if passed := self._watch.news():  # by what an earlier command left running
            await self.end_commands()
        if self._tools.go_online():
            await self.end_commands()
            passed = f"{passed}\n[a host has been allowed, so this is a new sandbox, with a new /tmp]".strip()
        if wanted := await self._tools.outdated_by():
            await self.end_commands()
            return f"{passed}\n{await self._tools.change_to(wanted)}".strip()
        return passed

    async def _plain_variables(self) -> dict[str, str]:
        return await super()._plain_variables() | (await self._tools.provisions()).variables

    async def _after_command(self, exit_code: int) -> str:
        await self._watch.after_command(has_failed=exit_code != 0)
        if passed := self._watch.news():
            await self.end_commands()
        return passed

    async def end_commands(self) -> None:
        self._watch.end()
        await super().end_commands()

    async def close(self) -> None:
        await super().close()
        await self._tools.close()

    async def _prefix(self, shared: Sequence[Path], read: Sequence[Path]) -> list[str]:
        opened = self._opened
        if read or self._read:
            self._tools.has_seen_held_out = True
            opened = opened.model_copy(update={"read": (*opened.read, *opened.write), "write": ()})
        python = _PYTHON_PARTS if self.way_out.is_in_sandbox else []
        return [*await self._confined(opened, shared, [*self._read, *read, *python]), *self._before_program()]

    async def _spawner(self) -> list[str]:
        confined = await self._confined(self._opened, (), [*self._read, *_PYTHON_PARTS])
        script = ("--ro-bind", str(programs.SCRIPTS / _SPAWNER.name), str(_SPAWNER))
        return [*confined, *script, "--as-pid-1", *self._before_program(), str(_PYTHON), "-I", "-S", str(_SPAWNER)]

    async def _prefix_for(self, resident: Resident) -> tuple[list[str], list[Path]]:
        self._homes.add(resident.home)
        confined = await self._confined(
            self._opened, [resident.home, *resident.write], [*resident.read, *_PYTHON_PARTS]
        )
        return [*confined, *self._before_program()], await self._users_places()

    async def _users_places(self) -> list[Path]:
        shown = await for_jobs.run(self._job.mission.id, sandbox.places_shown, self._opened, self.directory)
        return [*shown, *(await self._tools.provisions()).mounts]

    def _before_program(self) -> list[str]:
        """The last of bubblewrap's options, and the programs that prepare the sandbox from inside."""
        mounts, listener = self.way_out.for_sandbox(_PYTHON)
        return [*mounts, "--", *listener, *self._watch.limits.backstop()]

    async def _confined(self, opened: Sandbox, shared: Sequence[Path], read: Sequence[Path]) -> list[str]:
        await self.workplace.before_sandbox()
        provided = await self._tools.provisions()
        return await for_jobs.run(
            self._job.mission.id, sandbox.confine, self.workplace.view, opened, self._data, provided, shared, read
        )

    def _other_places_written(self) -> list[Path]:
        return sandbox.paths_granted(self._opened.write, self.directory)
