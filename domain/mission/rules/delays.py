"""What holds a mission up from outside, and passes with no need for a resume."""

from missionlog.domain.mission import events as e
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.event import Event


def begin(mission: Mission, cause: e.DelayCause, detail: str) -> list[Event]:
    """People are told once for each delay, however often it is met."""
    if mission.ending or cause in mission.lifecycle.delays:
        return []
    return [e.MissionDelayed(cause=cause, detail=detail)]


def end(mission: Mission, cause: e.DelayCause) -> list[Event]:
    return [e.DelayEnded(cause=cause)] if cause in mission.lifecycle.delays else []
