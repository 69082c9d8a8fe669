"""The machine that a mission's commands run on, and the one place where a job's environment is chosen."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from missionlog.agents.environment import repositories, sandbox, scratch
from missionlog.agents.environment.bare_host import BareHost
from missionlog.agents.environment.base import Environment
from missionlog.agents.environment.bubblewrap import Bubblewrap
from missionlog.agents.environment.variables import plain_environment as plain_environment
from missionlog.agents.environment.variables import variables_named as variables_named
from missionlog.agents.job import Job


@dataclass(frozen=True)
class HostConfig:
    home: Path  # missionlog's data directory
    volume: str


class Host:
    def __init__(self, config: HostConfig) -> None:
        self.config = config
        self.recover()

    def recover(self) -> None:
        """Clear up after engines that were killed. This blocks."""
        repositories.recover(self.config.home)
        scratch.remove_abandoned(self.config.home)

    @asynccontextmanager
    async def environment(self, job: Job) -> AsyncIterator[Environment]:
        async with await self._choose(job) as environment:
            yield environment

    async def _choose(self, job: Job) -> Environment:
        """The choice holds for the whole job, as no model task starts while a command runs unconfined."""
        if not job.mission.is_sandboxed:
            return BareHost(job, self.config.home, needs_approval=False)
        if await asyncio.to_thread(sandbox.unavailable):
            return BareHost(job, self.config.home, needs_approval=True)
        return Bubblewrap(job, self.config.home)
