"""A mission's files, and what it changed in them."""

from collections.abc import AsyncIterator
from datetime import datetime

from missionlog.client.blocking import call
from missionlog.client.transport import Transport, path, read, written
from missionlog.contracts import models as m
from missionlog.contracts.files import Commit, GitPerson, Undo

Moment = int | datetime | str | None
DISK_WAIT_S = 600  # an undo or a commit may have thousands of files to write


class FileCalls(Transport):
    """`task` is a task's key, and `at` a version or a time. A download comes piece by piece, for `file.writelines`."""

    @call
    def changes(
        self, mission_id: str, task: str | None = None, at: Moment = None, *, net: bool = False
    ) -> AsyncIterator[m.ChangeView]:
        """Every recorded change, oldest first. With `net`, one for each file in the diff."""
        route = path("missions", mission_id, "changes")
        return self.each(m.ChangeView, route, task=task, at=written(at), net=net, limit=1000)

    @call
    def diff(
        self, mission_id: str, task: str | None = None, at: Moment = None, *, binary: bool = True
    ) -> AsyncIterator[bytes]:
        """A patch for `git apply`. Without `binary`, large and binary files are only named."""
        return self.download(path("missions", mission_id, "diff"), task=task, at=written(at), binary=binary)

    @call
    def file(self, mission_id: str, name: str, task: str | None = None, at: Moment = None) -> AsyncIterator[bytes]:
        """`name` is a path in the mission's directory."""
        return self.download(path("missions", mission_id, "files", name), task=task, at=written(at))

    @call
    async def blame(self, mission_id: str, name: str, task: str | None = None, at: Moment = None) -> m.Blame:
        return await self.get(m.Blame, path("missions", mission_id, "blame", name), task=task, at=written(at))

    @call
    def artifact(self, mission_id: str, sha256: str) -> AsyncIterator[bytes]:
        return self.download(path("missions", mission_id, "artifacts", sha256))

    @call
    async def undo(
        self, mission_id: str, task: str | None = None, *, redo: bool = False, key: str | None = None
    ) -> m.UndoResult:
        """With `redo`, it takes back the last undo."""
        route, body = path("missions", mission_id, "undo"), Undo(task=task, redo=redo)
        return read(m.UndoResult, await self.send("POST", route, body, key=key, wait_s=DISK_WAIT_S))

    @call
    async def commit(
        self,
        mission_id: str,
        branch: str | None = None,
        *,
        author: GitPerson | None = None,
        committer: GitPerson | None = None,
        key: str | None = None,
    ) -> m.CommitResult:
        """Without an `author`, it is whoever git is set up with on the server."""
        route, body = path("missions", mission_id, "commit"), Commit(branch=branch, author=author, committer=committer)
        return read(m.CommitResult, await self.send("POST", route, body, key=key, wait_s=DISK_WAIT_S))
