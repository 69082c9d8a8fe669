"""What the events of several topics share."""

from missionlog.domain.shared.event import Event
from missionlog.domain.shared.fields import Value


class Directory(Value):
    """Where a mission's files are. Only processes on that volume run its file-touching jobs."""

    volume: str
    path: str
    is_in_log: bool = False  # missionlog made it and has recorded all of its files, so any host can make it again
    data_directory: str | None = None  # names the data directory that it was made in, whatever its host is called


class MissionEvent(Event, abstract=True):
    pass


class TaskEvent(MissionEvent, abstract=True):
    task: int
    key: str


class Claim(Event, abstract=True):
    job: str
    lease_hash: str
    lease_s: float
    holder: str
