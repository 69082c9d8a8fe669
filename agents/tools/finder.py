"""Lists and searches files. It runs as a process of its own, because a regular expression cannot be interrupted."""

import json
import os
import re
import signal
import sys
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from wcmatch import glob as globs

from missionlog.agents.secrets.known import Secrets
from missionlog.agents.tools.confined import FileError, Mount, Root, View, explained, read_up_to, regular_descriptor
from missionlog.store.errors import HostFault, raise_if_host_fault

MAX_LINES = 500
MATCH_CHARS = 300
MAX_FILE_BYTES = 16 * 2**20
GLOB_FLAGS = globs.GLOBSTAR | globs.DOTGLOB | globs.BRACE
_NOT_ENTERED = {".git", ".venv", "node_modules", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
# With these, a pattern could match a line and not the whole text, or be far slower on the whole.
_NEEDS_LINES = re.compile(r"\\[AZzD]|\(\?(<?!|>|\(|[-\w]*s|\w*-\w*m)|\[\^|[*+?}]\+")


class Entry(NamedTuple):
    path: str
    name: str
    folder: int | None  # the descriptor of the directory that holds it, until the next entry is asked for


def text_of(content: bytes) -> str:
    text = content.decode(errors="replace")
    return text.replace("\r\n", "\n").removesuffix("\r") if b"\r" in content else text


def _entries(root: Root, place: str, folder: int) -> list[tuple[str, bool]]:
    """Each name, and whether it is a directory."""
    with os.scandir(folder) as scan:
        entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in scan}
    for mounted in root.view.mounts:
        if mounted.name in entries and str(mounted) == _within(place, mounted.name):
            entries[mounted.name] = root.real(mounted).is_dir()
    if root.hidden and str(root.hidden) == _within(place, root.hidden.name):
        entries.pop(root.hidden.name, None)
    return sorted(entries.items())


def _within(place: str, name: str) -> str:
    return name if place == "." else f"{place}/{name}"


def _files_under(root: Root, top: str) -> Iterator[Entry]:
    """A directory's own files come before those in its directories."""
    waiting, mounted = [top], set(map(str, root.view.mounts))
    while waiting:
        place = waiting.pop()
        try:
            with root.folder(place) as folder:
                entries, start = _entries(root, place, folder), _within(place, "")
                for name, is_folder in entries:
                    if not is_folder:
                        yield Entry(start + name, name, None if start + name in mounted else folder)
        except OSError as error:  # closed to us, or gone since it was listed
            raise_if_host_fault(error)
            if place == top:
                raise
            continue
        waiting += [start + name for name, is_folder in reversed(entries) if is_folder and name not in _NOT_ENTERED]


def _matching(root: Root, place: Path, glob: str | None) -> Iterable[Entry]:
    """A glob may be written from the directory that is searched, or from the root."""
    if root.real(place).is_file():
        return [Entry(str(place), place.name, None)]
    files, start = _files_under(root, str(place)), _within(str(place), "")
    if not glob:
        return files
    match = globs.compile(glob.removeprefix("./"), flags=GLOB_FLAGS | globs.MATCHBASE).match
    return (file for file in files if match(file.path) or (start and match(file.path.removeprefix(start))))


def _listed(root: Root, place: Path, glob: str | None) -> Iterable[str]:
    if glob or root.real(place).is_file():
        return (file.path for file in _matching(root, place, glob))
    with root.folder(place) as folder:
        entries = _entries(root, str(place), folder)
    return (_within(str(place), f"{name}/" if is_folder else name) for name, is_folder in entries)


def _searched(root: Root, place: Path, glob: str | None, pattern: re.Pattern[str]) -> Iterator[str]:
    anywhere = None if _NEEDS_LINES.search(pattern.pattern) else re.compile(pattern.pattern, re.MULTILINE)
    for file in _matching(root, place, glob):
        try:
            if anywhere and file.folder is not None and not _may_match(file.name, file.folder, anywhere):
                continue
            content = root.read(file.path, MAX_FILE_BYTES + 1).content
        except (OSError, FileError) as error:  # a link, a FIFO, or gone since it was listed
            raise_if_host_fault(error)
            continue
        if b"\0" not in content:
            yield from _lines_found(file.path, content, pattern)


def _may_match(name: str, folder: int, anywhere: re.Pattern[str]) -> bool:
    """Rules most files out with one search of their whole text. It shows nothing, so it need not hide secrets."""
    descriptor, status = regular_descriptor(name, folder)
    try:
        content = read_up_to(descriptor, status, MAX_FILE_BYTES + 1)
    finally:
        os.close(descriptor)
    if b"\0" in content:
        return False
    return len(content) > MAX_FILE_BYTES or bool(anywhere.search(text_of(content.removeprefix(BOM_UTF8))))


def _lines_found(path: str, content: bytes, pattern: re.Pattern[str]) -> Iterator[str]:
    for number, ended in enumerate(StringIO(text_of(content.removeprefix(BOM_UTF8)), newline="\n"), 1):
        line = ended.removesuffix("\n")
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
