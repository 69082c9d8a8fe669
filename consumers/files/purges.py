"""Every host removes what it holds of a purged mission's files, also if it was down at the time."""

import asyncio
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from missionlog.commands.handlers.directories import Directories
from missionlog.domain.mission.events import MissionPurged
from missionlog.store.log import walk
from missionlog.store.log.database import Database
from missionlog.store.log.follower import Follower
from missionlog.store.log.repository import Repository

PAUSE_S = 1
POSITIONS_A_QUERY = 100_000


class PurgeWatch:
    def __init__(self, database: Database, repository: Repository, directories: Directories, data: Path) -> None:
        self._database, self._repository, self._directories = database, repository, directories
        # One data directory can be used with several stores.
        store = sha256(database.engine.url.render_as_string().encode()).hexdigest()[:16]
        self._position_file = data / f"purged-up-to-{store}"

    async def run(self, follower: Follower) -> None:
        position = await asyncio.to_thread(self._saved_position)
        while True:
            head = await follower.beyond(position)
            while position < head:
                position = await self._remove_purged(await self._database.skip_gap(position), head)
            await asyncio.to_thread(self._save_position, position)
            await asyncio.sleep(PAUSE_S)

    async def _remove_purged(self, after: int, head: int) -> int:
        up_to = min(after + POSITIONS_A_QUERY, head)
        for stream in await walk.streams_with(self._database, [MissionPurged.__name__], after, up_to):
            mission = (await self._repository.get(stream)).state
            await self._directories.remove(mission.workspace, mission.id, keep=mission.directory)
        return up_to

    def _saved_position(self) -> int:
        with suppress(FileNotFoundError, ValueError):  # a crash can leave it empty, and then all is read again
            return int(self._position_file.read_text())
        return 0

    def _save_position(self, position: int) -> None:
        with suppress(OSError):  # it only saves reading, and a full disk is reported elsewhere
            self._position_file.write_text(str(position))
