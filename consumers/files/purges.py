"""Every host removes what it holds of a purged or erased mission's files, also if it was down at the time."""

import asyncio
import logging
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from missionlog.commands.handlers.directories import Directories
from missionlog.domain.mission.events import MissionErased, MissionPurged
from missionlog.domain.shared.errors import Conflict
from missionlog.store.erasure import rows
from missionlog.store.errors import Undecodable
from missionlog.store.log import walk
from missionlog.store.log.database import Database
from missionlog.store.log.follower import Follower
from missionlog.store.log.repository import Repository

PAUSE_S = 1
POSITIONS_A_QUERY = 100_000
_REMOVALS = (MissionPurged.__name__, MissionErased.__name__)

log = logging.getLogger(__name__)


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
        for stream in await walk.streams_with(self._database, _REMOVALS, after, up_to):
            try:
                await self._remove(stream)
            except (Conflict, Undecodable) as error:  # it must not keep the files of the others here
                log.error("%s", error)
        return up_to

    async def _remove(self, stream: str) -> None:
        if mission := (await self._repository.get(stream)).state:  # which also takes an erased one out of the cache
            await self._directories.remove(mission.workspace, mission.id, keep=mission.directory)
        elif isinstance(erased := (await self._repository.last_event(stream)).event, MissionErased):
            # A request that the erasure overtook, such as an undo, has stored its blobs ahead of its refusal.
            await self._database.transaction(lambda connection: rows.delete_blobs(connection, stream))
            await self._directories.remove_erased(stream, erased.directories)

    def _saved_position(self) -> int:
        with suppress(FileNotFoundError, ValueError):  # a crash can leave it empty, and then all is read again
            return int(self._position_file.read_text())
        return 0

    def _save_position(self, position: int) -> None:
        with suppress(OSError):  # it only saves reading, and a full disk is reported elsewhere
            self._position_file.write_text(str(position))
