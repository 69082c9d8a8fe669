"""Opens files under one directory, whatever a command that runs at the same time does to the links in it."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path

from missionlog.store.errors import raise_if_host_fault


class FileError(Exception):
    """Its text is for the model: what went wrong, and what would work."""


class Root:
    def __init__(self, path: Path, hidden: Path | None = None) -> None:
        self.path = path.resolve()
        self.hidden = hidden.resolve() if hidden and hidden.resolve().is_relative_to(self.path) else None

    def locate(self, name: str) -> Path:
        """Where `name` really is, relative to the root. Links are followed here, and never afterwards."""
        real = Path(os.path.realpath(self.path / name))
        if not real.is_relative_to(self.path):
            raise FileError(f"{name} is outside the working directory, or is a link that leads out of it")
        if self.hidden and real.is_relative_to(self.hidden):
            raise FileError(f"{name} is in missionlog's own data directory")
        return real.relative_to(self.path)

    @contextmanager
    def folder(self, place: Path, *, make: bool = False) -> Iterator[int]:
        """A descriptor of the directory, reached one step at a time so that no step can be a link."""
        self.path.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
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

    def open(self, place: Path) -> BufferedReader:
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
