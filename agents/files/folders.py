"""Where each mission's files are kept in the data directory, and what is done to those as a whole. Each call blocks."""

import json
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from missionlog.agents.environment import programs
from missionlog.agents.files.journal import Journal, MergeLog


def recover(data: Path, log: MergeLog) -> None:
    """Finishes or drops each merge that a crash cut short. Call it when the engine starts."""
    for journal in Journal.unfinished(data.resolve()):
        with journal.lock():
            journal.recover(log)


def purge(data: Path, workspace: str, mission: str) -> None:
    """Removes all that is kept here for the mission, but not its directory. No copy of it may be open."""
    for journal in Journal.unfinished(data.resolve()):
        with journal.lock():
            journal.forget(workspace, mission)
    programs.remove_tree(folder_of(data, workspace, mission))
    note_of(data, workspace, mission).unlink(missing_ok=True)


def noted_in_use(data: Path) -> list[tuple[str, str, Path]]:
    """The workspace, id and directory of each mission whose jobs have left files here."""
    found = []
    for note in data.glob("files-in-use/*"):
        with suppress(FileNotFoundError, ValueError):  # it has just been cleared, or is being written
            workspace, mission, directory = json.loads(note.read_bytes())
            found.append((workspace, mission, Path(directory)))
    return found


def note_of(data: Path, workspace: str, mission: str) -> Path:
    return data / "files-in-use" / _name_of(workspace, mission)


def folder_of(data: Path, workspace: str, mission: str) -> Path:
    return data.resolve() / "files" / _name_of(workspace, mission)


def _name_of(workspace: str, mission: str) -> str:
    return sha256(f"{workspace}\0{mission}".encode()).hexdigest()[:32]
