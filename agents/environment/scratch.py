"""Directories in which the engine and a command exchange files. What they hold must not outlast a purge."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from missionlog.agents.environment import programs


class Scratch:
    """It is locked while in use. The kernel frees the lock however the engine ends."""

    def __init__(self, data: Path) -> None:
        (data / "scratch").mkdir(parents=True, exist_ok=True)
        self.path = Path(mkdtemp(dir=data.resolve() / "scratch"))
        self._lock = os.open(self.path, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)

    def remove(self) -> None:
        programs.remove_tree(self.path)
        os.close(self._lock)


def remove_abandoned(data: Path) -> None:
    for path in data.glob("scratch/*"):
        with suppress(OSError):  # it is in use, or gone
            if os.listdir(path):  # an empty one may be about to be locked
                lock = os.open(path, os.O_RDONLY)
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    programs.remove_tree(path)
                finally:
                    os.close(lock)
