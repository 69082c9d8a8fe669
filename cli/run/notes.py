"""What the command line keeps about a mission, in `runs/ID` under the data directory."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

from missionlog.agents.files import git
from missionlog.app.settings import Settings
from missionlog.cli.local.announcements import advertise, advertised


class Notes:
    def __init__(self, settings: Settings, mission_id: str) -> None:
        self._folder = settings.home / "runs" / mission_id
        self._snapshot, self._left = self._folder / "snapshot", self._folder / "left"
        self._patch = self._folder / "changes.diff"

    def _made(self, file: Path) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        return file

    def _write(self, file: Path, text: str) -> None:
        draft = self._made(file).with_suffix(f".{os.getpid()}")
        draft.write_bytes(text.encode())
        draft.replace(file)

    @property
    def log(self) -> Path:
        """The output of a detached run."""
        return self._made(self._folder / "log")

    def driving(self, url: str) -> AbstractContextManager[None]:
        return advertise(self._folder, url)

    def driver(self) -> str | None:
        """The address of a live command whose own engine runs the mission."""
        return next(iter(advertised(self._folder)), None)

    def keep_snapshot(self, tree: str) -> None:
        if not self._snapshot.exists():
            self._write(self._snapshot, tree)

    def patch(self, workdir: str | None) -> Path | None:
        """What an ended mission changed. It is taken once, so that later edits do not count as the mission's."""
        if not workdir or not self._snapshot.exists():
            return None
        if not self._patch.exists():
            self._write(self._patch, git.diff_since(Path(workdir), self._snapshot.read_text()))
        return self._patch

    @property
    def was_left_in_order(self) -> bool:
        """The last command that followed it was not killed, so its user knows how things stood."""
        return self._left.exists()

    def arrive(self) -> None:
        self._left.unlink(missing_ok=True)

    def leave(self) -> None:
        self._made(self._left).touch()
