"""Opens files under one directory, whatever a command that runs at the same time does to the links in it."""

import errno
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple

from missionlog.agents.environment.output import Mask
from missionlog.agents.secrets.known import MAX_SECRET_BYTES, Secrets
from missionlog.store.errors import raise_if_host_fault

TO_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK  # it follows no link, and does not wait for a FIFO's writer
MAX_LINKS = 40  # in one path, as the kernel allows


class FileError(Exception):
    """Its text is for the model: what went wrong, and what would work."""


class Mount(NamedTuple):
    source: Path
    is_writable: bool


class View(NamedTuple):
    """A working directory as commands see it. No path here leads through a link."""

    real: Path  # where its files lie on this host
    shown: Path  # the path that commands know it by
    origin: Path  # the mission's directory, of which it may be a copy
    mounts: Mapping[Path, Mount] = {}  # the parts that lie elsewhere, by their relative paths
    outside: Mapping[Path, Path] = {}  # what git needs to read beside it, by the path in a sandbox

    @classmethod
    def of(cls, directory: Path) -> "View":
        real = directory.resolve()
        return cls(real, real, real)


class FileRead(NamedTuple):
    content: bytes  # as an agent may see it
    mode: int
    holds_secrets: bool = False


class Root:
    """A place is a path relative to the root. Inside, paths are strings, as `Path` would cost more than a read does."""

    def __init__(self, view: View, data: Path, secrets: Secrets | None = None) -> None:
        self.view, self.secrets, data = view, secrets, data.resolve()
        self.hidden = data.relative_to(view.origin) if data.is_relative_to(view.origin) else None
        self._shown = os.path.join(view.shown, "")
        self._top = Mount(view.real, is_writable=True)
        self._mounts = {str(place): mount for place, mount in view.mounts.items()}

    def mount_of(self, place: Path | str) -> tuple[Mount, str]:
        """What holds the place, and its path in there."""
        top = place = os.fspath(place)
        while self._mounts and top:
            if top in self._mounts:
                return self._mounts[top], place[len(top) + 1 :]
            top = top.rpartition("/")[0]
        return self._top, "" if place == "." else place

    def _real(self, place: Path | str) -> str:
        mount, rest = self.mount_of(place)
        return os.path.join(mount.source, rest) if rest else str(mount.source)

    def real(self, place: Path) -> Path:
        return Path(self._real(place))

    def glance(self, name: str) -> os.stat_result:
        """Good only for a guess at the cost of a read, as it does not check where the name leads."""
        return os.lstat(self._real(name.removeprefix(self._shown)))

    def locate(self, name: str) -> Path:
        """Where `name` really is, relative to the root. Links are followed here, and never afterwards."""
        found = self._resolved(name)
        if not found.startswith(self._shown):
            raise FileError(f"{name} is outside the working directory, or is a link that leads out of it")
        place = Path(found.removeprefix(self._shown))
        if self.hidden and place.is_relative_to(self.hidden):
            raise FileError(f"{name} is in missionlog's own data directory")
        return place

    def _resolved(self, name: str) -> str:
        """As `realpath` would give it to a command, with a slash at the end."""
        if "\0" in name:
            raise ValueError("embedded null byte")
        shown, links = self._shown, 0
        found, steps = "/" if name.startswith("/") else shown, name.split("/")[::-1]
        while steps:
            if (step := steps.pop()) in ("", "."):
                continue
            if step == "..":
                found = os.path.join(os.path.dirname(found[:-1]) or "/", "")
                continue
            following = found + step
            real = self._real(following.removeprefix(shown)) if following.startswith(shown) else following
            if f"{following}/" == shown or not os.path.islink(real):
                found = f"{following}/"
            elif (links := links + 1) > MAX_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
            else:
                target = os.readlink(real)
                found = "/" if target.startswith("/") else found
                steps += target.split("/")[::-1]
        return found

    @contextmanager
    def folder(self, place: Path | str, *, make: bool = False) -> Iterator[int]:
        """A descriptor of the directory, reached one step at a time so that no step can be a link."""
        mount, rest = self.mount_of(place)
        try:
            descriptor = os.open(mount.source, os.O_RDONLY | os.O_DIRECTORY)
        except FileNotFoundError:  # a command may have removed it
            self.view.real.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(mount.source, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for step in filter(None, rest.split("/")):
                if make:
                    with suppress(FileExistsError):
                        os.mkdir(step, dir_fd=descriptor)
                outer = descriptor
                descriptor = os.open(step, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=outer)
                os.close(outer)
            yield descriptor
        finally:
            os.close(descriptor)

    def read(self, place: Path | str, most_bytes: int) -> FileRead:
        """For a file of the person's that holds secrets, it gives the stand-in or, once opened, the masked text."""
        secrets, path = self.secrets, os.fspath(place)
        # What lies in a private copy is the agent's own, or has been looked at already.
        is_persons = self._real(path) == os.path.join(self.view.origin, path)
        descriptor, status = self._open(path)
        try:
            is_examined = secrets is not None and is_persons and secrets.may_be_in(path, status.st_size)
            content = _read_up_to(descriptor, status, MAX_SECRET_BYTES if is_examined else most_bytes)
        finally:
            os.close(descriptor)
        stand_in = secrets.stand_in(path, content) if secrets and is_examined else None
        if secrets and stand_in and secrets.is_opened(path):
            content = Mask({}, secrets.masked_values()).text(content.decode(errors="replace")).encode()
        elif stand_in:
            content = stand_in.content
        return FileRead(content[:most_bytes], stat.S_IMODE(status.st_mode), bool(stand_in) or self._is_stand_in(path))

    def holds_secrets(self, place: Path) -> bool:
        with suppress(OSError, FileError):
            return self.read(place, 0).holds_secrets
        return self._is_stand_in(str(place))

    def _is_stand_in(self, path: str) -> bool:
        return self.secrets is not None and os.path.dirname(self._real(path)) == str(self.secrets.folder)

    def _open(self, path: str) -> tuple[int, os.stat_result]:
        if path in self._mounts:
            return _regular_descriptor(self._real(path))
        parent, _, name = path.rpartition("/")
        with self.folder(parent) as folder:
            return _regular_descriptor(name, folder)


def _regular_descriptor(name: str | Path, folder: int | None = None) -> tuple[int, os.stat_result]:
    descriptor = os.open(name, TO_READ, dir_fd=folder)
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        os.close(descriptor)
        raise FileError(f"{name} is a directory" if stat.S_ISDIR(status.st_mode) else f"{name} is not a regular file")
    return descriptor, status


def open_regular(name: str | Path) -> BufferedReader:
    return os.fdopen(_regular_descriptor(name)[0], "rb")


def _read_up_to(descriptor: int, status: os.stat_result, most_bytes: int) -> bytes:
    """One call, unless the file is not of the size that it claimed."""
    content = os.read(descriptor, min(status.st_size + 1, most_bytes))
    if len(content) in (status.st_size, most_bytes):
        return content
    with open(descriptor, "rb", closefd=False) as rest:
        return content + rest.read(most_bytes - len(content))


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise_if_host_fault(error)
        raise FileError(f"{name[:500]}: {error.strerror}") from None
    except ValueError as error:  # a NUL in a path, or text that is not valid Unicode
        raise FileError(f"{name[:500]!r}: {error}") from None
