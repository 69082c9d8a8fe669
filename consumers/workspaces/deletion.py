"""Stopping the work of a workspace that has been deleted."""

import asyncio
from functools import partial

from missionlog.commands.handlers.consequences import change
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.writer import Writer
from missionlog.domain.mission.rules import lifecycle
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.event import Event
from missionlog.projections.maintenance.projector import Projector
from missionlog.projections.views import mission_list
from missionlog.store.tables import secret_values


async def cancel_missions(writer: Writer, projector: Projector, workspace: str) -> None:
    """Its secrets go too. It can be called again, as after a crash. Nothing can start once the deletion is logged."""
    await secret_values.remove_all(writer.database, workspace)
    await projector.catch_up()
    active = await mission_list.active_streams(writer.database, workspace)
    await asyncio.gather(*(writer.submit(partial(_cancel, stream)) for stream in active))


def _cancel(stream: str, tx: Tx) -> None:
    def cancel(mission: Mission) -> list[Event]:
        return [] if mission.ending else lifecycle.cancel(mission, "its workspace was deleted", True, tx.now)

    change(tx, stream, cancel)
