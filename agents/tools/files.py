"""The model's file tools. Each blocks, so call it in a thread. Each answers with bounded text or raises `FileError`."""

import json
import os
import secrets
import signal
import stat
import subprocess
import threading
from contextlib import suppress
from itertools import islice
from pathlib import Path

from missionlog.agents.environment import programs, repositories
from missionlog.agents.environment.disarm import is_bare
from missionlog.agents.tools.confined import FileError, Root, explained
from missionlog.agents.tools.finder import MAX_FILE_BYTES, lines_of

READ_LINES = 2_000
READ_CHARS = 50_000
LINE_CHARS = 2_000
FIND_TIMEOUT_S = 20
_changing = threading.Lock()  # tasks that run side by side must not lose each other's edits to one file


class Files:
    def __init__(self, root: Path, data: Path) -> None:
        self._root, self._data = Root(root, hidden=data), data

    def text(self, path: str) -> str:
        """The whole file, with no line numbers."""
        with explained(path):
            return self._content(self._root.locate(path)).decode(errors="replace")

    def read(self, path: str, offset: int = 1, limit: int | None = None) -> str:
        """Numbered lines, from line `offset`."""
        if offset < 1 or (limit is not None and limit < 1):
            raise FileError("offset and limit count lines, and start at 1")
        with explained(path):
            content = self._content(self._root.locate(path))
        if not content:
            return "[the file is empty]"
        count = content.count(b"\n") + (not content.endswith(b"\n"))
        if offset > count:
            raise FileError(f"{path} has only {count} lines")
        shown, size = [], 0
        for number, line in islice(lines_of(content), offset - 1, min(count, offset - 1 + (limit or READ_LINES))):
            cut = f" [… {len(line) - LINE_CHARS:,} characters omitted]" if len(line) > LINE_CHARS else ""
            shown.append(f"{number}\t{line[:LINE_CHARS]}{cut}")
            if (size := size + len(shown[-1])) > READ_CHARS:
                break
        if (following := offset + len(shown)) <= count:
            shown.append(f"[… lines {following} to {count} omitted: read on with offset={following}]")
        return "\n".join(shown)

    def write(self, path: str, content: str) -> str:
        place = self._changeable(path)
        with explained(path), _changing:
            new = content.encode()
            with suppress(FileNotFoundError), self._root.open(place) as old:
                new = _with_crlf(new) if _uses_crlf(old.read(MAX_FILE_BYTES)) else new
            self._replace(place, new)
        return f"wrote {len(new):,} bytes to {path}"

    def edit(self, path: str, old: str, new: str, replace_all: bool = False) -> str:
        """Works on bytes, so the rest of a file in another encoding is left as it is."""
        if not old or old == new:
            raise FileError("the old text must not be empty, and must differ from the new text")
        place = self._changeable(path)
        with explained(path), _changing:
            content, before, after = self._content(place), old.encode(), new.encode()
            # `read` shows no carriage returns, so the model's text has none.
            if _uses_crlf(content) or before not in content:
                before, after = _with_crlf(before), _with_crlf(after)
            count = content.count(before)
            if not count:
                raise FileError(f"the old text is not in {path}; read the file, and copy it exactly, spaces included")
            if count > 1 and not replace_all:
                raise FileError(f"the old text is in {path} {count} times; give more of its lines, or set replace_all")
            if len(content) + count * (len(after) - len(before)) > MAX_FILE_BYTES:
                raise FileError(f"the edit would make {path} larger than 16 MiB")
            self._replace(place, content.replace(before, after))
        return f"replaced {count} occurrence{'s' * (count > 1)} in {path}"

    def list(self, path: str = ".", glob: str | None = None) -> str:
        """One directory's entries or, with a glob, the files that match at any depth."""
        return self._find(path, glob, None)

    def search(self, pattern: str, path: str = ".", glob: str | None = None) -> str:
        """The lines that match a Python regular expression."""
        return self._find(path, glob, pattern)

    def _find(self, path: str, glob: str | None, pattern: str | None) -> str:
        root = self._root
        asked = {"root": root.path, "hidden": root.hidden, "path": path, "glob": glob, "pattern": pattern}
        found = subprocess.run(
            [
                programs.PYTHON,
                "-P",
                "-m",
                "missionlog.agents.tools.finder",
            ],  # -P: import nothing from the current directory
            input=json.dumps(asked | {"timeout_s": FIND_TIMEOUT_S}, default=str),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
        if found.returncode == -signal.SIGALRM:
            raise FileError(f"gave up after {FIND_TIMEOUT_S} s; use a simpler pattern, or a narrower path")
        if found.returncode:
            raise FileError(found.stderr.strip().rpartition("\n")[2][:1000])
        return found.stdout

    def _content(self, place: Path) -> bytes:
        with self._root.open(place) as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise FileError(f"{place} is larger than 16 MiB; use the shell on it")
        if b"\0" in content:
            raise FileError(f"{place} is a binary file; use the shell on it")
        return content

    def _changeable(self, path: str) -> Path:
        with explained(path):
            place = self._root.locate(path)
        root = self._root.path
        if ".git" in (step.lower() for step in (*Path(path).parts, *place.parts)):
            raise FileError(f"{path} is inside .git, which cannot be changed")
        hooks = repositories.hooks_directory(root, self._data)
        if hooks and hooks != root and (root / place).is_relative_to(hooks):
            raise FileError(f"{path} is among the repository's git hooks, which cannot be changed")
        if any(is_bare(root / step.parent, adding=step.name) for step in (place, *place.parents[:-1])):
            raise FileError(f"{path} is, or would be, inside a bare git repository, which cannot be changed")
        if any((root / place).is_relative_to(own) for own in programs.installed_in(root)):
            raise FileError(f"{path} is in the installation that missionlog runs from, which cannot be changed")
        if place.name == "HEAD":
            raise FileError("a file named HEAD cannot be written, as it can make a directory a git repository")
        return place

    def _replace(self, place: Path, content: bytes) -> None:
        """By renaming, so that no reader sees half a file and no hard link carries the change elsewhere."""
        draft = f".missionlog-{secrets.token_hex(8)}"
        with self._root.folder(place.parent, make=True) as folder:
            try:
                with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder), "wb") as file:
                    file.write(content)
                    with suppress(FileNotFoundError):
                        old = os.stat(place.name, dir_fd=folder, follow_symlinks=False)
                        os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode) & 0o777)
                os.rename(draft, place.name, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=folder)


def _uses_crlf(content: bytes) -> bool:
    return 0 < content.count(b"\r\n") == content.count(b"\n")


def _with_crlf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
