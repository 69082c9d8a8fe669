"""Cancelling many missions with one request."""

import asyncio
from dataclasses import replace

from missionlog.commands.handlers.missions import Missions
from missionlog.commands.messages.missions import CancelMissions
from missionlog.commands.messages.steering import CancelMission
from missionlog.commands.runtime import requests
from missionlog.commands.runtime.requests import Request
from missionlog.domain.shared.errors import Conflict, NotFound

AT_ONCE = 100  # so that other commands get their turns between


async def cancel_all(missions: Missions, request: Request, command: CancelMissions) -> list[str]:
    """The receipt holds the choice of missions. So a retry finishes the first try's work, and spares newer missions."""
    request.actor.must("operate")
    chosen = await requests.submit(missions.writer, request, lambda _: {"missions": sorted(command.missions)})
    without_key = replace(request, key=None)  # cancelling twice changes nothing

    async def cancel(mission_id: str) -> bool:
        try:
            await missions.send(without_key, CancelMission(mission_id, command.reason, command.cascade))
        except (Conflict, NotFound):  # it has ended in another way since
            return False
        return True

    cancelled = []
    for start in range(0, len(chosen["missions"]), AT_ONCE):
        batch = chosen["missions"][start : start + AT_ONCE]
        outcomes = await asyncio.gather(*map(cancel, batch))
        cancelled += [mission_id for mission_id, is_cancelled in zip(batch, outcomes, strict=True) if is_cancelled]
    return cancelled
