"""Forks and purges."""

from collections.abc import Iterable
from datetime import datetime

from immutables import Map
from msgspec.structs import replace

from missionlog.domain.billing.credits import estimate_of
from missionlog.domain.mission import events as e
from missionlog.domain.mission.evolve.changes import Changes, folds
from missionlog.domain.mission.state.graph import Directive, Graph, Task, bytes_of
from missionlog.domain.mission.state.mission import Mission


@folds(e.MissionForked)
def _forked(m: Mission, event: e.MissionForked, at: datetime) -> Changes:
    graph = _graph(m, event, at)
    workers = [task.worker for task in graph if task.is_open]
    kept = [tried.measurement for tried in event.experiments if tried.kept]
    return {
        "fork": event,
        "iteration": event.iteration,
        "graph": graph,
        "estimate": estimate_of(workers, m.start),
        "has_model_task": event.has_model_task or "model" in workers,
        "host_commands": frozenset(event.host_commands),
        "first_plan": event.first_plan,
        "reply": event.reply,
        "steering": _said_before(event, event.steering),
        "steering_bytes": bytes_of(_said_before(event, event.steering)),
        "most_directive_bytes": max((bytes_of(task.directives) for task in graph), default=0),
        "signals": Map(event.signals),
        "verdict": event.verdicts[-1] if event.verdicts else None,
        "final_verdicts": event.verdicts,
        "guidance": event.verdicts[-1].guidance if event.verdicts else "",
        "baseline": event.baseline,
        "best": kept[-1] if kept else event.baseline,
        "experiments": event.experiments,
    }


def _graph(m: Mission, event: e.MissionForked, at: datetime) -> Graph:
    graph, signals, dependants = Graph(), Map(event.signals), dict[int, list[int]]()
    for number, kept in enumerate(event.tasks, 1):
        fields: Changes = vars(kept) | {"directives": _said_before(event, kept.directives)}
        if kept.status != "pending":
            graph = graph.put(Task(number, **fields, unmet=0, inherited=True))
            continue
        unmet = [need for need in kept.needs if event.tasks[need - 1].status != "completed"]
        for need in unmet:
            dependants.setdefault(need, []).append(number)
        fields.update(worker=m.spec.worker_of(kept.spec), until=kept.spec.not_before, signal=kept.spec.wait_for)
        graph = graph.place(Task(number, **fields, unmet=len(unmet)), signals, at)
    return replace(graph, dependants=Map({need: tuple(waiting) for need, waiting in dependants.items()}))


def _said_before(event: e.MissionForked, said: Iterable[tuple[int, str]]) -> tuple[Directive, ...]:
    """Ordered below zero, and so ahead of all that is said to the fork itself."""
    return tuple(Directive(order - event.parent_version, text) for order, text in said)


@folds(e.MissionPurged)
def _purged(m: Mission, event: e.MissionPurged, at: datetime) -> Changes:
    return {"purged": True}
