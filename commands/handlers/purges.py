"""Purging a mission's transcripts, checkpoints and artifacts."""

import sqlalchemy as sql

from missionlog.commands.handlers.consequences import change
from missionlog.commands.handlers.missions import Missions
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.domain.mission.rules import blobs
from missionlog.domain.mission.state.mission import Mission
from missionlog.store.log.streams import mission_stream
from missionlog.store.tables import schema


async def purge(missions: Missions, request: Request, mission: Mission, reason: str) -> Mission:
    """The event and the deletions are one commit."""
    request.actor.must("administer")
    blobs.must_be_purgeable(mission)  # from then on it gets no new blob, so the list below stays whole
    database, stream = missions.writer.database, mission_stream(mission.workspace, mission.id)
    held = await database.query(sql.select(schema.blobs.c.sha256).where(schema.blobs.c.owner == stream))
    # The baseline holds only names and hashes of files, and a fork's `unchanged` checks need it.
    doomed = [sha for (sha,) in held if sha != mission.start.baseline]

    def command(tx: Tx) -> Mission:
        for sha in doomed:
            tx.delete_blob(stream, sha)
        return change(tx, stream, lambda mission: blobs.purge(mission, len(doomed), reason))

    purged = await missions.answer(request, command)
    if database.engine.dialect.name == "sqlite":  # its write-ahead log still has the pages as they were
        await database.query(sql.text("PRAGMA wal_checkpoint(TRUNCATE)"))
    return purged
