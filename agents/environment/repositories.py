"""Keeps a sandboxed command from leaving hooks or settings that git would later run outside the sandbox.

The repositories that no command can have made are mounted read-only, and `disarm.py` sets aside any other. Each running
command has a record in the data directory, so neither a command beside it nor a later engine trusts what it made.
"""

import fcntl
import json
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile

from filelock import FileLock

from missionlog.agents.environment import disarm, programs
from missionlog.agents.environment.copying import copy_directory
from missionlog.agents.environment.disarm import CommandRecord, link_of
from missionlog.agents.files import git
from missionlog.store.errors import raise_if_host_fault

_RECORDS = "commands"

log = logging.getLogger(__name__)


class Watch:
    """Over one command, from before its start. Making and ending one block."""

    def __init__(self, directory: Path, data: Path) -> None:
        self._directory, self._data = directory.resolve(), data.resolve()
        key = _key(self._directory)
        with _lock(data, key):  # no other command starts meanwhile
            self._trusted = _trusted_now(self._directory, self._data, key)
            record = CommandRecord(directory=str(self._directory), skipped=str(self._data), trusted=self._trusted)
            with ExitStack() as held:  # the file is also removed if this object is dropped, as on a cancel
                file = held.enter_context(NamedTemporaryFile("w", dir=self._data / _RECORDS, prefix=f"{key}-"))
                fcntl.flock(file, fcntl.LOCK_EX)
                json.dump(record, file)
                file.flush()
                os.fsync(file)
                self._file, self._record, self._held = file.name, record, held.pop_all()

    @property
    def afterwards(self) -> list[str]:
        """The program to run once the command has ended."""
        return programs.script("disarm.py", self._file)

    def end(self) -> None:
        if os.path.exists(self._file):  # that program was not run, or has not finished
            disarm.disarm(self._record)
        with suppress(FileNotFoundError):
            self._held.close()

    def read_only(self) -> list[Path]:
        marks = [Path(mark) for mark, link in self._trusted.items() if not link]
        places = [mark.parent if mark.name == "HEAD" else mark for mark in marks]
        hooks = hooks_directory(self._directory, self._data)
        if hooks and self._directory in hooks.parents:
            with suppress(OSError):  # only what exists can be mounted
                hooks.mkdir(parents=True)
            places.append(hooks)
        return places + (_main_repository(self._directory) if self._directory / ".git" in marks else [])


def hooks_directory(directory: Path, data: Path) -> Path | None:
    """Git is not asked about a repository that a running command has made, whose settings are that command's."""
    key = _key(directory)
    with _lock(data, key):
        own = _trusted(filter(os.path.lexists, [f"{directory}/.git"]), list(_records(data, key)))
    return git.hooks_directory(directory if own else directory.parent)


def copy_disarmed(source: Path, target: Path, data: Path) -> None:
    """For a fork, which must not inherit a repository that a command is just now making."""
    with _lock(data, key := _key(source)):
        trusted = _trusted_now(source, data, key)
    try:
        copy_directory(source, target, skipped=data)
    except OSError as error:
        raise_if_host_fault(error)
        raise
    copied = {str(target.resolve() / Path(mark).relative_to(source)): link for mark, link in trusted.items()}
    disarm.disarm(CommandRecord(directory=str(target.resolve()), skipped="", trusted=copied))


def recover(data: Path) -> None:
    """After commands that were killed together with all that watched them, as when the power fails."""
    for key in {path.name.partition("-")[0] for path in data.glob(f"{_RECORDS}/*-*")}:
        with _lock(data, key):
            _disarm_abandoned(data, key)


def _disarm_abandoned(data: Path, key: str) -> None:
    for path in data.glob(f"{_RECORDS}/{key}-*"):
        with suppress(FileNotFoundError, BlockingIOError), path.open("rb") as file:  # it has ended, or still runs
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            with suppress(ValueError):  # the record is not whole, so its command never started
                record = json.load(file)
                for name in disarm.disarm(record):
                    log.warning("a command that was killed left %r in %s", name, record["directory"])
            path.unlink()


def _records(data: Path, key: str) -> Iterator[CommandRecord]:
    for path in data.glob(f"{_RECORDS}/{key}-*"):
        with suppress(FileNotFoundError, ValueError):
            yield json.loads(path.read_bytes())


def _trusted_now(directory: Path, data: Path, key: str) -> dict[str, str]:
    _disarm_abandoned(data, key)
    records = list(_records(data, key))  # first, as a command may end during the walk
    return _trusted(disarm.marks(str(directory), str(data)), records)


def _trusted(marks: Iterable[str], records: list[CommandRecord]) -> dict[str, str]:
    links = {mark: link_of(mark) for mark in marks}
    return {mark: link for mark, link in links.items() if all(each["trusted"].get(mark) == link for each in records)}


def _key(directory: Path) -> str:
    return sha256(bytes(directory)).hexdigest()[:32]


def _lock(data: Path, key: str) -> FileLock:
    """Directories share 256 locks, so that no file is left behind for each."""
    (data / _RECORDS).mkdir(parents=True, exist_ok=True)
    return FileLock(data / _RECORDS / f"{key[:2]}.lock")


def _main_repository(directory: Path) -> list[Path]:
    """Where a worktree's history is. The repository must name the worktree too."""
    pointer = directory / ".git"
    with suppress(OSError, ValueError):
        if pointer.is_file():
            own = (directory / pointer.read_text().removeprefix("gitdir:").strip()).resolve()
            if own.parent.name == "worktrees" and (own / (own / "gitdir").read_text().strip()).resolve() == pointer:
                return [own.parent.parent]
    return []
