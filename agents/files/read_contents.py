"""The contents that a task has read. Few are wanted again, so they share a file: making one each costs far more."""

import os
from io import BytesIO
from pathlib import Path
from uuid import uuid4

from missionlog.agents.files.contents import Contents

_LENGTH_BYTES = 8


class ReadContents:
    """Each method blocks. Each claim of the job adds to a file of its own, so that only an end can be cut short."""

    def __init__(self, contents: Contents, job: str) -> None:
        self._contents, self._prefix = contents, f"read-{job}-"
        self._file = self._new_file()

    def _new_file(self) -> Path:
        return self._contents.folder / f"{self._prefix}{uuid4().hex}"

    def add(self, content: bytes) -> None:
        rest = len(content).to_bytes(_LENGTH_BYTES) + content
        try:
            descriptor = os.open(self._file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            try:
                while rest:  # a file object would triple the system calls
                    rest = rest[os.write(descriptor, rest) :]
            finally:
                os.close(descriptor)
        except OSError:
            self._file = self._new_file()
            raise

    def unpack(self) -> None:
        """Makes all that the job has read, in any claim, part of the mission's contents."""
        for packed in self._contents.folder.glob(f"{self._prefix}*"):
            size = packed.stat().st_size
            with packed.open("rb") as file:
                while length := file.read(_LENGTH_BYTES):
                    self._contents.add(BytesIO(file.read(min(int.from_bytes(length), size))))
            packed.unlink()
