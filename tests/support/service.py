"""What the real servers that tests start have in common."""

import shutil
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self


class Service(ABC):
    """Serves on 127.0.0.1 inside a `with` block, from a directory of its own. Its ports and data survive a restart."""

    def __enter__(self) -> Self:
        self._home = Path(tempfile.mkdtemp(prefix=f"missionlog-{type(self).__name__.lower()}-"))
        self._data, self._log = self._home / "data", self._home / "server.log"
        try:
            self._prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.stop(immediate=True)
        finally:
            shutil.rmtree(self._home, ignore_errors=True)

    @abstractmethod
    def _prepare(self) -> None:
        """Makes its settings and an empty store."""

    @abstractmethod
    def start(self) -> None:
        """Returns once it serves clients."""

    @abstractmethod
    def stop(self, immediate: bool = False) -> None:
        """If it runs. An immediate stop is a crash, which the next start has to recover from."""

    def restart(self, immediate: bool = False) -> None:
        self.stop(immediate)
        self.start()


def run(argv: Sequence[str | Path], log: Path | None = None, **options: Any) -> None:
    """A failure shows what the program printed, and the end of `log`."""
    result = subprocess.run(argv, capture_output=True, text=True, **options)
    if result.returncode != 0:
        logged = log.read_text(errors="replace") if log and log.exists() else ""
        raise RuntimeError(f"{argv[0]} failed:\n{result.stdout[-3000:]}{result.stderr[-3000:]}{logged[-2000:]}")
