"""The git worktree that `run --worktree` works in."""

from contextlib import suppress
from pathlib import Path

from missionlog.agents.files import git
from missionlog.domain.shared.errors import Invalid


class Worktree:
    def __init__(self, workdir: str | None, home: Path, key: str) -> None:
        self._directory = Path(workdir) if workdir else None
        self._repo = git.top_level(self._directory) if self._directory else None
        self._path = home / "worktrees" / key
        self._branch = f"missionlog/run-{key[:8]}"
        self._made = self._path.with_suffix(".made")

    def make(self) -> Path:
        """Gives the working directory's counterpart in it."""
        if not self._directory or not self._repo or not git.commit_at(self._repo, "HEAD"):
            raise Invalid("--worktree needs a working directory in a git repository that has a commit")
        if not self._made.exists():
            self.remove()  # what a killed command left half made
            git.add_worktree(self._repo, self._path, self._branch)
            self._made.touch()
        return self._path / self._directory.relative_to(self._repo)

    def remove(self) -> None:
        if self._repo:
            self._made.unlink(missing_ok=True)
            git.remove_worktree(self._repo, self._path)
            with suppress(git.GitError):  # it was never made
                git.run(self._repo, "branch", "--delete", "--force", self._branch)
