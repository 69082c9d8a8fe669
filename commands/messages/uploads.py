"""Files for missions to come."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from missionlog.commands.messages.base import Command


@dataclass(frozen=True)
class UploadFile(Command):
    chunks: AsyncIterator[bytes]
    is_executable: bool = False


@dataclass(frozen=True)
class DeleteUpload(Command):
    file_id: str
