"""Which directories the programs on PATH need in order to run.

A directory on PATH opens the parts of its installation, not all that lies beside it: `~/.cargo/bin` must not open
`~/.cargo/credentials.toml`, nor `~/.local/bin` the rest of `~/.local/share`.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_PROGRAM_DIRECTORIES = ("bin", "sbin", "shims")
_PARTS = ("bin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg", "registry")
_SELF_CONTAINED = ("shims", "conda-meta", "go.env", "jmods")  # marks pyenv and its kind, conda, Go and a JDK


def needed(search_path: str, directory: Path, writable: Sequence[Path], system: Sequence[Path]) -> list[Path]:
    """Commands can plant links in `writable` places, so from there only a link to a Python is followed."""
    found: list[Path] = []
    entries = [Path(entry) for entry in search_path.split(os.pathsep) if os.path.isabs(entry)]
    for entry in dict.fromkeys([*entries, directory / ".venv/bin", directory / "venv/bin"]):
        if not os.path.isdir(entry) or not os.access(entry, os.R_OK) or Path.home().is_relative_to(entry.resolve()):
            continue
        if _passes_through(entry, writable):
            programs = [python for python in _pythons_behind(entry) if not _passes_through(python, writable)]
        else:
            found += [entry, *_installation(entry)]
            programs = [] if is_within(entry.resolve(), system) else list(filter(Path.is_symlink, entry.iterdir()))
        folders = {link: folder for link in programs if (folder := _folder_of_program(link))}
        found += folders
        for folder in dict.fromkeys(folders.values()):  # many links lead to one
            found += [folder, *_installation(folder)]
    return list(dict.fromkeys(found))


def is_within(path: Path, places: Sequence[Path]) -> bool:
    """As `is_relative_to`, which is too slow for the thousands of times that each sandbox asks."""
    return any(path.parts[: len(place.parts)] == place.parts for place in places)


def _passes_through(path: Path, places: Sequence[Path]) -> bool:
    return any(is_within(Path(os.path.realpath(step)), places) for step in (path, *path.parents))


def _pythons_behind(entry: Path) -> Iterator[Path]:
    """Each link is read once, and never mounted itself: a command may point it elsewhere at any moment."""
    for link in entry.glob("python*"):
        with suppress(OSError):
            target = Path(os.path.normpath(entry / link.readlink()))
            if "/bin/python" in os.path.realpath(target):
                yield target


def _folder_of_program(link: Path) -> Path | None:
    if not (os.path.isfile(link) and os.access(link, os.X_OK)):
        return None
    folder = link.resolve().parent
    return folder if folder.name in _PROGRAM_DIRECTORIES else None


def _installation(programs: Path) -> Iterator[Path]:
    prefix, home = programs.resolve().parent, Path.home().resolve()
    if programs.name not in _PROGRAM_DIRECTORIES or home.is_relative_to(prefix):
        return
    if prefix == home / ".local":
        yield prefix / "lib"
    elif any(os.path.exists(prefix / mark) for mark in _SELF_CONTAINED):
        yield prefix
    else:
        yield from (prefix / part for part in _PARTS if (prefix / part).resolve().is_relative_to(prefix))
    if prefix.name == ".cargo":
        yield prefix.with_name(".rustup")  # its programs only hand over to the ones in there
