"""State and event give the next state. Nothing here refuses, so old history always loads."""

from datetime import datetime

from msgspec.structs import replace

from missionlog.domain.mission import events as e
from missionlog.domain.mission.evolve import jobs, judging, lifecycle, record, tasks, waits  # noqa: F401 - they register folds
from missionlog.domain.mission.evolve.changes import FOLDS, all_checked
from missionlog.domain.mission.state.graph import Graph
from missionlog.domain.mission.state.mission import Alert, Mission
from missionlog.domain.shared.event import Event

ALERT_EVENTS = {e.MissionDelayed, e.MissionProposed, e.MissionPaused, e.ApprovalRequested, e.StallWarned}


def evolve(mission: Mission | None, event: Event, at: datetime) -> Mission:
    if mission is None:
        assert isinstance(event, e.MissionStarted)
        return _started(event, at)
    changes = FOLDS[type(event)](mission, event, at)
    if type(event) in ALERT_EVENTS:
        changes["alerts"] = mission.alerts.set(mission.version + 1, Alert(at, event))
    return replace(mission, version=mission.version + 1, updated_at=at, **changes)


def _started(event: e.MissionStarted, at: datetime) -> Mission:
    spec = event.spec
    return Mission(
        start=event,
        spec=spec,
        created_at=at,
        updated_at=at,
        version=1,
        rubric=spec.rubric,
        checks_only=all_checked(spec.rubric),
        directory=event.directory,
        max_iterations=spec.max_iterations,
        awaits_launch=spec.propose,
        graph=Graph(),
        budget=spec.budget,
        metered=event.metered,
    )
