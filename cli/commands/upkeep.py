"""Work on the database itself. No engine is started, so nothing is run, called or sent."""

import asyncio
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rich.progress import MofNCompleteColumn, Progress

from missionlog.app.settings import Settings
from missionlog.cli.render.terminal import console, say
from missionlog.domain.shared.errors import Invalid
from missionlog.projections.maintenance import replay
from missionlog.projections.maintenance.rebuild import rebuild
from missionlog.store.erasure.compaction import compact
from missionlog.store.errors import Unavailable
from missionlog.store.log.database import Database, as_unavailable
from missionlog.store.tables.schema import identity


def _location() -> str | Path:
    location = Settings().database
    if isinstance(location, Path) and not location.exists():  # opening would make one, and find it sound
        raise Invalid(f"there is no store at {location}; set MISSIONLOG_HOME or MISSIONLOG_DATABASE_URL")
    return location


def open_store() -> closing[Database]:
    return closing(Database(_location()))


@contextmanager
def progress_of(work: str) -> Iterator[replay.Progress]:
    """A bar on a terminal. Elsewhere, a line for each tenth."""
    tenths = 0

    def in_lines(done: int, total: int) -> None:
        nonlocal tenths
        if 10 * done // total > tenths:
            tenths = 10 * done // total
            print(f"{work}: {done:,} of {total:,} events", file=sys.stderr, flush=True)

    if not sys.stderr.isatty():
        yield in_lines
        return
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(work)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def rebuild_views() -> bool:
    with open_store() as database, progress_of("Rebuilding") as progress:
        faults = asyncio.run(rebuild(database, progress))
    for fault in faults:
        say(str(fault))
    say("The views are rebuilt" + (", but for the streams above, which cannot be read." if faults else "."))
    return not faults


def compact_store() -> None:
    if not isinstance(_location(), Path):
        raise Invalid("the store is in PostgreSQL; stop the servers, and run `VACUUM FULL` there")
    with open_store() as database, as_unavailable():
        compact(database)
    say("The store is compacted.")


def back_up(file: Path) -> None:
    location = _location()
    if not isinstance(location, Path):
        raise Invalid('the store is in PostgreSQL; run `pg_dump -Fc -f FILE "$MISSIONLOG_DATABASE_URL"`')
    file.touch(0o600, exist_ok=False)
    try:
        # Page by page. A copy that inserts the rows anew may renumber them, and their numbers are the log's positions.
        with closing(sqlite3.connect(location)) as store, closing(sqlite3.connect(file)) as copy:
            store.backup(copy)
            # With another identity, the copy knows that it was restored, wherever it is put.
            copy.executescript(
                f"CREATE TABLE IF NOT EXISTS {identity.name} (identity TEXT PRIMARY KEY); "
                f"DELETE FROM {identity.name}; INSERT INTO {identity.name} VALUES ('backup')"
            )
    except sqlite3.Error as error:
        file.unlink()
        raise Unavailable(f"the store could not be copied: {error}") from None
    say(f"The store is copied to {file}. Back up the rest of {location.parent} too: it has the keys and directories.")
