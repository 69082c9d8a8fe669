"""Finding a project's instructions for agents in its directory."""

from contextlib import suppress
from pathlib import Path

from missionlog.agents.tools.confined import FileError, Root, View, explained
from missionlog.commands.handlers.instructions import Instructions
from missionlog.domain.mission.files.instructions import MAX_BYTES, NAMES, kept_of


def instructions_in(directory: Path, data: Path) -> Instructions | None:
    """This blocks. A link is followed only to Markdown in the directory, as a cloned one may point at a secret."""
    root = Root(View.of(directory), data)
    for name in NAMES:
        with suppress(FileError), explained(name):
            place = root.locate(name)
            if place.suffix.lower() == ".md" and (text := kept_of(name, root.read(place, MAX_BYTES).content)):
                return Instructions(text, root.real(place).lstat().st_mtime)
    return None
