"""A research mission's place in the user's repository: its refs and its branch."""

import logging
from pathlib import Path

from filelock import FileLock

from missionlog.agents.files import git
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.job import Job
from missionlog.domain.mission.rules import research
from missionlog.domain.mission.state.mission import Mission
from missionlog.store.errors import HostFault

log = logging.getLogger(__name__)


class ExperimentRefs:
    """The methods that are not coroutines block."""

    def __init__(self, data: Path, mission: Mission) -> None:
        assert mission.spec.research
        self.repo = Path(mission.spec.research.repo)
        self._mission, self._data = mission, data.resolve()

    async def publish_best(self, job: Job) -> None:
        """Move the branch to the best commit. It looks again afterwards, as another job may have been faster."""
        published = None
        while (best := (await job.latest()).findings.best) and best.commit != published:
            published = best.commit
            try:
                await for_jobs.run(self._mission.id, self._move_branch, published)
            except (git.GitError, HostFault) as error:
                log.warning("%s was not moved to %s: %s", research.branch_of(self._mission), published, error)

    def start_of(self, job: Job) -> str:
        """The commit that the task's recorded changes count from. It is the same in every attempt."""
        assert job.mission.findings.best
        if not self._at(job.id, "base"):
            self._set(job.id, "base", job.mission.findings.best.commit)
        elif job.task.number not in job.mission.files.first_of_task:
            self._adopt_unrecorded_work(job.id)
        return self._at(job.id, "start") or self.base(job.id)

    def _adopt_unrecorded_work(self, job: str) -> None:
        """Version 0.2.0 kept an experiment's work in a git worktree, and between attempts only in its commit."""
        worktree = self._data / "worktrees" / f"{self._mission.id}-{job}"
        if worktree.with_suffix(".in-use").exists() and worktree.exists():
            self.save(job, git.snapshot(worktree), "Experiment, so far")
            worktree.with_suffix(".in-use").unlink()
        if worktree.exists():
            git.remove_worktree(self.repo, worktree)
        tried = self._at(job, "tried")
        if tried and git.run(self.repo, "diff-tree", "--name-only", self.base(job), tried):
            self._set(job, "start", tried)

    def base(self, job: str) -> str:
        return git.line(self.repo, "rev-parse", self._ref(job, "base"))

    def save(self, job: str, tree: str, message: str) -> str:
        """Commit the tree on top of the task's base, under a ref that keeps the commit reachable."""
        commit = git.commit_tree(self.repo, tree, self.base(job), message)
        self._set(job, "tried", commit)
        return commit

    def _move_branch(self, commit: str) -> None:
        """Git refuses while somebody has the branch checked out, so their files never change under them."""
        branch = research.branch_of(self._mission)
        with FileLock(self._data / "branches.lock"):  # git fails on a ref that another git is moving
            if git.commit_at(self.repo, f"refs/heads/{branch}") != commit:
                git.run(self.repo, "branch", "--force", "--no-track", branch, commit)

    def _at(self, job: str, name: str) -> str | None:
        return git.commit_at(self.repo, self._ref(job, name))

    def _set(self, job: str, name: str, commit: str) -> None:
        git.run(self.repo, "update-ref", self._ref(job, name), commit)

    def _ref(self, job: str, name: str) -> str:
        return f"refs/missionlog/{self._mission.id}/{job}/{name}"
