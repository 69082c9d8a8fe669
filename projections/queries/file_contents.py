"""The contents of a mission's files, read from the store."""

from collections.abc import AsyncIterator, Iterable
from hashlib import sha256

from missionlog.domain.mission.files.changes import FileVersion
from missionlog.domain.mission.files.lines import MAX_COMPARED_BYTES
from missionlog.domain.mission.rules.files import Pieces
from missionlog.domain.mission.state.mission import Mission
from missionlog.store.blobs import contents
from missionlog.store.log.database import Database
from missionlog.store.log.streams import mission_stream


class RecordedContents:
    def __init__(self, database: Database, mission: Mission, pieces: Pieces) -> None:
        self._database, self._stream, self._pieces = database, mission_stream(mission.workspace, mission.id), pieces

    def in_pieces(self, content: str) -> AsyncIterator[bytes]:
        return contents.read(self._database, self._stream, content, self._pieces)

    async def comparable(self, versions: Iterable[FileVersion | None]) -> list[bytes | None]:
        """Each one's whole content, if it has one that is small enough to compare by lines."""
        wanted = [each.sha256 if each and each.size <= MAX_COMPARED_BYTES else "" for each in versions]
        found = await self._database.blobs(self._stream, list(filter(None, wanted)))
        for content in filter(None, wanted):
            if content not in found or sha256(found[content]).hexdigest() != content:  # this names what is wrong
                found[content] = b"".join([piece async for piece in self.in_pieces(content)])
        return [found.get(content) for content in wanted]
