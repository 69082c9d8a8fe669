"""Purging a mission's transcripts, checkpoints, artifacts and the contents of its files."""

import sqlalchemy as sql

from missionlog.commands.handlers.consequences import change
from missionlog.commands.handlers.directories import Directories
from missionlog.commands.handlers.missions import Missions
from missionlog.commands.messages.missions import PurgeMission
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.domain.mission.rules import blobs
from missionlog.domain.mission.state.mission import Mission
from missionlog.store.blobs import uploads
from missionlog.store.log.streams import mission_stream
from missionlog.store.tables import schema


async def purge(missions: Missions, directories: Directories, request: Request, command: PurgeMission) -> Mission:
    """The event and the deletion of the mission's blobs are one commit. Other hosts act on the event."""
    request.actor.must("administer")
    mission = await missions.read(request.actor, command.mission)
    blobs.must_be_purgeable(mission)
    database, stream = missions.writer.database, mission_stream(mission.workspace, mission.id)
    # The baseline holds only names and hashes of files, and a fork's `unchanged` checks need it.
    is_doomed = (schema.blobs.c.owner == stream) & (schema.blobs.c.sha256 != (mission.start.baseline or ""))
    doomed = [sha for (sha,) in await database.query(sql.select(schema.blobs.c.sha256).where(is_doomed))]

    def record(tx: Tx) -> Mission:
        for sha in doomed:
            tx.delete_blob(stream, sha)
        return change(tx, stream, lambda mission: blobs.purge(mission, len(doomed), command.reason))

    purged = await missions.answer(request, record)
    await database.execute(sql.delete(schema.blobs).where(is_doomed))  # what an undo has stored meanwhile
    await uploads.remove(database, mission.workspace, mission.spec.files.values())
    await directories.remove(mission.workspace, mission.id, keep=purged.directory)
    if database.engine.dialect.name == "sqlite":  # its write-ahead log still has the pages as they were
        await database.query(sql.text("PRAGMA wal_checkpoint(TRUNCATE)"))
    return purged
