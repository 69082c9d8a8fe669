"""Writing the views anew from the log. They are never empty or behind meanwhile, so a server can go on."""

from functools import partial

import sqlalchemy as sql

from missionlog.projections.maintenance import projector, replay
from missionlog.projections.views.view import metadata
from missionlog.store.errors import Undecodable
from missionlog.store.log import walk
from missionlog.store.log.database import Database
from missionlog.store.log.repository import Repository, fold, fold_on
from missionlog.store.log.streams import Stream, has_jobs
from missionlog.store.tables.schema import cursors

_AFTER_STREAMS_WITH_VIEWS = "mission0"  # "0" follows "/"
_MOVE = sql.update(cursors).where(cursors.c.name == projector.CURSOR)


async def rebuild(database: Database, progress: replay.Progress = lambda done, total: None) -> list[Undecodable]:
    """Gives the faults of the streams that could not be read. Their rows stay as they were."""
    projector.set_up(database)
    database.create_tables(metadata)
    views = projector.Projector(database, Repository(database))
    position, head = await views.stored_position(), await database.head()
    faults: list[Undecodable] = []
    async for part in replay.ranges(database, fold, progress, _AFTER_STREAMS_WITH_VIEWS):
        await database.transaction(partial(_replace_rows, database, part))
        faults += part.faults.values()
    # If no projector has written meanwhile, none has put older rows over these, and it need not repeat the work.
    await database.execute(_MOVE.where(cursors.c.position == position).values(position=head))
    await views.catch_up()
    return faults


def _replace_rows(database: Database, part: replay.ReplayedRange, connection: sql.Connection) -> None:
    connection.execute(_MOVE.values(position=cursors.c.position))  # the lock that every projector takes
    # One of them may already have written what has happened since the stretch was read.
    for name in walk.changed_since(database, part.position):
        if part.holds(name) and has_jobs(name) and name not in part.faults:
            known = part.streams.get(name) or Stream(name)
            part.streams[name] = fold_on(database, known, database.recorder.select_events(name, gt=known.version))
    for view in projector.VIEWS:
        connection.execute(sql.delete(view.table).where(part.rows_in(view.table)))
        if rows := [row for stream in part.streams.values() for row in view.rows(stream, 0)]:
            database.upsert_all(connection, view.table, rows)
