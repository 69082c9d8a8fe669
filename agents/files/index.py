"""What a tree held at the last look. It is in SQLite, so that it outlasts a crash and takes no memory."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from missionlog.agents.environment import health
from missionlog.domain.mission.files import paths
from missionlog.domain.mission.files.changes import FileChange, FileVersion, Reason, Unrecorded

UNKNOWN = 0  # the stamp of a file that must be read again
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS entries (folder, name, kind, mode, size, sha256, stamp, mtime, PRIMARY KEY (folder, name))
    WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS unrecorded (folder, name, reason, PRIMARY KEY (folder, name)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS reported (change);
"""
_VERSION = "kind, mode, size, sha256"
_INSIDE = "(folder = :path OR (folder >= :path || '/' AND folder < :path || '0'))"  # 0 is the character after /


def stamp_of(status: os.stat_result) -> int:
    """A program can put back a file's size and mtime, but not its ctime."""
    return hash((status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


class TreeIndex:
    """Change it inside `with index.transaction`."""

    def __init__(self, file: Path) -> None:
        self.file = file
        try:
            self.transaction = self._db = sqlite3.connect(file, check_same_thread=False)
            self._db.executescript(_SCHEMA)
        except sqlite3.OperationalError:  # it does not say why a file cannot be opened
            health.must_have_descriptors()
            health.must_have_room([file.parent])
            raise

    def close(self) -> None:
        self._db.close()

    def get(self, path: str) -> FileVersion | None:
        query = f"SELECT {_VERSION} FROM entries WHERE folder = ? AND name = ?"
        return _version(self._db.execute(query, paths.split(path)).fetchone())

    def files(self) -> Iterator[str]:
        return (paths.join(*row) for row in self._db.execute("SELECT folder, name FROM entries WHERE kind = 'file'"))

    def stamps(self, folder: str) -> dict[str, int]:
        return dict(self._db.execute("SELECT name, stamp FROM entries WHERE folder = ?", [folder]))

    def put(self, path: str, version: FileVersion | None, stamp: int = UNKNOWN, mtime_ns: int = 0) -> None:
        if version is None:
            self._db.execute("DELETE FROM entries WHERE folder = ? AND name = ?", paths.split(path))
        else:
            mtime_ns = min(max(mtime_ns, 0), 2**63 - 1)
            row = (*paths.split(path), version.kind, version.mode, version.size, version.sha256, stamp, mtime_ns)
            self._db.execute("REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)

    def forget_stamps(self) -> None:
        self._db.execute("UPDATE entries SET stamp = ?", [UNKNOWN])

    def empty_folder(self, path: str) -> list[FileChange]:
        """Forgets all that is under the path, and gives that as deletions."""
        rows = self._db.execute(f"SELECT folder, name, {_VERSION} FROM entries WHERE {_INSIDE}", {"path": path})
        gone = [FileChange(path=paths.join(*row[:2]), before=_version(row[2:])) for row in rows]
        for table in ("entries", "unrecorded"):
            self._db.execute(f"DELETE FROM {table} WHERE {_INSIDE}", {"path": path})
        return gone

    def with_content(self, sha256: str) -> list[str]:
        rows = self._db.execute("SELECT folder, name FROM entries WHERE sha256 = ? AND kind = 'file'", [sha256])
        return [paths.join(*row) for row in rows]

    def differences(self, wanted: "TreeIndex") -> Iterator[tuple[str, FileVersion | None, int]]:
        """The paths, versions and mtimes that would make this tree as `wanted`, each folder before what it holds."""
        query = f"""
            SELECT folder, name, NULL, NULL, NULL, NULL, 0 FROM main.entries AS here WHERE NOT EXISTS
                (SELECT 1 FROM wanted.entries WHERE folder = here.folder AND name = here.name)
            UNION ALL
            SELECT folder, name, {_VERSION}, mtime FROM wanted.entries AS there WHERE ({_VERSION}) IS NOT
                (SELECT {_VERSION} FROM main.entries WHERE folder = there.folder AND name = there.name)
            ORDER BY folder, name"""
        with closing(sqlite3.connect(self.file)) as reader:  # which does not see what the caller changes meanwhile
            reader.execute("ATTACH ? AS wanted", [str(wanted.file)])
            for row in reader.execute(query):
                yield paths.join(*row[:2]), _version(row[2:6]), row[6]

    def unrecorded(self) -> list[Unrecorded]:
        rows = self._db.execute("SELECT folder, name, reason FROM unrecorded")
        return [Unrecorded(path=paths.join(folder, name), reason=reason) for folder, name, reason in rows]

    def unrecorded_in(self, folder: str) -> set[str]:
        return {name for (name,) in self._db.execute("SELECT name FROM unrecorded WHERE folder = ?", [folder])}

    def set_unrecorded(self, path: str, reason: Reason | None) -> None:
        if reason:
            self._db.execute("REPLACE INTO unrecorded VALUES (?, ?, ?)", (*paths.split(path), reason))
        else:
            self._db.execute("DELETE FROM unrecorded WHERE folder = ? AND name = ?", paths.split(path))

    def reported(self) -> list[FileChange]:
        rows = self._db.execute("SELECT change FROM reported ORDER BY rowid")
        return [FileChange.model_validate_json(change) for (change,) in rows]

    def add_reported(self, changes: Iterable[FileChange]) -> None:
        self._db.executemany("INSERT INTO reported VALUES (?)", ([change.model_dump_json()] for change in changes))

    def set_reported(self, changes: Iterable[FileChange]) -> None:
        self._db.execute("DELETE FROM reported")
        self.add_reported(changes)


def _version(row: tuple[Any, ...] | None) -> FileVersion | None:
    return FileVersion(kind=row[0], mode=row[1], size=row[2], sha256=row[3]) if row and row[0] else None
