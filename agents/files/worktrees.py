"""A research mission's place in the user's repository: its worktrees, its refs and its branch."""

import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from filelock import FileLock

from missionlog.agents.files import git
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.job import Job
from missionlog.domain.mission.rules import research
from missionlog.domain.mission.state.mission import Mission
from missionlog.store.errors import HostFault

log = logging.getLogger(__name__)


class Worktrees:
    """The methods that are not coroutines block."""

    def __init__(self, home: Path, mission: Mission) -> None:
        assert mission.spec.research
        self.repo = Path(mission.spec.research.repo)
        self._mission = mission
        self._folder = home.resolve() / "worktrees"

    @asynccontextmanager
    async def lent(self, job: Job, commit: str) -> AsyncIterator[None]:
        """For a while, the job works in a checkout that holds nothing but the commit."""
        try:
            job.worktree = await for_jobs.run(self._mission.id, self._fresh, job.id, commit)
            yield
        finally:
            await for_jobs.run(self._mission.id, self.remove, job.id)

    async def publish_best(self, job: Job) -> None:
        """Move the branch to the best commit. It looks again afterwards, as another job may have been faster."""
        published = None
        while (best := (await job.latest()).findings.best) and best.commit != published:
            published = best.commit
            try:
                await for_jobs.run(self._mission.id, self._move_branch, published)
            except (git.GitError, HostFault) as error:
                log.warning("%s was not moved to %s: %s", research.branch_of(self._mission), published, error)

    def _fresh(self, job: str, commit: str) -> Path:
        self.remove(job)
        with self._locked():
            git.add_worktree(self.repo, self._path(job), None, commit)
        return self._path(job)

    def for_experiment(self, job: str, best: str) -> Path:
        """The task's worktree as it was left or, once that is gone, as it was last saved."""
        if self._in_use(job).exists() and self._path(job).exists():
            return self._path(job)
        if not git.commit_at(self.repo, self._ref(job, "base")):
            git.run(self.repo, "update-ref", self._ref(job, "base"), best)
        path = self._fresh(job, git.commit_at(self.repo, self._ref(job, "tried")) or self.base(job))
        self._in_use(job).touch()
        return path

    def base(self, job: str) -> str:
        return git.line(self.repo, "rev-parse", self._ref(job, "base"))

    def save(self, job: str, message: str) -> str:
        """Commit the worktree's files on top of the task's base, under a ref that keeps the commit reachable."""
        commit = git.commit_tree(self.repo, git.snapshot(self._path(job)), self.base(job), message)
        git.run(self.repo, "update-ref", self._ref(job, "tried"), commit)
        return commit

    def remove(self, job: str) -> None:
        self._in_use(job).unlink(missing_ok=True)
        with self._locked():
            git.remove_worktree(self.repo, self._path(job))

    def remove_all(self) -> None:
        prefix = f"{self._mission.id}-"
        for job in {path.stem.removeprefix(prefix) for path in self._folder.glob(f"{prefix}*")}:
            self.remove(job)

    def _move_branch(self, commit: str) -> None:
        """Git refuses while somebody has the branch checked out, so their files never change under them."""
        branch = research.branch_of(self._mission)
        with self._locked():
            if git.commit_at(self.repo, f"refs/heads/{branch}") != commit:
                git.run(self.repo, "branch", "--force", "--no-track", branch, commit)

    def _path(self, job: str) -> Path:
        return self._folder / f"{self._mission.id}-{job}"

    def _in_use(self, job: str) -> Path:
        """Tells a task's own work from a checkout that a crash cut short, or that was made to be measured."""
        return self._path(job).with_suffix(".in-use")

    def _ref(self, job: str, name: str) -> str:
        return f"refs/missionlog/{self._mission.id}/{job}/{name}"

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Git fails on a worktree that another git is still adding."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder / "lock"):
            yield
