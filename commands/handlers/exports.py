"""Signed files: a mission's export, and the checkpoint of the whole store. The first one puts its key on record."""

from collections.abc import AsyncIterator
from pathlib import Path

from missionlog.commands.handlers.keys import signing_key
from missionlog.commands.runtime.writer import Writer
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.access import Actor
from missionlog.domain.workspace import server_arguments
from missionlog.store.audit.checkpoint import write_checkpoint
from missionlog.store.audit.export import write_export
from missionlog.store.log.streams import mission_stream


async def export(writer: Writer, home: Path, actor: Actor, mission: Mission) -> AsyncIterator[bytes]:
    actor.must("read")
    server_arguments.must_be_allowed_to_export(mission.profile, actor)
    stream = mission_stream(mission.workspace, mission.id)
    return write_export(writer.database, stream, await signing_key(writer, home), writer.clock())


async def checkpoint(writer: Writer, home: Path, actor: Actor) -> AsyncIterator[bytes]:
    actor.must_be_host_admin("take a checkpoint, as it covers every workspace")
    return write_checkpoint(writer.database, await signing_key(writer, home), writer.clock())
