"""Launching, steering, pausing and ending."""

from datetime import datetime
from decimal import Decimal

from immutables import Map
from msgspec.structs import replace

from missionlog.domain.mission import events as e
from missionlog.domain.mission.evolve.changes import (
    Changes,
    folds,
    freed,
    next_nudge,
    nudge_put_off,
    stepped_in,
    voided,
)
from missionlog.domain.mission.state.graph import Directive, Graph
from missionlog.domain.mission.state.mission import Mission


@folds(e.MissionProposed)
def _proposed(m: Mission, event: e.MissionProposed, at: datetime) -> Changes:
    return {"proposed": True}


@folds(e.PlanWithdrawn)
def _withdrawn(m: Mission, event: e.PlanWithdrawn, at: datetime) -> Changes:
    return {
        "proposed": False,
        "graph": Graph(),
        "struck": Map(),
        "estimate": Decimal(0),
        "estimate_dropped": Decimal(0),
        "has_model_task": bool(m.fork and m.fork.has_model_task),  # its directory holds what a model wrote
    }


@folds(e.MissionLaunched)
def _launched(m: Mission, event: e.MissionLaunched, at: datetime) -> Changes:
    return {"proposed": False, "awaits_launch": False, "metered": event.metered or m.metered}


@folds(e.IterationStarted)
def _iteration(m: Mission, event: e.IterationStarted, at: datetime) -> Changes:
    return {
        "iteration": event.iteration,
        "plan_owed": True,
        "nudges": 0,
        "nudge_reason": "",
        "nudge_at": next_nudge(m, at),
        "revision": m.revision + 1,
    }


@folds(e.MissionSteered)
def _steered(m: Mission, event: e.MissionSteered, at: datetime) -> Changes:
    steering = (*m.steering, Directive(m.version, event.text))
    size = m.steering_bytes + len(event.text.encode())
    return {"steering": steering, "steering_bytes": size, "revision": m.revision + 1, **stepped_in(m)}


@folds(e.MissionPaused)
def _paused(m: Mission, event: e.MissionPaused, at: datetime) -> Changes:
    return {"pause": event, "paused_at": at}


@folds(e.MissionResumed)
def _resumed(m: Mission, event: e.MissionResumed, at: datetime) -> Changes:
    return {
        "pause": None,
        "nudge_at": nudge_put_off(m, at - (m.paused_at or at), at),
        "unreadable": 0,
        "job_failures": 0,
        "checked": None,  # a person may have changed the files meanwhile
        **stepped_in(m),
    }


@folds(e.MissionEnded)
def _ended(m: Mission, event: e.MissionEnded, at: datetime) -> Changes:
    graph = m.graph
    if graph.open:
        for task in m.graph:
            if task.status in ("pending", "blocked"):
                graph = graph.put(replace(task, status="cancelled", error="the mission ended", ended_at=at))
    return {
        "ending": event,
        "ended_at": at,
        "summary_owed": event.summary_owed,
        "graph": graph,
        "cut_short": frozenset([task.number for task in m.graph if task.is_open] if m.graph.open else ()),
        "plan_cut_short": m.plan_owed,
        "pause": None,
        "proposed": False,
        "plan_owed": False,
        "held": None,
        "delays": Map(),
        "rubric_proposal": None,
        **voided(m, list(m.open_approvals)),
    }


@folds(e.SummaryWritten)
def _summarised(m: Mission, event: e.SummaryWritten, at: datetime) -> Changes:
    return {"synthesis": event.summary, "summary_owed": False, **freed(m, event.job)}


@folds(e.MissionSettled)
def _settled(m: Mission, event: e.MissionSettled, at: datetime) -> Changes:
    return {"settled": True, "summary_owed": False}
