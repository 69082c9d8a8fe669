"""Lists and searches files. It runs as a process of its own, because a regular expression cannot be interrupted."""

import json
import os
import re
import signal
import sys
from codecs import BOM_UTF8
from collections.abc import Iterator
from io import BytesIO
from itertools import islice
from pathlib import Path

from wcmatch import glob as globs

from missionlog.agents.secrets.known import Secrets
from missionlog.agents.tools.confined import FileError, Mount, Root, View, explained
from missionlog.store.errors import HostFault, raise_if_host_fault

MAX_LINES = 500
MATCH_CHARS = 300
MAX_FILE_BYTES = 16 * 2**20
GLOB_FLAGS = globs.GLOBSTAR | globs.DOTGLOB | globs.BRACE
_NOT_ENTERED = {".git", ".venv", "node_modules", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"}


def lines_of(content: bytes) -> Iterator[tuple[int, str]]:
    """Numbered, and one at a time: a list of millions of short lines is many times the size of their file."""
    for number, line in enumerate(BytesIO(content.removeprefix(BOM_UTF8)), 1):
        yield number, line.decode(errors="replace").removesuffix("\n").removesuffix("\r")


def _walk(root: Root, place: Path, *, deep: bool) -> Iterator[tuple[Path, bool]]:
    """Each entry, and whether it is a directory."""
    with root.folder(place) as folder, os.scandir(folder) as scan:
        entries = sorted((entry.name, entry.is_dir(follow_symlinks=False)) for entry in scan)
    for name, is_folder in entries:
        if place / name in root.view.mounts:
            is_folder = root.real(place / name).is_dir()
        if place / name != root.hidden:
            yield place / name, is_folder
            if deep and is_folder and name not in _NOT_ENTERED:
                try:
                    yield from _walk(root, place / name, deep=True)
                except OSError as error:  # closed to us, or gone since it was listed
                    raise_if_host_fault(error)


def _matching(root: Root, place: Path, glob: str | None) -> Iterator[Path]:
    """A glob may be written from the directory that is searched, or from the root."""
    if root.real(place).is_file():
        yield place
        return
    matcher = globs.compile((glob or "**").removeprefix("./"), flags=GLOB_FLAGS | globs.MATCHBASE)
    for path, is_folder in _walk(root, place, deep=True):
        if not is_folder and (matcher.match(str(path.relative_to(place))) or matcher.match(str(path))):
            yield path


def _listed(root: Root, place: Path, glob: str | None) -> Iterator[str]:
    if glob or root.real(place).is_file():
        return map(str, _matching(root, place, glob))
    return (f"{path}/" if is_folder else str(path) for path, is_folder in _walk(root, place, deep=False))


def _searched(root: Root, place: Path, glob: str | None, pattern: re.Pattern[str]) -> Iterator[str]:
    for path in _matching(root, place, glob):
        try:
            with root.open(path) as file:
                content = file.read(MAX_FILE_BYTES + 1)
        except (OSError, FileError) as error:  # a link, a FIFO, or gone since it was listed
            raise_if_host_fault(error)
            continue
        if b"\0" in content:
            continue
        for number, line in lines_of(content):
            if found := pattern.search(line):
                start = max(0, found.start() - MATCH_CHARS // 2) if len(line) > MATCH_CHARS else 0
                end = start + MATCH_CHARS
                before, after = "…" if start > 0 else "", "…" if end < len(line) else ""
                yield f"{path}:{number}: {before}{line[start:end]}{after}"
        if len(content) > MAX_FILE_BYTES:
            yield f"[{path}: only its first 16 MiB were searched]"


def find(root: Root, path: str, glob: str | None, pattern: str | None, max_chars: int) -> str:
    with explained(path):
        place = root.locate(path)
        try:
            lines = _listed(root, place, glob) if pattern is None else _searched(root, place, glob, re.compile(pattern))
        except re.error as error:
            raise FileError(f"the pattern is not a valid regular expression: {error}") from None
        shown = list(islice(lines, MAX_LINES + 1))
    text = "\n".join(shown[:MAX_LINES])
    if len(shown) > MAX_LINES or len(text) > max_chars:
        whole_lines = f"{text}\n"[:max_chars].rpartition("\n")[0]
        text = f"{whole_lines}\n[… more omitted: narrow the path, the glob or the pattern]"
    return text or ("[no files]" if pattern is None else "[no matches]")


def main() -> None:
    query = json.load(sys.stdin)
    signal.alarm(query["timeout_s"])  # ends this process, also when the engine is no longer there to do it
    mounts = {Path(place): Mount(Path(source), is_writable=False) for place, source in query["mounts"].items()}
    view = View(Path(query["real"]), Path(query["shown"]), Path(query["origin"]), mounts)
    known = query.get("secrets")
    secrets = Secrets(Path(known["contents"]), view.origin, known["opened"]) if known else None
    root = Root(view, Path(query["data"]), secrets)
    try:
        found = find(root, query["path"], query["glob"], query["pattern"], query["max_chars"])
    except FileError as error:
        sys.exit(str(error))
    except HostFault as fault:
        print(fault, file=sys.stderr)
        sys.exit(os.EX_TEMPFAIL)
    sys.stdout.buffer.write(found.encode(errors="replace"))


if __name__ == "__main__":
    main()
