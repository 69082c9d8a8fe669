"""Lists and searches files. It runs as a process of its own, because a regular expression cannot be interrupted."""

import gc
import json
import os
import re
import signal
import sys
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Literal

from missionlog.agents.secrets.known import Secrets
from missionlog.agents.tools.confined import TO_READ, FileError, Mount, Root, View, explained
from missionlog.store.errors import HostFault, raise_if_host_fault

MAX_LINES = 500
MATCH_CHARS = 300
USUAL_BYTES = 2**16
MAX_FILE_BYTES = 16 * 2**20
_NOT_ENTERED = {".git", ".venv", "node_modules", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
# With these, a pattern could match a line and not the whole text, or be far slower on the whole.
_NEEDS_LINES = re.compile(r"\\[AZzD]|\(\?(<?!|>|\(|[-\w]*s|\w*-\w*m)|\[\^|[*+?}]\+")


Kind = Literal["file", "folder", "other"]
# A path, its name, and for an ordinary file the descriptor of its directory, which lasts until the next is asked for.
File = tuple[str, str, int | None]


def text_of(content: bytes) -> str:
    text = content.decode(errors="replace")
    return text.replace("\r\n", "\n").removesuffix("\r") if "\r" in text else text


def _entries(root: Root, place: str, folder: int) -> list[tuple[str, Kind]]:
    with os.scandir(folder) as scan:
        entries: dict[str, Kind] = {
            entry.name: "file" if entry.is_file(follow_symlinks=False) else _kind_of(entry) for entry in scan
        }
    for mounted in root.view.mounts:
        if mounted.name in entries and str(mounted) == _within(place, mounted.name):
            entries[mounted.name] = "folder" if root.real(mounted).is_dir() else "other"
    if root.hidden and str(root.hidden) == _within(place, root.hidden.name):
        entries.pop(root.hidden.name, None)
    return sorted(entries.items(), key=itemgetter(0))  # strings compare faster than pairs


def _kind_of(entry: os.DirEntry[str]) -> Kind:
    return "folder" if entry.is_dir(follow_symlinks=False) else "other"


def _within(place: str, name: str) -> str:
    return name if place == "." else f"{place}/{name}"


def _files_under(root: Root, top: str) -> Iterator[File]:
    """A directory's own files come before those in its directories."""
    waiting = [top]
    while waiting:
        place = waiting.pop()
        try:
            with root.folder(place) as folder:
                entries, start = _entries(root, place, folder), _within(place, "")
                for name, kind in entries:
                    if kind != "folder":
                        yield start + name, name, folder if kind == "file" else None
        except OSError as error:  # closed to us, or gone since it was listed
            raise_if_host_fault(error)
            if place == top:
                raise
            continue
        waiting += [start + name for name, kind in reversed(entries) if kind == "folder" and name not in _NOT_ENTERED]


def _matching(root: Root, place: Path, glob: str | None) -> Iterable[File]:
    """A glob may be written from the directory that is searched, or from the root."""
    if root.real(place).is_file():
        return [(str(place), place.name, None)]
    files, start = _files_under(root, str(place)), _within(str(place), "")
    if not glob:
        return files
    from missionlog.agents.tools.glob_rules import at_any_depth  # here, as it is a quarter of this process's start

    match = at_any_depth(glob)
    return (file for file in files if match(file[0]) or (start and match(file[0].removeprefix(start))))


def _listed(root: Root, place: Path, glob: str | None) -> Iterable[str]:
    if glob or root.real(place).is_file():
        return (path for path, _, _ in _matching(root, place, glob))
    with root.folder(place) as folder:
        entries = _entries(root, str(place), folder)
    return (_within(str(place), f"{name}/" if kind == "folder" else name) for name, kind in entries)


def _searched(root: Root, place: Path, glob: str | None, pattern: re.Pattern[str]) -> Iterator[str]:
    anywhere = None if _NEEDS_LINES.search(pattern.pattern) else re.compile(pattern.pattern, re.MULTILINE)
    for path, name, folder in _matching(root, place, glob):
        try:
            if anywhere and folder is not None and not _may_match(name, folder, anywhere):
                continue
            content = root.read(path, MAX_FILE_BYTES + 1).content
        except (OSError, FileError) as error:  # a link, a FIFO, or gone since it was listed
            raise_if_host_fault(error)
            continue
        if b"\0" not in content:
            yield from _lines_found(path, content, pattern)


def _may_match(name: str, folder: int, anywhere: re.Pattern[str]) -> bool:
    """Rules most files out with one search of their whole text. It shows nothing, so it need not hide secrets."""
    descriptor = os.open(name, TO_READ, dir_fd=folder)
    try:
        content = os.read(descriptor, USUAL_BYTES)
        if len(content) == USUAL_BYTES and 0 not in content:
            content += os.read(descriptor, MAX_FILE_BYTES)
    finally:
        os.close(descriptor)
    if 0 in content:
        return False
    return len(content) > MAX_FILE_BYTES or anywhere.search(text_of(content.removeprefix(BOM_UTF8))) is not None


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
    gc.disable()  # a search makes no cycles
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
    gc.freeze()  # or the interpreter would walk every object as it ends


if __name__ == "__main__":
    main()
