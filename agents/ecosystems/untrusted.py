"""Reading files that the code under test could have written: links, FIFOs, and files without end."""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from wcmatch import glob

MAX_FILE_BYTES = 128 * 2**20
MAX_PARSED_BYTES = 32 * 2**20  # of a file that is parsed whole
MAX_LINE_BYTES = 64 * 2**10
MAX_FILES = 20_000
INSTALLED = frozenset({".git", ".venv", "venv", ".tox", ".nox", "node_modules"})


def open_inside(root: Path, path: Path) -> BinaryIO | None:
    """None unless it is an ordinary file, reached from `root` through no link."""
    with suppress(OSError, ValueError):
        if os.path.realpath(path) == str(root.resolve() / path.relative_to(root)):
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                return os.fdopen(descriptor, "rb")
            os.close(descriptor)
    return None


def content(root: Path, path: Path, limit: int = MAX_PARSED_BYTES) -> bytes | None:
    file = open_inside(root, path)
    if not file:
        return None
    with file:
        return file.read(limit)


def text_of(data: bytes | None) -> str:
    return (data or b"").decode(errors="replace")


def lines(root: Path, path: Path) -> Iterator[str]:
    """A line that is too long comes in pieces."""
    if file := open_inside(root, path):
        with file:
            left = MAX_FILE_BYTES
            while left > 0 and (line := file.readline(MAX_LINE_BYTES)):
                left -= max(len(line), 32)  # a line costs time, however short
                yield text_of(line).rstrip("\r\n")


def records(root: Path, path: Path) -> Iterator[dict[str, Any]]:
    """The objects in a file of JSON lines."""
    for line in lines(root, path):
        with suppress(ValueError, RecursionError):
            if isinstance(record := json.loads(line), dict):
                yield record


def files_in(folder: Path, suffix: str) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(Path(entry.path) for entry in islice(entries, MAX_FILES) if entry.name.endswith(suffix))
    return []


def walk(directory: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each of a project's own folders, with the names of its files. No link is followed."""
    pending = [directory]
    while pending:
        folder = pending.pop()
        with suppress(OSError):
            entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in os.scandir(folder)}
            yield folder, [name for name in entries if not entries[name]]
            pending += [folder / name for name in entries if entries[name] and name not in INSTALLED]


def matches(path: str, globs: tuple[str, ...]) -> bool:
    return bool(globs) and _compiled(globs).match(path)


@cache
def _compiled(globs: tuple[str, ...]) -> "glob.WcMatcher[str]":
    return glob.compile(globs, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE)
