"""The environment that confines each command with bubblewrap."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from missionlog.agents.environment import programs, repositories, sandbox
from missionlog.agents.environment.local import CommandSetup, LocalEnvironment
from missionlog.agents.files.pool import for_jobs
from missionlog.domain.mission.spec import Sandbox


class Bubblewrap(LocalEnvironment):
    @asynccontextmanager
    async def _prepared(self, command: str, shared: Sequence[Path]) -> AsyncIterator[CommandSetup]:
        mission = self._job.mission.id
        watch = await for_jobs.run(mission, repositories.Watch, self._job.directory, self._data)
        try:
            yield await for_jobs.run(mission, self._confined, watch, shared)
        finally:
            await for_jobs.run(mission, watch.end)

    def _confined(self, watch: repositories.Watch, shared: Sequence[Path]) -> CommandSetup:
        directory, opened = self._job.directory, self._job.mission.spec.sandbox or Sandbox()
        read_only = watch.read_only() + programs.installed_in(directory.resolve())
        return CommandSetup(
            prefix=sandbox.confine(directory, opened, data=self._data, shared=shared, read_only=read_only),
            env={"TMPDIR": "/tmp"},
            afterwards=watch.afterwards,
            writes_to=sandbox.paths_granted(opened.write, directory),
        )
