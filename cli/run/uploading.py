"""Uploading the local files that a mission file names."""

import os
import re

from missionlog.client import Client
from missionlog.domain.mission.files.changes import MAX_FILE_BYTES
from missionlog.domain.mission.files.given import FILE_ID
from missionlog.domain.shared.errors import Invalid


def upload_local_files(client: Client, files: dict[str, str]) -> dict[str, str]:
    """The id of each local path among a mission's `files`. All are looked at before the first is sent."""
    local = sorted({source for source in files.values() if not re.fullmatch(FILE_ID, source)})
    for source in local:
        if not os.path.isfile(source):
            raise Invalid(f"files: {source} " + ("is not a plain file" if os.path.exists(source) else "does not exist"))
        if os.path.getsize(source) > MAX_FILE_BYTES:
            raise Invalid(f"files: {source} is too large; a file is limited to {MAX_FILE_BYTES // 2**20} MiB")
    return {source: client.upload(source).id for source in local}
