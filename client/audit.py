"""The record: searching it, exporting it, and forking or purging a mission."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from missionlog.client.transport import Transport, path, written
from missionlog.contracts import models as m
from missionlog.contracts.audit import PublicKey


class AuditCalls(Transport):
    def search(
        self,
        types: str | Sequence[str] = (),
        *,
        actor: str | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
    ) -> Iterator[m.CloudEvent]:
        """The workspace's events, oldest first."""
        times = {"since": written(since), "until": written(until)}
        return self.each(m.CloudEvent, "/events", type=types or None, actor=actor, **times, limit=500)

    def causes(self, mission_id: str, version: int) -> Iterator[m.CloudEvent]:
        """That event, then its cause, and so on back to a request."""
        return self.each(m.CloudEvent, path("missions", mission_id, "events", str(version), "causes"))

    def fork(
        self, mission_id: str, at: int | datetime | str | None = None, *, key: str | None = None, **changes: Any
    ) -> m.MissionView:
        """`changes` are settings of a mission, such as `rubric`, `budget` or `agent`."""
        return self.post(m.MissionView, path("missions", mission_id, "fork"), {"at": written(at), **changes}, key)

    def purge(self, mission_id: str, reason: str = "") -> m.MissionView:
        return self.post(m.MissionView, path("missions", mission_id, "purge"), {"reason": reason})

    def export(self, mission_id: str) -> Iterator[bytes]:
        """The file, piece by piece: `file.writelines(client.export(id))`."""
        return self.download(path("missions", mission_id, "export"))

    def checkpoint(self) -> Iterator[bytes]:
        """The signed heads of all streams, piece by piece."""
        return self.download("/checkpoint")

    def signing_keys(self) -> Iterator[PublicKey]:
        return self.each(PublicKey, "/keys")

    def rotate_keys(self) -> PublicKey:
        return self.post(PublicKey, "/keys/rotate")
