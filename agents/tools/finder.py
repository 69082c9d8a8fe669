"""Lists and searches files. It runs as a process of its own, because a regular expression cannot be interrupted."""

import json
import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from itertools import islice
from pathlib import Path

from wcmatch import glob as globs

from missionlog.agents.tools.confined import FileError, Root, explained

MAX_LINES = 500
MAX_CHARS = 30_000
MATCH_CHARS = 300
MAX_FILE_BYTES = 16 * 2**20
GLOB_FLAGS = globs.GLOBSTAR | globs.DOTGLOB | globs.BRACE
_NOT_ENTERED = {".git", ".venv", "node_modules", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"}


def lines_of(content: bytes) -> Iterator[tuple[int, str]]:
    """Numbered, and one at a time: a list of millions of short lines is many times the size of their file."""
    for number, line in enumerate(BytesIO(content), 1):
        yield number, line.decode(errors="replace").removesuffix("\n").removesuffix("\r")


def _walk(root: Root, place: Path, *, deep: bool) -> Iterator[tuple[Path, bool]]:
    """Each entry, and whether it is a directory."""
    with root.folder(place) as folder, os.scandir(folder) as scan:
        entries = sorted((entry.name, entry.is_dir(follow_symlinks=False)) for entry in scan)
    for name, is_folder in entries:
        if root.path / place / name != root.hidden:
            yield place / name, is_folder
            if deep and is_folder and name not in _NOT_ENTERED:
                with suppress(OSError):
                    yield from _walk(root, place / name, deep=True)


def _matching(root: Root, place: Path, glob: str | None) -> Iterator[Path]:
    """A glob may be written from the directory that is searched, or from the root."""
    if (root.path / place).is_file():
        yield place
        return
    matcher = globs.compile((glob or "**").removeprefix("./"), flags=GLOB_FLAGS | globs.MATCHBASE)
    for path, is_folder in _walk(root, place, deep=True):
        if not is_folder and (matcher.match(str(path.relative_to(place))) or matcher.match(str(path))):
            yield path


def _listed(root: Root, place: Path, glob: str | None) -> Iterator[str]:
    if glob or (root.path / place).is_file():
        return map(str, _matching(root, place, glob))
    return (f"{path}{'/' * is_folder}" for path, is_folder in _walk(root, place, deep=False))


def _searched(root: Root, place: Path, glob: str | None, pattern: re.Pattern[str]) -> Iterator[str]:
    for path in _matching(root, place, glob):
        try:
            with root.open(path) as file:
                content = file.read(MAX_FILE_BYTES + 1)
        except (OSError, FileError):  # a link, a FIFO, or gone since it was listed
            continue
        if b"\0" in content:
            continue
        for number, line in lines_of(content):
            if found := pattern.search(line):
                start = max(0, found.start() - MATCH_CHARS // 2) if len(line) > MATCH_CHARS else 0
                end = start + MATCH_CHARS
                yield f"{path}:{number}: {'…' * (start > 0)}{line[start:end]}{'…' * (end < len(line))}"
        if len(content) > MAX_FILE_BYTES:
            yield f"[{path}: only its first 16 MiB were searched]"


def find(root: Root, path: str, glob: str | None, pattern: str | None) -> str:
    with explained(path):
        place = root.locate(path)
        try:
            lines = _listed(root, place, glob) if pattern is None else _searched(root, place, glob, re.compile(pattern))
        except re.error as error:
            raise FileError(f"the pattern is not a valid regular expression: {error}") from None
        shown = list(islice(lines, MAX_LINES + 1))
    text = "\n".join(shown[:MAX_LINES])
    if len(shown) > MAX_LINES or len(text) > MAX_CHARS:
        text = (
            f"{text}\n"[:MAX_CHARS].rpartition("\n")[0] + "\n[… more omitted: narrow the path, the glob or the pattern]"
        )
    return text or ("[no files]" if pattern is None else "[no matches]")


def main() -> None:
    asked = json.load(sys.stdin)
    signal.alarm(asked["timeout_s"])  # ends this process, also when the engine is no longer there to do it
    root = Root(Path(asked["root"]), Path(asked["hidden"]) if asked["hidden"] else None)
    try:
        sys.stdout.buffer.write(find(root, asked["path"], asked["glob"], asked["pattern"]).encode(errors="replace"))
    except FileError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
