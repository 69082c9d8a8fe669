"""How a live process tells others on this machine about itself.

An advert is a file that its writer keeps locked. The kernel frees the lock however the process ends, so a stale one
is never believed. Readers take shared locks, which `filelock` lacks, so that they do not mistake each other for it.
"""

import fcntl
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def advertise(directory: Path, text: str) -> Iterator[None]:
    directory.mkdir(parents=True, exist_ok=True)
    draft = directory / secrets.token_hex(8)
    announcement = draft.with_suffix(".live")
    with draft.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(text)
        file.flush()
        draft.rename(announcement)  # only now, so that nobody sees it unlocked or half written
        try:
            yield
        finally:
            announcement.unlink(missing_ok=True)


def advertised(directory: Path) -> list[str]:
    texts = []
    for announcement in sorted(directory.glob("*.live")):
        with suppress(FileNotFoundError), announcement.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                texts.append(file.read())
            else:
                announcement.unlink()
    return texts
