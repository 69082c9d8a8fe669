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
from missionlog.domain.mission.events import Directory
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


@dataclass(frozen=True)
class Volume:
    """The one that this process is on."""

    name: str
    new_directories: Path  # where missions that name no directory get theirs
    is_named_after_host: bool = False

    def holds(self, directory: Directory) -> bool:
        """A host's name can change, as a container's does.

        A directory that missionlog made is named after its mission, so if it is in our data directory, it is the
        same one. A user's path may mean other files on another host, so for that only the volume's name counts.
        """
        if directory.volume == self.name:
            return True
        path = Path(directory.path)
        return self.is_named_after_host and path.parent == self.new_directories and os.path.isdir(path)

    def own_directory(self, mission_id: str) -> Directory:
        """Where a directory that is in the log is made on this volume."""
        return Directory(volume=self.name, path=str(self.new_directories / mission_id), is_in_log=True)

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
    """Workers say which volume they are on, and a mission whose volume has none is told so."""

    def __init__(self, writer: Writer, projector: Projector, lease_s: float) -> None:
        self._writer, self._projector, self._lease_s = writer, projector, lease_s
        self._awaited: dict[str, tuple[int, str | None]] = {}  # stream -> a version, and `_awaited_volume` at it

    async def announce(self, volume: Volume) -> None:
        while True:
            expiry = self._writer.clock() + timedelta(seconds=self._lease_s)
            await heartbeats.renew(self._writer.database, {_heartbeat_of(volume.name): expiry})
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
        waiting = {stream: volume for stream, (_, volume) in self._awaited.items() if volume}
        expiries = await heartbeats.renewals(database, [_heartbeat_of(volume) for volume in set(waiting.values())])
        stranded = [stream for stream, volume in waiting.items() if expiries.get(_heartbeat_of(volume), now) <= now]
        await asyncio.gather(*(self._writer.submit(partial(self._report, stream)) for stream in stranded))

    async def _look_up(self, versions: dict[str, int]) -> None:
        """Only missions that have changed are loaded, as thousands may be waiting for a slot."""
        known = {stream: seen for stream, seen in self._awaited.items() if seen[0] == versions.get(stream)}
        changed = [(stream, version) for stream, version in versions.items() if stream not in known]
        for start in range(0, len(changed), STREAMS_A_QUERY):
            streams, _ = await self._writer.repository.at_least(dict(changed[start : start + STREAMS_A_QUERY]))
            known |= {name: (stream.version, self._awaited_volume(stream.state)) for name, stream in streams.items()}
        self._awaited = known

    def _awaited_volume(self, mission: Mission) -> str | None:
        """The volume on which a job of the mission is due, unless one runs there or people have been told."""
        if not mission.directory or mission.jobs_touching_files or "volume" in mission.lifecycle.delays:
            return None
        return mission.directory.volume if any(map(touches_files, jobs_due(mission, self._writer.clock()))) else None

    def _report(self, stream: str, tx: Tx) -> None:
        if volume := self._awaited_volume(tx.stream(stream).state):
            detail = (
                f"no worker is running on volume {volume!r}, which has the mission's files; "
                f"start one that can see them, with MISSIONLOG_VOLUME={volume}"
            )
            change(tx, stream, lambda mission: delays.begin(mission, "volume", detail))


def _heartbeat_of(volume: str) -> str:
    return f"volume/{volume}"
