"""What a private copy takes from a git checkout besides its files. All of it blocks."""

import shutil
from contextlib import suppress
from pathlib import Path

from missionlog.agents.environment import programs
from missionlog.agents.files import git
from missionlog.agents.files.disk import from_os
from missionlog.agents.files.layout import is_environment


def environments_in(checkout: Path) -> dict[str, Path]:
    """Its `.venv`, `node_modules` and the like, which a worktree lacks."""
    with suppress(git.GitError):
        untracked = map(Path, git.names(git.run(checkout, "ls-files", "-z", "--others", "--directory")))
        return {from_os(path): (checkout / path).resolve() for path in untracked if is_environment(checkout / path)}
    return {}


def repository_of(directory: Path) -> Path | None:
    """Where the history is, if the directory is the top of a checkout. A worktree's repository must name it too."""
    pointer = directory / ".git"
    with suppress(OSError, ValueError):
        if pointer.is_dir():
            return pointer if (pointer / "HEAD").exists() else None
        own = (directory / pointer.read_text().removeprefix("gitdir:").strip()).resolve()
        if own.parent.name == "worktrees" and (own / (own / "gitdir").read_text().strip()).resolve() == pointer:
            return own.parent.parent
    return None


def make_git_folder(folder: Path, directory: Path, repository: Path, commit: str | None) -> None:
    """A `.git` with the history in `repository`, and a detached HEAD and an index of its own.

    They are those of `commit`, or else of the checkout. It is a worktree that the repository is not told of.
    """
    programs.remove_tree(folder)
    folder.mkdir()
    own = Path(git.line(directory, "rev-parse", "--absolute-git-dir"))
    head = commit or git.commit_at(directory, "HEAD")
    (folder / "HEAD").write_bytes(f"{head}\n".encode() if head else (own / "HEAD").read_bytes())
    (folder / "commondir").write_bytes(bytes(repository) + b"\n")
    (folder / "modules").symlink_to(repository / "modules")  # which a submodule's own `.git` points into
    if commit:
        git.run(directory, "read-tree", "--", commit, env={"GIT_INDEX_FILE": str(folder / "index")})
    else:
        for index in (*own.glob("index"), *own.glob("sharedindex.*")):
            shutil.copy2(index, folder)
