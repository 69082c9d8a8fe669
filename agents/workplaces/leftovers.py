"""Clears up after missions whose jobs have used this host's disk."""

import asyncio
import logging
import sqlite3
from pathlib import Path

from missionlog.agents.files import folders
from missionlog.agents.files.mission_files import MissionFiles
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.files.recorded_files import RecordedFiles
from missionlog.agents.workplaces.recorder import DirectoryRecorder
from missionlog.commands.runtime.writer import Writer
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Erased
from missionlog.store.errors import HostFault
from missionlog.store.log.repository import STREAMS_A_QUERY
from missionlog.store.log.streams import mission_stream

PAUSE_S = 15

log = logging.getLogger(__name__)


class Leftovers:
    """A mission can settle in any process, and with no job, so each host looks for itself."""

    def __init__(self, writer: Writer, data: Path) -> None:
        self._writer, self._data = writer, data

    async def run(self) -> None:
        pause_s = 0.5  # what a crash has left is looked at soon after the restart
        while True:
            await asyncio.sleep(pause_s)
            await self.clear()
            pause_s = min(2 * pause_s, PAUSE_S)

    async def clear(self) -> None:
        noted = await for_jobs.run("", folders.noted_in_use, self._data)
        for start in range(0, len(noted), STREAMS_A_QUERY):  # or all of their states would be in memory at once
            await self._clear_some(noted[start : start + STREAMS_A_QUERY])

    async def _clear_some(self, noted: list[tuple[str, str, Path]]) -> None:
        loaded = await self._writer.repository.refresh([mission_stream(*each[:2]) for each in noted])
        for workspace, name, directory in noted:
            stream = loaded.streams.get(mission_stream(workspace, name))
            if not stream or not stream.version:  # it is damaged, or may be another database's
                continue
            mission: Mission | None = stream.state
            if mission is None or mission.lifecycle.purged:  # the first once it is erased
                await for_jobs.run(name, folders.purge, self._data, workspace, name)
            elif mission.settled and not mission.leases:
                try:
                    await self._clear_after(mission, directory)
                except Erased:
                    await for_jobs.run(name, folders.purge, self._data, workspace, name)
                except (OSError, sqlite3.OperationalError, HostFault) as error:  # the next pass tries again
                    log.warning("the copies of mission %s could not be removed: %s", name, error)

    async def _clear_after(self, mission: Mission, directory: Path) -> None:
        on_disk = await for_jobs.run_quick(
            mission.id, MissionFiles, self._data, mission.workspace, mission.id, directory
        )
        files = RecordedFiles(self._writer, for_jobs, mission, on_disk, directory)
        recorder = DirectoryRecorder(self._data)
        recorder.use(files)
        if recorder.unfinished() and directory.is_dir():
            await recorder.record_abandoned(mission, self._writer.submit)
        now = (await self._writer.repository.get(mission_stream(mission.workspace, mission.id))).state
        if now is None:
            raise Erased(f"mission {mission.id} was erased meanwhile")
        await files.run(on_disk.clear, (await files.history(now)).changes)
