"""The tools and caches that one environment's sandboxes are given, kept in step with the project's files."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from uuid import uuid4

from missionlog.agents.ecosystems import listed
from missionlog.agents.environment import asking, programs
from missionlog.agents.environment.base import SetupFailed
from missionlog.agents.environment.caches import Caches, Provisions
from missionlog.agents.environment.setup import Preparation, Setup
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.job import Job
from missionlog.agents.network import way_out
from missionlog.agents.tools.confined import Mount
from missionlog.agents.workplaces.base import Workplace, to_the_end
from missionlog.agents.workplaces.throwaway import Throwaway


class ProjectTools:
    """`installing` is given for the environment that the `setup` command itself runs in."""

    def __init__(
        self, job: Job, data: Path, workplace: Workplace, setup: Setup | None, installing: Preparation | None
    ) -> None:
        self._job, self._workplace, self._setup, self._installing = job, workplace, setup, installing
        self._data = data
        self._first = Preparation.first_of(job, data)
        self._current = installing or self._first
        self._tried: Preparation | None = None
        # A task's job also opens copies to judge its work in, as for an experiment's score.
        self._is_workers = bool(job.lease.task) and not isinstance(workplace, Throwaway)
        self._name = "after-setup" if installing else "tasks" if self._is_workers else uuid4().hex
        self._provided: Provisions | None = None
        self._is_offline = False  # as the tools were last told
        self.has_seen_held_out = False

    @property
    def own_caches(self) -> Path:
        return self._current.folder.resolve() / self._name

    def go_online(self) -> bool:
        """Whether a first host has been allowed since the tools were told to stay offline. They need a new sandbox."""
        if not (self._is_offline and self._job.mission.allowed_hosts):
            return False
        self._is_offline, self._provided = False, None
        return True

    async def outdated_by(self) -> Preparation | None:
        """The preparation that the files now call for, unless it has been tried."""
        if not self._setup:
            return None
        own = self._workplace.recorded if self._is_workers else None
        wanted = await self._setup.wanted(self._workplace.commit, own)
        return None if wanted == self._tried else wanted

    async def change_to(self, wanted: Preparation) -> str:
        """It gives what the worker must be told. A task outlives a `setup` that fails, as it may mend the cause."""
        assert self._setup
        news = "[the files that declare dependencies have changed, so the setup command was run again]"
        news = news if self._tried else ""
        try:
            await self._setup.make(wanted, self._workplace.commit, self._workplace.recorded)
            self._current = wanted
        except SetupFailed as failure:
            if not self._is_workers or not self._current.folder.exists():
                raise
            news = f"[{failure}\nThe tools stay as they were.]"
        self._tried, self._provided = wanted, None
        self._workplace.show_installed(self._current.installed("inside"))
        return news

    async def provisions(self) -> Provisions:
        """For the workplace's view as it is now."""
        self._provided = self._provided or await to_the_end(for_jobs.run(self._job.mission.id, self._provide))
        return self._provided

    def _provide(self) -> Provisions:
        spec = self._job.mission.spec
        commands = "\n".join([spec.setup or "", *(each.check.command or "" for each in spec.rubric if each.check)])
        network = spec.sandbox and spec.sandbox.network
        self._is_offline = not network and not self._job.mission.allowed_hosts
        sources = [*self._current.warm_caches, *(self._first.warm_caches if self._installing else ())]
        view = self._workplace.view
        ask, copy = partial(asking.ask, view, self._data), view.real if self._name == "tasks" else None
        found = Caches(self.own_caches, sources, self._first.folder.parent, ask, copy).provide(
            view,
            commands,
            is_offline=self._is_offline,
            proxy_port=None if network is True else way_out.PORT,
            is_installing=self._installing is not None,
        )
        for path, place in self._current.installed("outside").items():
            found.mounts[Path(path)] = Mount(place, is_writable=self._installing is not None)
            for credential in found.hidden if self._installing else ():
                if credential.resolve().is_relative_to(path):
                    (place / credential.resolve().relative_to(path)).unlink(missing_ok=True)
        return found

    async def close(self) -> None:
        if self._provided and not self._installing and not self._is_workers:
            await to_the_end(for_jobs.run(self._job.mission.id, self._keep_or_remove))

    def _keep_or_remove(self) -> None:
        """The baseline has run none of a worker's code, so later jobs may start from what it has built."""
        kept, copy = self._current.warm_caches[0], isinstance(self._workplace, Throwaway) and self._workplace.copy
        is_clean = self._job.lease.kind == "baseline" and not self.has_seen_held_out
        if copy and is_clean and not copy.shows_what_tasks_installed() and not kept.exists():
            self.own_caches.rename(kept)
            if built := [each for each in listed.built_dependencies(copy.path) if not copy.is_recorded(each)]:
                with suppress(PermissionError):  # then later builds start cold
                    listed.remove_stale(copy.path)
                    copy.keep_built(built)
        else:
            programs.remove_tree(self.own_caches)
