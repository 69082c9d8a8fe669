"""Files that missions can be given."""

from typing import Annotated

import fastapi
from starlette.requests import ClientDisconnect

from missionlog.api.calls import RAW_BODY, Operator, token_router
from missionlog.commands.handlers import uploads
from missionlog.commands.messages.uploads import DeleteUpload, UploadFile
from missionlog.contracts.uploads import UploadedFile
from missionlog.domain.mission.files.changes import MAX_FILE_BYTES
from missionlog.domain.shared.errors import Invalid

router = token_router(tags=["files"])


@router.post("/files", status_code=201, openapi_extra=RAW_BODY, max_body_size=MAX_FILE_BYTES)
async def upload_file(
    caller: Operator,
    http: fastapi.Request,
    executable: Annotated[bool, fastapi.Query(description="Place it as a program")] = False,
) -> UploadedFile:
    """The body is the file's bytes, up to 128 MiB. For 24 hours, a mission's `files` can name the id."""
    try:
        services, command = caller.services, UploadFile(http.stream(), executable)
        upload = await uploads.upload(services.writer, services.quotas, caller.request, command)
    except ClientDisconnect:
        raise Invalid("the upload was cut short, and nothing of it was kept") from None
    content = upload.content
    return UploadedFile(id=upload.id, size=content.size, sha256=content.sha256, expires_at=upload.expires_at)


@router.delete("/files/{file_id}", status_code=204)
async def delete_file(caller: Operator, file_id: str) -> None:
    """Before it expires. Missions that were given the file keep their own copies."""
    await uploads.delete(caller.services.writer, caller.request, DeleteUpload(file_id))
