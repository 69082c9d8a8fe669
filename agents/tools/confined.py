"""Opens files under one directory, whatever a command that runs at the same time does to the links in it."""

import errno
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

from missionlog.agents.environment.output import Mask
from missionlog.agents.secrets.known import Secrets
from missionlog.store.errors import raise_if_host_fault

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


class Root:
    def __init__(self, view: View, data: Path, secrets: Secrets | None = None) -> None:
        self.view, self.secrets, data = view, secrets, data.resolve()
        self.hidden = data.relative_to(view.origin) if data.is_relative_to(view.origin) else None

    def mount_of(self, place: Path) -> tuple[Mount, Path]:
        """What holds the place, and its path in there."""
        for top in (place, *place.parents):
            if top in self.view.mounts:
                return self.view.mounts[top], place.relative_to(top)
        return Mount(self.view.real, is_writable=True), place

    def real(self, place: Path) -> Path:
        mount, rest = self.mount_of(place)
        return mount.source / rest

    def locate(self, name: str) -> Path:
        """Where `name` really is, relative to the root. Links are followed here, and never afterwards."""
        found = self._resolved(name)
        if not found.is_relative_to(self.view.shown):
            raise FileError(f"{name} is outside the working directory, or is a link that leads out of it")
        place = found.relative_to(self.view.shown)
        if self.hidden and place.is_relative_to(self.hidden):
            raise FileError(f"{name} is in missionlog's own data directory")
        return place

    def _resolved(self, name: str) -> Path:
        """As `realpath` would give it to a command."""
        if "\0" in name:
            raise ValueError("embedded null byte")
        shown, links = self.view.shown, 0
        found, steps = shown, list(reversed(Path(name).parts))
        while steps:
            step = steps.pop()
            following = found.parent if step == ".." else found / step
            real = self.real(following.relative_to(shown)) if following.is_relative_to(shown) else following
            if not os.path.islink(real):
                found = following
            elif (links := links + 1) > MAX_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
            else:
                steps += reversed(real.readlink().parts)
        return found

    @contextmanager
    def folder(self, place: Path, *, make: bool = False) -> Iterator[int]:
        """A descriptor of the directory, reached one step at a time so that no step can be a link."""
        self.view.real.mkdir(parents=True, exist_ok=True)
        mount, place = self.mount_of(place)
        descriptor = os.open(mount.source, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for step in place.parts:
                if make:
                    with suppress(FileExistsError):
                        os.mkdir(step, dir_fd=descriptor)
                outer = descriptor
                descriptor = os.open(step, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=outer)
                os.close(outer)
            yield descriptor
        finally:
            os.close(descriptor)

    def open(self, place: Path) -> BinaryIO:
        """For a file of the person's that holds secrets, it gives the stand-in or, once opened, the masked text."""
        file = self._open(place)
        if not self.secrets or not self._may_hold_secrets(self.secrets, place, file):
            return file
        with file:
            content = file.read()
        stand_in = self.secrets.stand_in(str(place), content)
        if stand_in and self.secrets.is_opened(str(place)):
            return BytesIO(Mask({}, self.secrets.masked_values()).text(content.decode(errors="replace")).encode())
        return BytesIO(stand_in.content if stand_in else content)

    def holds_secrets(self, place: Path) -> bool:
        if not self.secrets:
            return False
        with suppress(OSError, FileError), self._open(place) as file:
            if self._may_hold_secrets(self.secrets, place, file):
                return self.secrets.stand_in(str(place), file.read()) is not None
        return self.real(place).parent == self.secrets.folder

    def _may_hold_secrets(self, secrets: Secrets, place: Path, file: BinaryIO) -> bool:
        """What lies in a private copy is the agent's own, or has been looked at already."""
        is_persons = self.real(place) == self.view.origin / place
        return is_persons and secrets.may_be_in(str(place), os.fstat(file.fileno()).st_size)

    def _open(self, place: Path) -> BufferedReader:
        if place in self.view.mounts:
            return open_regular(self.real(place))
        with self.folder(place.parent) as folder:
            return open_regular(place.name or ".", folder)


def open_regular(name: str | Path, folder: int | None = None) -> BufferedReader:
    """For reading. It follows no link in the last step, and does not wait for a FIFO's writer."""
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    mode = os.fstat(descriptor).st_mode
    if not stat.S_ISREG(mode):
        os.close(descriptor)
        raise FileError(f"{name} is a directory" if stat.S_ISDIR(mode) else f"{name} is not a regular file")
    return os.fdopen(descriptor, "rb")


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise_if_host_fault(error)
        raise FileError(f"{name[:500]}: {error.strerror}") from None
    except ValueError as error:  # a NUL in a path, or text that is not valid Unicode
        raise FileError(f"{name[:500]!r}: {error}") from None
