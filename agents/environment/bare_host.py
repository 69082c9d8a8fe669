"""The environment that confines nothing: a command runs as `make` would run it."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from tempfile import gettempdir

from missionlog.agents.environment import programs, sandbox
from missionlog.agents.environment.base import NotApproved
from missionlog.agents.environment.local import LocalEnvironment
from missionlog.agents.environment.resident import Resident
from missionlog.agents.job import Job
from missionlog.agents.workplaces.base import Workplace
from missionlog.domain.mission.rules import waits
from missionlog.domain.mission.spec import Sandbox
from missionlog.domain.shared.wording import brief


class BareHost(LocalEnvironment):
    def __init__(
        self, job: Job, data: Path, workplace: Workplace, approved: Sequence[str], *, needs_approval: bool
    ) -> None:
        super().__init__(job, data, workplace)
        self.needs_approval, self._approved = needs_approval, approved

    async def _prefix(self, shared: Sequence[Path], read: Sequence[Path]) -> list[str]:
        return []

    async def _spawner(self) -> list[str]:
        return programs.script("spawner.py")

    async def _prefix_for(self, resident: Resident) -> tuple[list[str], list[Path]]:
        return [], await asyncio.to_thread(sandbox.places_shown, Sandbox(), self.directory)

    def _other_places_written(self) -> list[Path]:
        return [Path(gettempdir())]

    def _allow(self, command: str) -> None:
        """Each approval is good for one run of the very command that the person saw."""
        if not self.needs_approval or command in self._approved:
            return
        spent = self._job.spent_approvals
        assert spent is not None
        for approval in waits.approvals_of(self._job.mission, self._job.id).values():
            request = approval.request
            is_for_it = request.tool == "shell" and request.payload["command"] == command
            if is_for_it and approval.status == "approved" and request.approval not in spent:
                spent.add(request.approval)
                return
        raise NotApproved(f"no sandbox can start here, and nobody has approved running `{brief(command)}` without one")
