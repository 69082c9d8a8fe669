"""Files that missions can be given."""

import os
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO

from missionlog.client.blocking import call
from missionlog.client.transport import ApiError, Transport, path, read
from missionlog.contracts.uploads import UploadedFile
from missionlog.domain.mission.files.changes import MAX_FILE_BYTES

CHUNK_BYTES = 2**18


class UploadCalls(Transport):
    @call
    async def upload(
        self,
        source: str | os.PathLike[str] | bytes | BinaryIO,
        *,
        executable: bool | None = None,
        key: str | None = None,
    ) -> UploadedFile:
        """A path, bytes, or the rest of an open file that can seek. A mission's `files` names the answer's `id`."""
        if isinstance(source, str | os.PathLike):
            with open(source, "rb") as file:
                is_program = os.access(source, os.X_OK) if executable is None else executable
                return await self.upload(file, executable=is_program, key=key)
        chunks = _Chunks(BytesIO(source) if isinstance(source, bytes) else source)
        if chunks.size > MAX_FILE_BYTES:  # the server would hang up, and its answer might be lost
            raise ApiError(413, {"detail": f"a file is limited to {MAX_FILE_BYTES // 2**20} MiB"})
        query = {"executable": executable or None}
        return read(UploadedFile, await self.send("POST", "/files", raw=chunks, query=query, key=key))

    @call
    async def delete_upload(self, file_id: str) -> None:
        await self.send("DELETE", path("files", file_id))


class _Chunks:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._start = file, file.tell()
        self.size = file.seek(0, os.SEEK_END) - self._start

    def __iter__(self) -> Iterator[bytes]:
        self._file.seek(self._start)
        while chunk := self._file.read(CHUNK_BYTES):
            yield chunk
