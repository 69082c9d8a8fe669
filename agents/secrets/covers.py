"""The stand-ins that a private copy shows in place of files with secrets. All of it blocks."""

import json
import os
from collections import deque
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from missionlog.agents.secrets import names
from missionlog.agents.secrets.known import Secrets, read_regular
from missionlog.agents.secrets.stand_ins import NOTE

MAX_SEARCHED = 200_000  # entries of one folder that is not recorded, nearest first
_INSTALLED = {"node_modules", "site-packages"}  # their keys are their authors' own test data
_HISTORY = {"objects", "refs", "logs", "lfs", "rr-cache"}


def cover_for(secrets: Secrets, path: str, place: Path) -> Path | None:
    """The file to show at `path`, or None if the one at `place` may be seen."""
    content = read_regular(place)
    if content is None:
        return secrets.keep("unreadable", NOTE.encode())
    secrets.note(path, content)
    stand_in = None if secrets.is_opened(path) else secrets.stand_in(path, content)
    return secrets.keep(sha256(stand_in.content).hexdigest(), stand_in.content) if stand_in else None


def covers_inside(secrets: Secrets, path: str, folder: Path, *, is_deep: bool = True) -> dict[str, Path]:
    """For a folder that is shown as it is, by their paths in it. It is searched once for a mission, by name."""
    listed = secrets.folder / f"inside-{sha256(os.fsencode(folder)).hexdigest()}"
    found: list[str] = json.loads(listed.read_bytes()) if listed.exists() else _search(path, folder, is_deep)
    secrets.keep(listed.name, json.dumps(found).encode())
    return _covers(secrets, path, folder, found)


def cover_in_copy(secrets: Secrets, path: str, copy: Path) -> None:
    """For build output that has just been copied, in which a build may have put a `.env`."""
    for inner, cover in _covers(secrets, path, copy, _search(path, copy, is_deep=True)).items():
        (copy / inner).unlink()
        (copy / inner).write_bytes(cover.read_bytes())


def _covers(secrets: Secrets, path: str, folder: Path, found: list[str]) -> dict[str, Path]:
    present = [inner for inner in found if is_plain_file(folder / inner)]
    return {inner: cover for inner in present if (cover := cover_for(secrets, f"{path}/{inner}", folder / inner))}


def is_plain_file(place: Path) -> bool:
    """No link leads to it."""
    return os.path.isfile(place) and os.path.realpath(place) == str(place)


def _search(path: str, folder: Path, is_deep: bool) -> list[str]:
    found, waiting, room = [], deque([] if folder.name in _INSTALLED else [""]), MAX_SEARCHED
    while waiting and room > 0:
        parent = waiting.popleft()
        skipped = _HISTORY if os.path.exists(folder / parent / "HEAD") else _INSTALLED
        with suppress(OSError), os.scandir(folder / parent) as entries:
            for entry in entries:
                room -= 1
                if not entry.is_dir(follow_symlinks=False):
                    found += [parent + entry.name] if names.kind_of(f"{path}/{parent}{entry.name}") else []
                elif is_deep and entry.name not in skipped:
                    waiting.append(f"{parent}{entry.name}/")
    return found
