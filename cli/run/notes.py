"""What the command line keeps about a mission, in `runs/ID` under the data directory."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from missionlog.app.location import Location
from missionlog.cli.local.announcements import advertise, advertised


class Notes:
    def __init__(self, location: Location, mission_id: str) -> None:
        self._folder = location.home / "runs" / mission_id
        self._left = self._folder / "left"

    def _made(self, file: Path) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        return file

    @property
    def log(self) -> Path:
        """The output of a detached run."""
        return self._made(self._folder / "log")

    def driving(self, url: str) -> AbstractContextManager[None]:
        return advertise(self._folder, url)

    def driver(self) -> str | None:
        """The address of a live command whose own engine runs the mission."""
        return next(iter(advertised(self._folder)), None)

    def save_patch(self, pieces: Iterable[bytes]) -> Path:
        draft = self._made(self._folder / f"changes.{os.getpid()}")
        with draft.open("wb") as file:
            file.writelines(pieces)
        return draft.replace(draft.with_suffix(".diff"))

    @property
    def was_left_in_order(self) -> bool:
        """The last command that followed it was not killed, so its user knows how things stood."""
        return self._left.exists()

    def arrive(self) -> None:
        self._left.unlink(missing_ok=True)

    def leave(self) -> None:
        self._made(self._left).touch()
