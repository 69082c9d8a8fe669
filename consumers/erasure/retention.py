"""Erases what has had its time: old missions, deleted workspaces and receipts.

Each process that serves the API does so. None leads, as an erasure is safe to try twice.
"""

import asyncio
import logging
from collections.abc import Awaitable
from datetime import datetime, timedelta

from missionlog.commands.handlers.schedules import remove_all
from missionlog.commands.runtime.requests import Request
from missionlog.commands.runtime.writer import Writer
from missionlog.consumers.erasure.eraser import Eraser
from missionlog.consumers.workspaces.deletion import cancel_missions
from missionlog.domain.mission.events import MissionErased
from missionlog.domain.shared.access import PLATFORM, Actor
from missionlog.domain.shared.errors import Refusal
from missionlog.domain.workspace.workspace import WorkspaceDeleted
from missionlog.projections.maintenance.projector import Projector
from missionlog.projections.queries import workspaces
from missionlog.projections.views import mission_list
from missionlog.store.erasure import receipts
from missionlog.store.errors import Undecodable
from missionlog.store.log import walk
from missionlog.store.log.follower import Follower
from missionlog.store.log.streams import conversation_stream, workspace_of

TICK_S = 1.0
PASS_EVERY = timedelta(minutes=10)
WAS_DELETED = "its workspace was deleted"

log = logging.getLogger(__name__)


class Retention:
    def __init__(self, writer: Writer, projector: Projector, eraser: Eraser, receipt_days: float) -> None:
        self._writer, self._projector, self._eraser = writer, projector, eraser
        self._database, self._repository = writer.database, writer.repository
        self._receipts_last = timedelta(days=receipt_days)
        self._deleted: set[str] = set()  # the workspaces that are yet to be erased
        self._next_pass: datetime | None = None

    async def run(self, follower: Follower) -> None:
        position = await self._database.head()
        self._next_pass = None  # it finds the workspaces that were deleted before that position
        while True:
            await asyncio.sleep(TICK_S)
            if (head := follower.head) > position:
                found = await walk.streams_with(self._database, [WorkspaceDeleted.__name__], position, head)
                self._deleted.update(map(workspace_of, found))
                position = head
            if self._next_pass is None or self._next_pass <= self._writer.clock():
                self._next_pass = self._writer.clock() + PASS_EVERY
                await self._pass()
            for name in sorted(self._deleted):
                if not await _went_well(self._erase_workspace(name), f"workspace {name}"):
                    self._deleted.discard(name)  # until the next pass

    async def _pass(self) -> None:
        for name, workspace in (await workspaces.everything(self._repository)).items():
            if workspace.deleted_at and not workspace.is_erased:
                self._deleted.add(name)
            elif days := workspace.settings.retention_days:
                await self._erase_old_missions(name, days)
        await self._eraser.clear_up()
        await receipts.prune(self._database, self._writer.clock(), self._receipts_last)

    async def _erase_old_missions(self, workspace: str, days: int) -> None:
        await self._projector.catch_up()
        before = self._writer.clock() - timedelta(days=days)
        for stream in await mission_list.ended_streams(self._database, workspace, before):
            await _went_well(self._erase_if_old(stream, before, f"retention_days is {days}"), stream)

    async def _erase_if_old(self, stream: str, before: datetime, reason: str) -> None:
        mission = (await self._repository.get(stream)).state
        if mission and mission.settled and mission.updated_at < before:
            await self._eraser.erase_mission(_as_platform(mission.workspace), stream, reason)

    async def _erase_workspace(self, name: str) -> None:
        """As far as it can be by now. A job that was told to stop has to end first, or its lease to run out."""
        await self._writer.submit(lambda tx: remove_all(tx, name))
        await cancel_missions(self._writer, self._projector, name)
        await self._projector.catch_up()
        for stream in await mission_list.ended_streams(self._database, name):
            await self._erase_if_old(stream, self._writer.clock() + timedelta(days=1), WAS_DELETED)
        await self._projector.catch_up()
        if not await mission_list.ended_streams(self._database, name) and await self._is_at_rest(name):
            await self._eraser.erase_workspace(_as_platform(name), name, WAS_DELETED)
            self._deleted.discard(name)
            await self._eraser.clear_up()

    async def _is_at_rest(self, workspace: str) -> bool:
        """By the log itself, since a mission that cannot be read has no row in a view."""
        for stream in await self._database.streams(f"mission/{workspace}/"):
            if not isinstance((await self._repository.last_event(stream)).event, MissionErased):
                return False
        for stream in await self._database.streams(conversation_stream(workspace, "")):
            if (await self._repository.get(stream)).state.waiting:
                return False
        return True


def _as_platform(workspace: str) -> Request:
    return Request(Actor(PLATFORM, workspace, "admin"))


async def _went_well(erasing: Awaitable[None], what: str) -> bool:
    """What cannot be erased must not keep the rest from it."""
    try:
        await erasing
    except (Undecodable, Refusal, OSError) as error:
        log.error("%s could not be erased: %s", what, error)
        return False
    return True
