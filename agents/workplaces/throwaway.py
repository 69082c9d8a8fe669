"""A copy for checks and measurements. Nothing in it is recorded, or reaches the mission's directory."""

from collections.abc import Mapping
from pathlib import Path

from missionlog.agents.files.copies import PrivateCopy
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.job import Job
from missionlog.agents.tools.confined import View
from missionlog.agents.workplaces import views
from missionlog.agents.workplaces.base import Workplace, open_files, to_the_end
from missionlog.domain.mission.files.changes import FileChange, FileVersion


class Throwaway(Workplace):
    def __init__(
        self, job: Job, data: Path, put_back: Mapping[str, FileVersion | None], commit: str | None, *, is_bound: bool
    ) -> None:
        super().__init__(View.of(job.directory))
        self._job, self._data, self._put_back, self.commit, self._is_bound = job, data, put_back, commit, is_bound
        self.copy: PrivateCopy | None = None
        self._outside: dict[Path, Path] = {}

    async def open(self) -> None:
        files = await open_files(self._job, self._data)
        self.secrets = files.on_disk.secrets
        wanted = [FileChange(path=path, after=version) for path, version in self._put_back.items()]
        missing = await files.run(files.on_disk.contents.missing, wanted)
        if missing:
            await files.transfer.fetch(wanted, (await files.history(await self._job.latest())).pieces)

        def make() -> None:
            self.copy = files.on_disk.throwaway_copy(self._put_back, self.commit)
            self._outside = views.furnish(self.copy, self._job, self.commit, is_bound=self._is_bound)
            self._show()

        await to_the_end(files.run(make))

    async def before_sandbox(self) -> None:
        await to_the_end(for_jobs.run(self._job.mission.id, self._show))

    def show_installed(self, environments: Mapping[str, Path]) -> None:
        assert self.copy
        self.copy.show_installed(environments)
        self._show()

    def _show(self) -> None:
        assert self.copy
        self.view = views.view_of(self.copy, self._job, self._outside, is_bound=self._is_bound)

    async def close(self) -> None:
        if self.copy:
            await to_the_end(for_jobs.run(self._job.mission.id, self.copy.close))
