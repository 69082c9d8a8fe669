"""The model's file tools. Each blocks, so call it in a pool. Each answers with bounded text or raises `FileError`."""

import json
import os
import signal
import stat
import subprocess
from bisect import bisect_right
from codecs import BOM_UTF8
from contextlib import suppress
from io import BytesIO
from itertools import accumulate, islice
from pathlib import Path
from secrets import token_hex

from missionlog.agents.environment import programs
from missionlog.agents.files import git, local_disks
from missionlog.agents.files.disk import from_os
from missionlog.agents.secrets.known import Secrets
from missionlog.agents.tools.confined import FileError, FileRead, Root, View, explained
from missionlog.agents.tools.finder import MAX_FILE_BYTES, text_of
from missionlog.agents.tools.seen import Seen
from missionlog.domain.mission.files import paths
from missionlog.store.errors import HostFault

READ_LINES = 2_000
ANSWER_CHARS = 30_000
QUICK_BYTES = 2**16
LINE_CHARS = 2_000
FIND_TIMEOUT_S = 20
FIND_NICENESS = 10  # a search gives way to the engine and to commands


class Files:
    def __init__(
        self,
        view: View,
        data: Path,
        *,
        is_writable: bool = True,
        seen: Seen | None = None,
        secrets: Secrets | None = None,
    ) -> None:
        self._root, self._data, self._is_writable, self._seen = Root(view, data, secrets), data, is_writable, seen
        self._written: set[str] = set()

    def take_written(self) -> set[str]:
        """The paths that these tools have changed since the last time, as they are recorded."""
        written, self._written = self._written, set()
        return written

    def content(self, path: str) -> bytes:
        """The whole file, of any kind, as it is."""
        with explained(path):
            return self._whole(self._root.locate(path)).content

    def is_quick_to_read(self, path: str) -> bool:
        """If so, handing the read to a thread would cost more than the read does. This does not block."""
        with suppress(OSError, ValueError):
            if local_disks.are_all_local():
                found = self._root.glance(path)
                return stat.S_ISREG(found.st_mode) and found.st_size <= QUICK_BYTES
        return False

    def read(self, path: str, offset: int = 1, limit: int | None = None, max_chars: int = ANSWER_CHARS) -> str:
        """A run of numbered lines from line `offset`, and where to go on if the file has more."""
        if offset < 1 or (limit is not None and limit < 1):
            raise FileError("offset and limit count lines, and start at 1")
        with explained(path):
            found = self._text(place := self._root.locate(path))
            self._note_seen(place, found)
        content = found.content
        if content in (b"", BOM_UTF8):
            return "[the file is empty]"
        count = content.count(b"\n") + (not content.endswith(b"\n"))
        if offset > count:
            raise FileError(f"{path} has only {count} lines")
        width, wanted = min(LINE_CHARS, max_chars), min(limit or READ_LINES, max_chars)
        numbered = [
            f"{number}\t{line}" if len(line) <= width else f"{number}\t{_cut(line, width)}"
            for number, line in enumerate(_lines(content, offset - 1, wanted), offset)
        ]
        shown = _as_many_as_fit(numbered, max_chars)
        if (following := offset + len(shown)) <= count:
            shown.append(f"[… lines {following} to {count} omitted: read on with offset={following}]")
        return "\n".join(shown)

    def write(self, path: str, content: str) -> str:
        place = self._changeable(path)
        with explained(path):
            new = meant = content.encode()
            with suppress(FileNotFoundError):
                was = self._root.read(place, MAX_FILE_BYTES).content
                meant = _with_bom_of(was, _with_crlf(new) if _uses_crlf(was) else new)
                new = self._seen.merged(from_os(place), was, meant) if self._seen else meant
            self._replace(place, new)
            self._note_written(place, meant)
        kept = ", keeping what somebody else has changed in it since you read it" if new != meant else ""
        return f"wrote {len(new):,} bytes to {path}{kept}"

    def edit(self, path: str, old: str, new: str, replace_all: bool = False) -> str:
        """Works on bytes, so the rest of a file in another encoding is left as it is."""
        if not old or old == new:
            raise FileError("the old text must not be empty, and must differ from the new text")
        place = self._changeable(path)
        with explained(path):
            content, before, after = self._text(place).content, old.encode(), new.encode()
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
            self._replace(place, edited := _with_bom_of(content, content.replace(before, after)))
            if self._seen and self._seen.is_current(from_os(place), content):
                self._note_written(place, edited)
        return f"replaced {count} {'occurrences' if count > 1 else 'occurrence'} in {path}"

    def list(self, path: str = ".", glob: str | None = None, max_chars: int = ANSWER_CHARS) -> str:
        """One directory's entries or, with a glob, the files that match at any depth."""
        return self._find(path, glob, None, max_chars)

    def search(self, pattern: str, path: str = ".", glob: str | None = None, max_chars: int = ANSWER_CHARS) -> str:
        """The lines that match a Python regular expression."""
        return self._find(path, glob, pattern, max_chars)

    def _find(self, path: str, glob: str | None, pattern: str | None, max_chars: int) -> str:
        view = self._root.view
        mounts = {str(place): mount.source for place, mount in view.mounts.items()}
        query: dict[str, object] = {
            "real": view.real,
            "shown": view.shown,
            "origin": view.origin,
            "mounts": mounts,
            "data": self._data,
        }
        if secrets := self._root.secrets:
            query["secrets"] = {"contents": secrets.contents, "opened": secrets.opened}
        query |= {"path": path, "glob": glob, "pattern": pattern}
        query_json = json.dumps({**query, "max_chars": max_chars, "timeout_s": FIND_TIMEOUT_S}, default=str)
        with subprocess.Popen(
            [programs.PYTHON, "-P", "-m", "missionlog.agents.tools.finder"],  # -P: nothing from the current directory
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            process_group=0,  # a Ctrl-C passes it by; in a new session, Linux would not weigh its niceness against ours
        ) as finder:
            with suppress(OSError):  # it has ended, or the engine itself runs at a lower priority still
                os.setpriority(os.PRIO_PROCESS, finder.pid, FIND_NICENESS)
            found, complaint = finder.communicate(query_json)
        cause = complaint.strip().rpartition("\n")[2][:1000]
        if finder.returncode == -signal.SIGALRM:
            raise FileError(f"gave up after {FIND_TIMEOUT_S} s; use a simpler pattern, or a narrower path")
        if finder.returncode == os.EX_TEMPFAIL:
            raise HostFault(cause)
        if finder.returncode:
            raise FileError(cause)
        return found

    def _note_seen(self, place: Path, found: FileRead) -> None:
        if self._seen and not found.holds_secrets and not any(map(paths.is_git, place.parts)):
            self._seen.note(from_os(place), found.content, found.mode)

    def _note_written(self, place: Path, content: bytes) -> None:
        if self._seen:
            self._note_seen(place, self._root.read(place, 0)._replace(content=content))

    def _whole(self, place: Path) -> FileRead:
        found = self._root.read(place, MAX_FILE_BYTES + 1)
        if len(found.content) > MAX_FILE_BYTES:
            raise FileError(f"{place} is larger than 16 MiB; use the shell on it")
        return found

    def _text(self, place: Path) -> FileRead:
        found = self._whole(place)
        if b"\0" in found.content:
            raise FileError(f"{place} is a binary file; use the shell on it")
        return found

    def _changeable(self, path: str) -> Path:
        with explained(path):
            place = self._root.locate(path)
        root = self._root.view.origin  # git is never asked about a copy, whose settings may be a command's
        if not self._is_writable:
            raise FileError("these files can only be read")
        if ".git" in (step.lower() for step in (*Path(path).parts, *place.parts)):
            raise FileError(f"{path} is inside .git, which cannot be changed")
        hooks = git.hooks_directory(root)
        if hooks and hooks != root and (root / place).is_relative_to(hooks):
            raise FileError(f"{path} is among the repository's git hooks, which cannot be changed")
        if any(self._would_be_bare(step) for step in (place, *place.parents[:-1])):
            raise FileError(f"{path} is, or would be, inside a bare git repository, which cannot be changed")
        if any((root / place).is_relative_to(own) for own in programs.installed_in(root)):
            raise FileError(f"{path} is in the installation that missionlog runs from, which cannot be changed")
        if place.name == "HEAD":
            raise FileError("a file named HEAD cannot be written, as it can make a directory a git repository")
        if self._root.holds_secrets(place):
            raise FileError(f"{path} holds secrets, so it cannot be changed; say in your summary what it needs")
        if not self._root.mount_of(place)[0].is_writable:
            raise FileError(f"{path} is read-only, as it is among installed tools or data too large to record")
        if not place.name:
            raise FileError(f"{path} is a directory")
        with explained(path):
            paths.valid_path(from_os(place))
        return place

    def _would_be_bare(self, added: Path) -> bool:
        folder = self._root.real(added.parent)
        return paths.is_bare_repository(lambda name: name == added.name or os.path.lexists(folder / name))

    def _replace(self, place: Path, content: bytes) -> None:
        """By renaming, so that no reader sees half a file and no hard link carries the change elsewhere."""
        draft = f".missionlog-{token_hex(8)}"
        with self._root.folder(place.parent, make=True) as folder:
            try:
                with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder), "wb") as file:
                    file.write(content)
                    with suppress(FileNotFoundError):
                        old = os.stat(place.name, dir_fd=folder, follow_symlinks=False)
                        os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode) & 0o777)
                os.rename(draft, place.name, src_dir_fd=folder, dst_dir_fd=folder)
                self._written.add(from_os(place))
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=folder)


def _lines(content: bytes, skipped: int, count: int) -> list[str]:
    """Only those that are wanted: a list of millions of short lines is many times the size of their file."""
    wanted = b"".join(islice(BytesIO(content.removeprefix(BOM_UTF8)), skipped, skipped + count))
    return text_of(wanted).removesuffix("\n").split("\n")


def _as_many_as_fit(lines: list[str], max_chars: int) -> list[str]:
    """One at least."""
    if sum(map(len, lines)) + len(lines) <= max_chars:
        return lines
    sizes = list(accumulate(len(line) + 1 for line in lines))
    return lines[: max(1, bisect_right(sizes, max_chars))]


def _cut(line: str, width: int) -> str:
    return f"{line[:width]} [… {len(line) - width:,} characters omitted]"


def _with_bom_of(old: bytes, new: bytes) -> bytes:
    """`read` does not show a byte-order mark, so the model's text has none."""
    return BOM_UTF8 + new.removeprefix(BOM_UTF8) if old.startswith(BOM_UTF8) else new


def _uses_crlf(content: bytes) -> bool:
    return 0 < content.count(b"\r\n") == content.count(b"\n")


def _with_crlf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
