"""Uploading files, and finding those that a mission is given."""

import re
from collections.abc import Mapping

from missionlog.commands.handlers.quotas import Quotas
from missionlog.commands.messages.uploads import DeleteUpload, UploadFile
from missionlog.commands.runtime.requests import Request, must_be_a_retry
from missionlog.commands.runtime.writer import Writer
from missionlog.domain.mission.files.given import FILE_ID, MAX_GIVEN_BYTES
from missionlog.domain.shared.errors import Invalid, NotFound, OverLimit
from missionlog.store.blobs import uploads
from missionlog.store.blobs.uploads import Upload

_ABSENT = "is no file of this workspace: it has expired, was deleted, or was never uploaded with POST /v1/files"


async def upload(writer: Writer, quotas: Quotas, request: Request, command: UploadFile) -> Upload:
    """A retry derives the same id, and is answered with the first upload."""
    request.actor.must("operate")
    file_id = "f" + request.new_id("upload")[:32]
    workspace = request.actor.workspace
    chunks = quotas.while_they_fit(workspace, command.chunks)
    received, stored = await uploads.receive(
        writer.database, workspace, file_id, chunks, command.is_executable, writer.clock()
    )
    must_be_a_retry(stored.content.sha256, received.sha256)
    try:
        await quotas.must_have_room(workspace, exactly=True)  # others may have arrived beside it
    except OverLimit:
        await uploads.remove(writer.database, workspace, [file_id])
        raise
    return stored


async def delete(writer: Writer, request: Request, command: DeleteUpload) -> None:
    """Missions that were given the file keep their own copies."""
    request.actor.must("operate")
    if not await _find(writer, request.actor.workspace, [command.file_id]):
        raise NotFound(f"{command.file_id[:100]!r} {_ABSENT}")
    await uploads.remove(writer.database, request.actor.workspace, [command.file_id])


async def named_in(writer: Writer, workspace: str, files: Mapping[str, str]) -> dict[str, Upload]:
    """By their paths in the mission's directory."""
    found = await _find(writer, workspace, list(files.values()))
    for path, file_id in files.items():
        if file_id not in found:
            raise Invalid(f"files: {file_id[:100]!r}, given for {path[:200]!r}, {_ABSENT}")
    if sum(found[file_id].content.size for file_id in files.values()) > MAX_GIVEN_BYTES:
        raise Invalid(f"files: a mission can be given {MAX_GIVEN_BYTES // 2**30} GiB in all")
    return {path: found[file_id] for path, file_id in files.items()}


async def _find(writer: Writer, workspace: str, given: list[str]) -> dict[str, Upload]:
    file_ids = {file_id for file_id in given if re.fullmatch(FILE_ID, file_id)}
    return await uploads.find(writer.database, workspace, file_ids, writer.clock())
