"""Where a mission stands between its start and its settlement."""

from datetime import datetime
from typing import NamedTuple

from immutables import Map
from msgspec import Struct

from missionlog.domain.mission import events as e
from missionlog.domain.shared.event import Event


class Alert(NamedTuple):
    """An event that may need an operator."""

    at: datetime
    event: Event


class Lifecycle(Struct, frozen=True, kw_only=True, gc=False):
    iteration: int = 0
    max_iterations: int
    awaits_launch: bool
    proposed: bool = False
    pause: e.MissionPaused | None = None
    paused_at: datetime | None = None
    delays: Map[e.DelayCause, str] = Map()
    alerts: Map[int, Alert] = Map()  # by version

    ending: e.MissionEnded | None = None
    ended_at: datetime | None = None
    synthesis: str | None = None  # a model's summary, which takes the place of the joined one
    summary_owed: bool = False
    settled: bool = False
    cut_short: frozenset[int] = frozenset()  # the tasks that were open at the end, which a fork goes on with
    plan_cut_short: bool = False

    fork: e.MissionForked | None = None
    purged: bool = False
