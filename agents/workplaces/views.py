"""How a private copy is shown to commands and file tools. All of it blocks."""

import os
from pathlib import Path

from missionlog.agents.files import checkouts
from missionlog.agents.files.copies import PrivateCopy
from missionlog.agents.job import Job
from missionlog.agents.secrets import covers
from missionlog.agents.tools.confined import Mount, View

GIT_IN_SANDBOX = Path("/.missionlog/git")  # where a sandbox shows a repository whose own path a copy has taken


def shown_at(job: Job) -> Path:
    """In a sandbox. A worktree stands in for its checkout, as that is the path which installed tools know."""
    directory, checkout = job.directory.resolve(), job.mission.spec.checkout
    if not checkout:
        return directory
    top = next((folder for folder in (directory, *directory.parents) if (folder / ".git").is_file()), directory)
    return Path(checkout).resolve() / directory.relative_to(top)


def furnish(copy: PrivateCopy, job: Job, commit: str | None, *, is_bound: bool) -> dict[Path, Path]:
    """Gives the copy its checkout's tool environments and a `.git` that suits it.

    It returns what else a sandbox must show for git to work there, by the path inside the sandbox.
    """
    directory, checkout = job.directory.resolve(), job.mission.spec.checkout
    borrowed = checkouts.environments_in(shown_at(job)) if checkout else {}
    repository = checkouts.repository_of(directory)
    outside: dict[Path, Path] = {}
    if repository and is_bound and not (commit or checkout):
        outside = {} if repository.is_relative_to(directory) else {repository: repository}
    elif repository:
        borrowed[".git"] = copy.slot.folder / "git"
        checkouts.make_git_folder(borrowed[".git"], directory, GIT_IN_SANDBOX if is_bound else repository, commit)
        outside = {GIT_IN_SANDBOX: repository}
    copy.borrow(borrowed)
    for target, source in list(outside.items()):
        outside |= {
            target / inner: cover for inner, cover in covers.covers_inside(copy.secrets, ".git", source).items()
        }
    return outside


def view_of(copy: PrivateCopy, job: Job, outside: dict[Path, Path], *, is_bound: bool) -> View:
    """Nothing may be running in the copy."""
    directory = job.directory.resolve()
    binds = [*copy.binds()[1:], *copy.data_to_hide()] if is_bound else copy.links()
    mounts = {Path(os.path.relpath(bind.target, directory)): Mount(bind.source, bind.writable) for bind in binds}
    return View(copy.path, shown_at(job) if is_bound else copy.path, directory, mounts, outside)
