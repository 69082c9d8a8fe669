"""One mission's file contents on this host, each under its sha256."""

import hashlib
import os
import re
from collections.abc import Container, Iterable
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, Protocol
from uuid import uuid4

from missionlog.domain.mission.files.changes import MAX_FILE_BYTES, FileChange, FileVersion, hashes
from missionlog.domain.mission.files.lines import MAX_COMPARED_BYTES

CHUNK_BYTES = 2**18


class FilesError(Exception):
    """What was asked of a mission's files cannot be done. The text says why, for a person or a model."""


class FileTooLarge(FilesError):
    pass


class ContentMissing(FilesError):
    pass


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Contents:
    """A cache: the log is what makes a content durable. Any number of threads and processes may share it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, stream: Readable, mode: int = 0o644) -> FileVersion:
        """Takes in the stream, and gives it as a regular file's version."""
        chunk, following = stream.read(CHUNK_BYTES), stream.read(CHUNK_BYTES)
        digest, size = hashlib.sha256(chunk), len(chunk)
        if following or not self._has(digest.hexdigest()):
            partial = f"{self.folder}/partial-{uuid4().hex}"
            try:
                with open(partial, "xb", buffering=CHUNK_BYTES) as file:
                    file.write(chunk)
                    while following:
                        if (size := size + len(following)) > MAX_FILE_BYTES:
                            raise FileTooLarge(f"a file is limited to {MAX_FILE_BYTES // 2**20} MiB")
                        digest.update(following)
                        file.write(following)
                        following = stream.read(CHUNK_BYTES)
                os.replace(partial, self._place(digest.hexdigest()))
            except BaseException:
                with suppress(FileNotFoundError):
                    os.unlink(partial)
                raise
        return FileVersion(kind="file", mode=mode, size=size, sha256=digest.hexdigest())

    def add_link(self, target: bytes) -> FileVersion:
        return self.add(BytesIO(target), 0o777).model_copy(update={"kind": "link"})

    def open(self, sha256: str) -> BinaryIO:
        try:
            return open(self._place(sha256), "rb")
        except FileNotFoundError:
            raise ContentMissing(f"the content {sha256} is not on this host") from None

    def read(self, version: FileVersion | None) -> bytes | None:
        """The whole content, if there is one and it is small enough to compare by lines."""
        if version is None or not version.sha256 or version.size > MAX_COMPARED_BYTES:
            return None
        whole = BytesIO()
        self.write_to(whole, version.sha256)
        return whole.getvalue()

    def write_to(self, target: BinaryIO, sha256: str) -> None:
        """Checks what it writes, as a power cut can leave a content short. A damaged one is dropped."""
        digest = hashlib.sha256()
        with self.open(sha256) as source:
            while chunk := source.read(CHUNK_BYTES):
                digest.update(chunk)
                target.write(chunk)
        if digest.hexdigest() != sha256:
            os.unlink(self._place(sha256))
            raise ContentMissing(f"the content {sha256} was damaged on this host")

    def missing(self, changes: Iterable[FileChange]) -> list[str]:
        """What must be fetched from the log before these changes are used."""
        return sorted(sha256 for sha256 in hashes(changes) if not self._has(sha256))

    def must_have(self, versions: Iterable[FileVersion | None]) -> None:
        for version in versions:
            if version and version.sha256 and not self._has(version.sha256):
                raise ContentMissing(f"the content {version.sha256} is not on this host")

    def keep_only(self, kept: Container[str]) -> None:
        for name in os.listdir(self.folder):
            if name not in kept and not name.startswith("partial-"):  # which is being added
                with suppress(FileNotFoundError):
                    os.unlink(f"{self.folder}/{name}")

    def _has(self, sha256: str) -> bool:
        return os.access(self._place(sha256), os.F_OK)

    def _place(self, sha256: str) -> str:
        if not re.fullmatch("[0-9a-f]{64}", sha256):
            raise ContentMissing(f"{sha256[:100]!r} is not a sha256")
        return f"{self.folder}/{sha256}"
