"""A volume is a set of processes that see the same directories. A mission's files are on one."""

import asyncio
import os
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path

from missionlog.commands.handlers.consequences import change
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.writer import Writer
from missionlog.domain.mission.events import Directory, DirectoryReleased
from missionlog.domain.mission.rules import delays
from missionlog.domain.mission.rules.due import jobs_due
from missionlog.domain.mission.rules.jobs import touches_files
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Conflict
from missionlog.projections.maintenance.projector import Projector
from missionlog.projections.views import due_jobs
from missionlog.store.log.repository import STREAMS_A_QUERY
from missionlog.store.tables import heartbeats

FILE_JOBS = ("task", "checks", "baseline")
ANNOUNCEMENTS_A_LEASE = 3
_HEARTBEAT = "volume/"  # and then its name


@dataclass(frozen=True)
class Volume:
    """The one that this process is on."""

    name: str
    new_directories: Path  # where missions that name no directory get theirs
    data_directory: str  # a name that no other data directory has
    is_named_after_host: bool = False

    def holds(self, directory: Directory) -> bool:
        """A host's name can change, as a container's does, so a directory in our data directory is ours all the same.

        A user's path may mean other files on another host, so for that only the volume's name counts.
        """
        return directory.volume == self.name or (self.is_named_after_host and self.has_in_data_directory(directory))

    def has_in_data_directory(self, directory: Directory) -> bool:
        path = Path(directory.path)
        if path.parent != self.new_directories:
            return False
        # One that is in the log may have been made at this same path on several hosts.
        return directory.data_directory == self.data_directory if directory.is_in_log else os.path.isdir(path)

    def own_directory(self, mission_id: str) -> Directory:
        """Where a directory that is in the log is made on this volume."""
        path = str(self.new_directories / mission_id)
        return Directory(volume=self.name, path=path, is_in_log=True, data_directory=self.data_directory)

    def path_of(self, mission: Mission) -> Path:
        """The mission's directory as this process sees it."""
        directory = mission.directory
        if directory and self.holds(directory):
            return Path(directory.path)
        if directory and not directory.is_in_log:
            raise Conflict(
                f"the mission's directory is on volume {directory.volume!r}, and this server is on {self.name!r}; "
                "ask a server there"
            )
        return Path(self.own_directory(mission.id).path)


class VolumeWatch:
    """Workers say which volume they are on. A mission whose volume has none moves if it can, or else is told so."""

    def __init__(self, writer: Writer, projector: Projector, lease_s: float) -> None:
        self._writer, self._projector, self._lease_s = writer, projector, lease_s
        self._awaited: dict[str, tuple[int, str | None]] = {}  # stream -> a version, and `_awaited_volume` at it

    async def announce(self, volume: Volume) -> None:
        while True:
            expiry = self._writer.clock() + timedelta(seconds=self._lease_s)
            await heartbeats.renew(self._writer.database, {_HEARTBEAT + volume.name: expiry})
            await asyncio.sleep(self._lease_s / ANNOUNCEMENTS_A_LEASE)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(self._lease_s)  # first, so that workers that start with this process have their time
            await self.report_stranded()

    async def report_stranded(self) -> None:
        database, now = self._writer.database, self._writer.clock()
        await self._projector.catch_up()
        rows = await due_jobs.overdue(database, FILE_JOBS, now - timedelta(seconds=self._lease_s))
        await self._look_up({row.stream: row.version for row in rows if row.kind != due_jobs.TIMER})
        if waiting := {stream: volume for stream, (_, volume) in self._awaited.items() if volume}:
            live = {name.removeprefix(_HEARTBEAT) for name in await heartbeats.live(database, _HEARTBEAT, now)}
            stranded = [stream for stream, volume in waiting.items() if volume not in live]
            await asyncio.gather(*(self._writer.submit(partial(self._report, stream, live)) for stream in stranded))

    async def _look_up(self, versions: dict[str, int]) -> None:
        """Only missions that have changed are loaded, as thousands may be waiting for a slot."""
        known = {stream: seen for stream, seen in self._awaited.items() if seen[0] == versions.get(stream)}
        changed = [(stream, version) for stream, version in versions.items() if stream not in known]
        for start in range(0, len(changed), STREAMS_A_QUERY):
            streams, _ = await self._writer.repository.at_least(dict(changed[start : start + STREAMS_A_QUERY]))
            known |= {name: (stream.version, self._awaited_volume(stream.state)) for name, stream in streams.items()}
        self._awaited = known

    def _awaited_volume(self, mission: Mission | None) -> str | None:
        """The volume on which a job of the mission is due, unless one runs there or nothing more can be done."""
        if not mission or not mission.directory or mission.jobs_touching_files:
            return None
        if "volume" in mission.lifecycle.delays and not mission.directory.is_in_log:
            return None
        return mission.directory.volume if any(map(touches_files, jobs_due(mission, self._writer.clock()))) else None

    def _report(self, stream: str, live: set[str], tx: Tx) -> None:
        mission: Mission = tx.stream(stream).state
        volume = self._awaited_volume(mission)
        if volume is None or volume in live:
            return
        if mission.has_directory_in_log and live:
            change(tx, stream, lambda _: [DirectoryReleased(volume=volume)])
            return
        remedy = "start one on any host"
        if not mission.has_directory_in_log:
            remedy = f"start one that can see them, with MISSIONLOG_VOLUME={volume}"
        detail = f"no worker is running on volume {volume!r}, which has the mission's files; {remedy}"
        change(tx, stream, lambda mission: delays.begin(mission, "volume", detail))
