"""The platform's own git calls. They run outside the sandbox, so they run nothing that a repository configures.

Each blocks, so the engine calls them in a pool for file work.
"""

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from missionlog.agents.environment import health, programs
from missionlog.store.errors import raise_if_host_fault

TIMEOUT_S = 600
MAX_SNAPSHOT_BYTES = 2**30  # of the files that differ from the index
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.splitIndex": "false",
    "core.quotePath": "false",
    "core.bigFileThreshold": "16m",  # a larger file is streamed, and a diff only names it
    "submodule.recurse": "false",
}
# These have names of the repository's choosing, and git has no one switch for them all.
_SWITCHES = {"filter": {"clean": "", "smudge": "", "process": "", "required": "false"}, "hook": {"enabled": "false"}}
_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "missionlog"), ("EMAIL", "missionlog@localhost"))
}


class GitError(Exception):
    """Git is missing, or refused. The text says which."""


def run(
    directory: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] = {}, ok: tuple[int, ...] = (0,)
) -> bytes:
    query = ("config", "-z", "--name-only", "--get-regexp", r"^((filter|hook)\..*\.|missionlog\.overrides$)")
    keys = names(_call(directory, query, b"", _overriding({"missionlog.overrides": "work"}), (0, 1)))
    if "missionlog.overrides" not in keys:
        raise GitError("git 2.31 or later is needed, as an older one cannot be kept from running a repository's hooks")
    named = {key.rpartition(".")[0] for key in keys}
    off = {f"{name}.{key}": value for name in named for key, value in _SWITCHES.get(name.split(".")[0], {}).items()}
    return _call(directory, args, stdin, {**_overriding(_SETTINGS | off), **env}, ok)


def _overriding(settings: Mapping[str, str]) -> dict[str, str]:
    env = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env


def _call(directory: Path, args: tuple[str, ...], stdin: bytes, env: Mapping[str, str], ok: tuple[int, ...]) -> bytes:
    if not (program := programs.find("git")):
        raise GitError(f"git is not installed in any of {programs.SYSTEM_PATH}")
    inherited = {name: os.environ[name] for name in ("HOME", "XDG_CONFIG_HOME") if name in os.environ}
    no_transport = {"GIT_ALLOW_PROTOCOL": ""}  # a partial clone would fetch, with the commands that it configures
    try:
        done = subprocess.run(
            [program, "-C", str(directory), *args],
            input=stdin,
            env={"PATH": programs.SYSTEM_PATH, **inherited, **no_transport, **env},
            capture_output=True,
            timeout=TIMEOUT_S,
            start_new_session=True,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise_if_host_fault(error)
        raise GitError(f"git could not be run: {error}") from None
    if done.returncode not in ok:
        said = done.stderr.decode(errors="replace").strip()
        if args[0] != "rev-parse":  # it writes nothing, and its failure is often the answer
            written = [directory, Path(gettempdir()), *(Path(name).parent for name in args if os.path.isabs(name))]
            health.must_not_be_to_blame(said, written)
        raise GitError(f"git {args[0]} failed: {said[-1000:]}")
    return done.stdout


def line(directory: Path, *args: str, env: Mapping[str, str] = {}, ok: tuple[int, ...] = (0,)) -> str:
    return os.fsdecode(run(directory, *args, env=env, ok=ok)).removesuffix("\n")


def setting_path(directory: Path, key: str) -> str | None:
    """A path that the user has configured, as it is without the platform's overrides."""
    return os.fsdecode(_call(directory, ("config", "--path", "--get", key), b"", {}, (0, 1))).strip() or None


def names(listed: bytes) -> list[str]:
    return [os.fsdecode(name) for name in listed.split(b"\0") if name]


def listing(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def top_level(directory: Path) -> Path | None:
    """The root of the checkout that `directory` is in, if it is in one."""
    with suppress(GitError):
        return Path(line(directory, "rev-parse", "--show-toplevel"))
    return None


def hooks_directory(directory: Path) -> Path | None:
    """Where the hooks really are: `core.hooksPath` or a link can put them among the working files."""
    with suppress(GitError):
        hooks = os.fsdecode(_call(directory, ("rev-parse", "--git-path", "hooks"), b"", {}, (0,))).removesuffix("\n")
        return Path(os.path.realpath(directory / hooks))
    return None


def commit_at(repo: Path, ref: str) -> str | None:
    return line(repo, "rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}", ok=(0, 1)) or None


def add_worktree(repo: Path, path: Path, branch: str | None, start: str = "HEAD") -> None:
    """On a new branch, or with none on a detached head."""
    run(repo, "worktree", "add", "--quiet", *(("-b", branch) if branch else ("--detach",)), "--", str(path), start)


def remove_worktree(repo: Path, path: Path) -> None:
    """Also one that a crash left half made or half removed."""
    programs.remove_tree(path)
    with suppress(GitError):  # it was not registered
        run(repo, "worktree", "remove", "--force", "--force", "--", str(path))


def snapshot(directory: Path) -> str:
    """The id of a tree of the files as they are now, untracked ones included. It uses a copy of the index."""
    with TemporaryDirectory() as scratch:
        env = {"GIT_INDEX_FILE": f"{scratch}/index"}
        with suppress(FileNotFoundError):  # a new repository has none
            shutil.copy2(directory / line(directory, "rev-parse", "--git-path", "index"), env["GIT_INDEX_FILE"])
            # Git reads a file as new as its index unless its size differs, and it keeps only 32 bits of a size.
            since = int(os.path.getmtime(env["GIT_INDEX_FILE"]))
            tracked = _stats(directory, run(directory, "ls-files", "-z", env=env))
            _must_be_small({path: s for path, s in tracked.items() if s.st_size >= 2**32 and s.st_mtime >= since})
        # Not `git add`: that runs `git status` in each submodule, under the submodule's own settings.
        differing = ("diff-files", "-z", "--name-only", "--relative", "--ignore-submodules=dirty")
        gone = run(directory, *differing, "--diff-filter=D", env=env)
        run(directory, "update-index", "--force-remove", "-z", "--stdin", stdin=gone, env=env)
        new = run(directory, "ls-files", "-z", "--others", "--exclude-standard", env=env)
        changed = run(directory, *differing, env=env)
        _must_be_small(_stats(directory, changed + new))
        run(directory, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=changed + new, env=env)
        return line(directory, "write-tree", env=env)


def _stats(directory: Path, listed: bytes) -> dict[str, os.stat_result]:
    found = {}
    for path in names(listed):
        with suppress(OSError):
            found[path] = os.lstat(f"{directory}/{path}")
    return found


def _must_be_small(files: Mapping[str, os.stat_result]) -> None:
    """Git would copy them all into the user's repository."""
    if sum(file.st_size for file in files.values()) > MAX_SNAPSHOT_BYTES:
        largest = max(files, key=lambda path: files[path].st_size)
        raise GitError(
            f"the new and changed files hold over 1 GiB, most in {largest!r}; remove it, or ignore it in git"
        )


def commit_tree(repo: Path, tree: str, parent: str, message: str) -> str:
    return line(repo, "commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, tree, env=_IDENTITY)
