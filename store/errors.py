"""What can go wrong under the engine: with the database, with what it holds, or with the machine."""

import errno
import os
from pathlib import Path

DISK_FULL = "the disk is full"
NO_MEMORY = "the host is out of memory"
NO_PROCESSES = "the host cannot start more processes"
_CAUSES: dict[int | None, str] = {
    errno.ENOSPC: DISK_FULL,
    errno.EDQUOT: "the disk quota is used up",
    errno.EMFILE: "the process is out of file descriptors",
    errno.ENFILE: "the host is out of file descriptors",
    errno.ENOMEM: NO_MEMORY,
    errno.EAGAIN: NO_PROCESSES,  # what `fork` gives
}
_SQLITE_ON_A_FULL_DISK = ("SQLITE_FULL", "SQLITE_IOERR")  # a quota, or a limit on file size, gives the second


class Unavailable(Exception):
    """The database cannot be reached or written to. Nothing was changed."""


class Uncertain(Unavailable):
    """The connection broke during a commit, which may or may not have landed."""


class Undecodable(Exception):
    """Stored data that this version must not guess at: it is damaged, or comes from a newer one."""


class HostFault(Unavailable):
    """This machine lacks room, descriptors, memory or processes. No mission is to blame.

    Its text names no path, as anybody may be shown it. `place` is a directory on the disk that is full, if known.
    """

    def __init__(self, cause: str, place: Path | None = None) -> None:
        super().__init__(cause)
        self.place = place


def host_fault_in(error: BaseException) -> HostFault | None:
    """The fault of the host that the error is a sign of, if it is one."""
    if isinstance(error, HostFault):
        return error
    if isinstance(error, OSError) and error.errno in _CAUSES:
        return HostFault(_CAUSES[error.errno])
    if getattr(error, "sqlite_errorname", "").startswith(_SQLITE_ON_A_FULL_DISK):
        return HostFault(DISK_FULL)
    if isinstance(error, MemoryError):
        return HostFault(NO_MEMORY)
    if isinstance(error, RuntimeError) and "can't start new thread" in str(error):
        return HostFault(NO_PROCESSES)
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, map(host_fault_in, error.exceptions)), None)
    return None


def raise_if_host_fault(error: BaseException, place: Path | None = None) -> None:
    """For a handler that would otherwise hold the error against a mission."""
    if fault := host_fault_in(error):
        raise HostFault(str(fault), fault.place or place) from error


def says_disk_is_full(text: str) -> bool:
    """In the words of the C library, which most programs pass on, or of SQLite."""
    return any(words in text for words in (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "or disk is full"))
