"""Reading a file that a mission never changed, and that is therefore in its directory but not in the log."""

import os
import stat
from pathlib import Path
from typing import BinaryIO

from missionlog.agents.files.disk import Disk, unless_gone
from missionlog.agents.files.recorded_files import RecordedFiles
from missionlog.domain.mission.files import paths
from missionlog.domain.shared.errors import Conflict, Forbidden, NotFound


def open_unchanged(files: RecordedFiles, data: Path, path: str) -> BinaryIO:
    """It blocks. `data` is the data directory, which a mission's directory may hold."""
    disk = Disk(files.directory.resolve(), files.on_disk.contents)
    if disk.root in data.resolve().parents and data.resolve() in disk.place(path).parents:
        raise Forbidden(f"{path!r} is among missionlog's own files, which are not served")
    try:
        for step in [*paths.parents(path), path]:
            if (status := disk.status(step)) and stat.S_ISLNK(status.st_mode):
                raise Conflict(f"{step!r} is a link, and a download follows none")
        if status and not stat.S_ISREG(status.st_mode):
            raise Conflict(f"{path!r} is not an ordinary file")
        parent, name = paths.split(path)
        with unless_gone(), disk.folder(parent) as folder:
            return open(os.open(paths.to_bytes(name), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb")
    except PermissionError:
        raise Conflict(f"the server may not read {path!r}") from None
    raise NotFound(f"the mission's directory has no file {path!r}")
