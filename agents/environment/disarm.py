"""A small program that sets aside what a sandboxed command has left for git, which runs outside the sandbox.

That is a new repository, whose hooks and settings git would run, or a file of rules that it would never finish reading.
It runs after each command, also when the engine is no longer there, so it imports only the standard library.
"""

import errno
import json
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import TypedDict

MAX_RULES_BYTES = 16 * 2**20
_RULES = (".gitignore", ".gitattributes", ".gitmodules")
_BARE_LAYOUTS = (("HEAD", "objects", "refs"), ("HEAD", "commondir"))


class CommandRecord(TypedDict):
    """Made before a command starts, and removed once all that it left is set aside."""

    directory: str
    skipped: str
    trusted: dict[str, str]  # each mark that no command can have made, and its `link_of`


def is_bare(folder: str | os.PathLike[str], adding: str | None = None) -> bool:
    """Git takes it for a repository's own data, whatever its name. `adding` is an entry that it is about to get."""
    return any(
        all(name == adding or os.path.lexists(os.path.join(folder, name)) for name in layout)
        for layout in _BARE_LAYOUTS
    )


def link_of(path: str) -> str:
    with suppress(OSError):
        return os.readlink(path)
    return ""


def marks(directory: str, skipped: str) -> Iterator[str]:
    """What git would act on, and each directory that may hide that. Not `os.walk`, which a deep tree breaks."""
    pending = [directory]
    while pending:
        folder = pending.pop()
        try:
            entries = list(os.scandir(f"{folder}/."))  # the dot needs leave to enter it too
        except OSError as error:
            if isinstance(error, PermissionError):
                yield folder
            elif error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):  # it is there, and must not be passed over
                raise
            continue
        for entry in entries:
            path = f"{folder}/{entry.name}"
            if _is_mark(folder, entry):
                yield path
            elif entry.is_dir(follow_symlinks=False) and path != skipped:
                pending.append(path)


def _is_mark(folder: str, entry: os.DirEntry[str]) -> bool:
    if entry.name in _RULES:
        with suppress(OSError):
            found = entry.stat(follow_symlinks=False)
            return stat.S_IFMT(found.st_mode) not in (stat.S_IFREG, stat.S_IFDIR) or found.st_size > MAX_RULES_BYTES
    if entry.name == "HEAD":
        return not entry.is_dir(follow_symlinks=False) and is_bare(folder)
    return entry.name.lower() == ".git"


def disarm(record: CommandRecord) -> list[str]:
    """Gives the new names, from the working directory."""
    renamed, pending = [], [record["directory"]]
    while pending:
        for mark in marks(pending.pop(), record["skipped"]):
            if record["trusted"].get(mark) != link_of(mark):
                with suppress(OSError):  # a command that ran beside this one was first
                    aside = _set_aside(mark)
                    if aside != mark:
                        renamed.append(os.path.relpath(aside, record["directory"]))
                    if not link_of(aside):
                        pending.append(aside)  # it may be a bare repository now, or hold others
    return renamed


def _set_aside(mark: str) -> str:
    """A directory that was closed is only opened."""
    folder, name = os.path.split(mark)
    if name.lower() != ".git" and os.path.isdir(mark) and not link_of(mark):
        folder, name = mark, ""
    descriptor = os.open(folder, os.O_PATH)
    try:
        held = f"/proc/self/fd/{descriptor}"
        if os.readlink(held) != folder:  # another command has put a link on the way, to have something else renamed
            raise FileNotFoundError(folder)
        if not os.access(held, os.R_OK | os.W_OK | os.X_OK):
            os.chmod(held, os.stat(held).st_mode | stat.S_IRWXU)
        if not name:
            os.listdir(held)  # if it is still closed, it must not be looked into again
            return mark
        aside = f"{name}-disarmed-{os.urandom(4).hex()}"
        os.rename(f"{held}/{name}", f"{held}/{aside}")
        return f"{folder}/{aside}"
    finally:
        os.close(descriptor)


def main(path: str) -> None:
    with suppress(FileNotFoundError, BrokenPipeError), open(path, "rb") as file:  # the engine was first, or is gone
        renamed = disarm(json.load(file))
        os.unlink(path)
        for name in renamed[:10]:
            print(f"\n[a sandboxed command cannot leave this for git: renamed to {name!r}]", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1])
