"""Copies that are taken of the record. Each is itself on record before its first byte is sent."""

from collections.abc import AsyncIterator
from pathlib import Path

from missionlog.commands.handlers.consequences import read_mission
from missionlog.commands.handlers.keys import signing_key
from missionlog.commands.runtime import requests
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.commands.runtime.writer import Writer
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.access import HOST_WORKSPACE
from missionlog.domain.workspace import audit, server_arguments
from missionlog.store.audit.checkpoint import write_checkpoint
from missionlog.store.audit.export import write_export
from missionlog.store.log.streams import audit_stream, mission_stream


async def export(writer: Writer, home: Path, request: Request, mission: Mission) -> AsyncIterator[bytes]:
    actor = request.actor
    actor.must("read")
    server_arguments.must_be_allowed_to_export(mission.profile, actor)
    stream = mission_stream(mission.workspace, mission.id)
    await _record_copy(writer, request, audit.MissionExported(mission_id=mission.id))
    return write_export(writer.database, stream, await signing_key(writer, home), writer.clock())


async def checkpoint(writer: Writer, home: Path, request: Request) -> AsyncIterator[bytes]:
    request.actor.must_be_host_admin("take a checkpoint, as it covers every workspace")
    await requests.submit(writer, request, lambda tx: tx.emit(audit_stream(HOST_WORKSPACE), [audit.CheckpointTaken()]))
    return write_checkpoint(writer.database, await signing_key(writer, home), writer.clock())


async def record_download(
    writer: Writer, request: Request, mission_id: str, kind: audit.DownloadKind, name: str
) -> None:
    await _record_copy(writer, request, audit.FileDownloaded(mission_id=mission_id, kind=kind, name=name))


async def _record_copy(writer: Writer, request: Request, event: audit.MissionExported | audit.FileDownloaded) -> None:
    """Beside the mission and not in it, as reading a mission must not change it."""
    workspace = request.actor.workspace

    def record(tx: Tx) -> None:
        read_mission(tx, mission_stream(workspace, event.mission_id))  # it may have been erased meanwhile
        tx.emit(audit_stream(workspace, event.mission_id), [event])

    await requests.submit(writer, request, record)
