"""Waits, signals and approvals."""

from datetime import datetime
from typing import Any, Literal

from missionlog.domain.mission.events.base import MissionEvent, TaskEvent

DelayCause = Literal["provider", "host", "volume", "workspace"]


class MissionDelayed(MissionEvent):
    """Something outside the mission holds its work up. It goes on by itself once that has passed."""

    cause: DelayCause
    detail: str


class DelayEnded(MissionEvent):
    """What held the work up has passed."""

    cause: DelayCause


class TaskBlocked(TaskEvent):
    """The task holds no worker until its time has come, its signal is set or an approval is decided."""

    reason: str
    until: datetime | None = None
    signal: str | None = None
    approvals: tuple[str, ...] = ()
    waited_s: float = 0  # the part of the lease that was spent waiting, and not working


class TaskWoken(TaskEvent):
    """The time that the task waited for has come."""


class SignalSent(MissionEvent):
    """A named signal is set, for good."""

    name: str
    data: Any = None


class ApprovalRequested(MissionEvent):
    """A tool call waits for a person."""

    approval: str
    job: str
    call: str
    tool: str
    payload: Any
    payload_hash: str


class ApprovalDecided(MissionEvent):
    """A person approved or denied the call with this payload."""

    approval: str
    approved: bool
    by: str
    reason: str
    payload_hash: str


class HostRefused(MissionEvent):
    """A sandboxed command asked for a host that is not allowed."""

    host: str
    reason: str


class HostAllowed(MissionEvent):
    """From now on, sandboxed commands may reach this host too."""

    host: str
    by: str
