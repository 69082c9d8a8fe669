"""Workspaces and their settings."""

from collections.abc import AsyncIterator
from typing import Any

from missionlog.client.blocking import call
from missionlog.client.transport import Transport, path, read
from missionlog.contracts.tenancy import WorkspaceView


class TenancyCalls(Transport):
    @call
    def workspaces(self) -> AsyncIterator[WorkspaceView]:
        return self.each(WorkspaceView, "/workspaces")

    @call
    async def workspace(self, name: str) -> WorkspaceView:
        return await self.get(WorkspaceView, path("workspaces", name))

    @call
    async def save_workspace(self, /, name: str, **settings: Any) -> WorkspaceView:
        """Makes it, or changes the settings that are given: `limits`, `retention_days` and `allow_run`."""
        return read(WorkspaceView, await self.send("PUT", path("workspaces", name), settings))

    @call
    async def delete_workspace(self, name: str) -> None:
        await self.send("DELETE", path("workspaces", name))
