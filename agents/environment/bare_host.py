"""The environment that confines nothing: a command runs as `make` would run it."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import gettempdir
from typing import Self

from missionlog.agents.environment import consent
from missionlog.agents.environment.base import NotApproved
from missionlog.agents.environment.local import CommandSetup, LocalEnvironment
from missionlog.agents.job import Job
from missionlog.domain.mission.rules import waits
from missionlog.domain.shared.wording import brief


class BareHost(LocalEnvironment):
    def __init__(self, job: Job, data: Path, *, needs_approval: bool) -> None:
        super().__init__(job, data)
        self.needs_approval = needs_approval
        self._used_approvals: set[str] = set()

    async def __aenter__(self) -> Self:
        if self.needs_approval:
            self._used_approvals = await consent.used_approvals(self._job)
        return await super().__aenter__()

    @asynccontextmanager
    async def _prepared(self, command: str, shared: Sequence[Path]) -> AsyncIterator[CommandSetup]:
        if self.needs_approval:
            self._use_approval(command)
        yield CommandSetup(writes_to=[Path(gettempdir())])

    def _use_approval(self, command: str) -> None:
        """Each approval is good for one run of the very command that the person saw."""
        for approval in waits.approvals_of(self._job.mission, self._job.id).values():
            request = approval.request
            is_for_it = request.tool == "shell" and request.payload["command"] == command
            if is_for_it and approval.status == "approved" and request.approval not in self._used_approvals:
                self._used_approvals.add(request.approval)
                return
        raise NotApproved(f"no sandbox can start here, and nobody has approved running `{brief(command)}` without one")
