"""State and event give the next state. Nothing here refuses or reads a setting, so history always loads as it was."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from missionlog.domain.mission import events as e
from missionlog.domain.mission.folds import files, findings, graph, judging, lifecycle, people, planning, spending, work
from missionlog.domain.mission.folds.registry import Fold, Folds
from missionlog.domain.mission.state.files import FileVersions
from missionlog.domain.mission.state.findings import Findings
from missionlog.domain.mission.state.graph import Graph
from missionlog.domain.mission.state.judging import Judging
from missionlog.domain.mission.state.lifecycle import Lifecycle
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.people import People
from missionlog.domain.mission.state.planning import Planning
from missionlog.domain.mission.state.spending import Spending
from missionlog.domain.mission.state.work import Work
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.structs import replace

# By the name of the field of `Mission` that each part is in.
PARTS: dict[str, Folds[Any]] = {
    "lifecycle": lifecycle.folds,
    "planning": planning.folds,
    "graph": graph.folds,
    "work": work.folds,
    "files": files.folds,
    "people": people.folds,
    "judging": judging.folds,
    "spending": spending.folds,
    "findings": findings.folds,
}


def _by_event() -> dict[type[Event], list[tuple[str, Fold[Any, Any]]]]:
    found = defaultdict(list)
    for name, folds in PARTS.items():
        for event_type, fold in folds.by_event.items():
            found[event_type].append((name, fold))
    return dict(found)


_FOLDS = _by_event()


def evolve(mission: Mission | None, event: Event, at: datetime) -> Mission:
    if mission is None:
        assert isinstance(event, e.MissionStarted)
        return _started(event, at)
    parts = {}
    for name, fold in _FOLDS.get(type(event), ()):
        parts[name] = fold(getattr(mission, name), event, mission, at)
    return replace(mission, version=mission.version + 1, updated_at=at, **parts)


def _started(event: e.MissionStarted, at: datetime) -> Mission:
    spec = event.spec
    return Mission(
        start=event,
        spec=spec,
        created_at=at,
        updated_at=at,
        version=1,
        lifecycle=Lifecycle(max_iterations=spec.max_iterations, awaits_launch=spec.propose),
        planning=Planning(has_model_task=event.after_model_task),
        graph=Graph(),
        work=Work(directory=event.directory),
        files=FileVersions(),
        people=People(),
        judging=Judging(rubric=spec.rubric, checks_only=judging.all_checked(spec.rubric)),
        spending=Spending(budget=spec.budget, metered=event.metered),
        findings=Findings(),
    )
