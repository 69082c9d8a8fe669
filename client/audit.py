"""The record: searching it, exporting it, and forking, purging or erasing a mission."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import Any

from missionlog.client.blocking import call
from missionlog.client.transport import Transport, path, written
from missionlog.contracts import models as m
from missionlog.contracts.audit import PublicKey
from missionlog.contracts.erasure import Copies, ErasedMission


class AuditCalls(Transport):
    @call
    def search(
        self,
        types: str | Sequence[str] = (),
        *,
        actor: str | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
    ) -> AsyncIterator[m.CloudEvent]:
        """The workspace's events, oldest first."""
        times = {"since": written(since), "until": written(until)}
        return self.each(m.CloudEvent, "/events", type=types or None, actor=actor, **times, limit=500)

    @call
    def causes(self, mission_id: str, version: int) -> AsyncIterator[m.CloudEvent]:
        """That event, then its cause, and so on back to a request."""
        return self.each(m.CloudEvent, path("missions", mission_id, "events", str(version), "causes"))

    @call
    async def fork(
        self, /, mission_id: str, at: int | datetime | str | None = None, *, key: str | None = None, **changes: Any
    ) -> m.MissionView:
        """`changes` are settings of a mission, such as `rubric`, `budget` or `agent`."""
        return await self.post(m.MissionView, path("missions", mission_id, "fork"), {"at": written(at), **changes}, key)

    @call
    async def purge(self, mission_id: str, reason: str = "") -> m.MissionView:
        return await self.post(m.MissionView, path("missions", mission_id, "purge"), {"reason": reason})

    @call
    async def erase(self, mission_id: str, reason: str = "", *, copies: Copies = "refuse") -> ErasedMission:
        """`copies` says what to do if other missions, such as its forks, hold copies of its text."""
        return await self.post(
            ErasedMission, path("missions", mission_id, "erase"), {"reason": reason, "copies": copies}
        )

    @call
    def export(self, mission_id: str) -> AsyncIterator[bytes]:
        """The file, piece by piece: `file.writelines(client.export(id))`."""
        return self.download(path("missions", mission_id, "export"))

    @call
    def checkpoint(self) -> AsyncIterator[bytes]:
        """The signed heads of all streams, piece by piece."""
        return self.download("/checkpoint")

    @call
    def signing_keys(self) -> AsyncIterator[PublicKey]:
        return self.each(PublicKey, "/keys")

    @call
    async def rotate_keys(self) -> PublicKey:
        return await self.post(PublicKey, "/keys/rotate")
