"""Where a guest's program is on this host, and what a sandbox must show of it. All of it blocks."""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from missionlog.agents.environment import toolchains
from missionlog.agents.environment.sandbox import paths_granted
from missionlog.agents.secrets.known import read_regular
from missionlog.domain.mission.guest import Guest

_TOKEN = re.compile(rb"[\w.~+/-]{24,}")


class Installation(NamedTuple):
    argv: list[str]
    read: list[Path]
    credentials: list[Path]
    tokens: dict[str, str]  # what looks secret in those, each with its file's name


def find_program(guest: Guest, directory: Path | None = None) -> str | None:
    """A name is not looked for in the mission's directory, where a worker could replace its own evaluator."""
    program = os.path.expanduser(guest.program)
    if os.sep in program:
        return shutil.which(os.path.join(directory or "", program))
    entries = [Path(entry) for entry in os.get_exec_path() if os.path.isabs(entry)]
    usable = [str(entry) for entry in entries if not directory or not _lies_in(entry, directory)]
    return shutil.which(program, path=os.pathsep.join(usable))


def why_missing(guest: Guest) -> str:
    """The rest of a sentence that begins with its name."""
    where = "is not a program" if os.sep in guest.program else "is not on PATH"
    return f"{where}; install it" + (f" with: {guest.install}" if guest.install else ", or correct `acp.command`")


def has_credential(guest: Guest) -> bool:
    files = guest.sign_in.files if guest.sign_in else ()
    return any(map(os.environ.get, guest.env)) or any(os.path.exists(os.path.expanduser(file)) for file in files)


def installation_of(guest: Guest, directory: Path) -> Installation | None:
    if not (program := find_program(guest, directory)):
        return None
    scripts = [word for word in guest.command[1:] if os.path.isabs(word) and os.path.isfile(word)]
    files = paths_granted([program, *scripts], directory)
    packages = [place for file in files for place in _package_of(file, directory)]
    credentials = paths_granted(guest.sign_in.files if guest.sign_in else (), directory)
    read = [*files, *packages, *paths_granted(guest.read, directory)]
    return Installation([program, *guest.command[1:]], read, credentials, _tokens_in(credentials))


def _tokens_in(credentials: list[Path]) -> dict[str, str]:
    contents = {path.name: read_regular(path.resolve()) or b"" for path in credentials}
    return {token.decode(): name for name, content in contents.items() for token in _TOKEN.findall(content)}


def _lies_in(entry: Path, directory: Path) -> bool:
    return any(Path(os.path.realpath(step)).is_relative_to(directory) for step in (entry, *entry.parents))


def _package_of(file: Path, directory: Path) -> list[Path]:
    """A Node program needs the packages beside its own. One in a `bin` folder is shown as if that were on PATH."""
    real = file.resolve()
    modules = [folder for folder in real.parents if folder.name == "node_modules"]
    folders = os.pathsep.join(str(each.parent) for each in (file, real) if each.parent.name == "bin")
    return [*modules[-1:], *toolchains.needed(folders, directory, [directory], system=[Path("/usr")])]
