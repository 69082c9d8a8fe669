"""Workspaces, with their settings and secrets."""

from collections.abc import AsyncIterator
from typing import Any

from missionlog.client.blocking import call
from missionlog.client.transport import Transport, path, read
from missionlog.contracts.tenancy import SecretsRotated, SecretView, WorkspaceView, WorkspaceWithUsage


class TenancyCalls(Transport):
    @call
    def workspaces(self) -> AsyncIterator[WorkspaceView]:
        return self.each(WorkspaceView, "/workspaces")

    @call
    async def workspace(self, name: str) -> WorkspaceWithUsage:
        return await self.get(WorkspaceWithUsage, path("workspaces", name))

    @call
    async def save_workspace(self, /, name: str, **settings: Any) -> WorkspaceView:
        """Makes it, or changes the settings that are given: `limits`, `retention_days` and `allow_run`."""
        return read(WorkspaceView, await self.send("PUT", path("workspaces", name), settings))

    @call
    async def delete_workspace(self, name: str) -> None:
        await self.send("DELETE", path("workspaces", name))

    @call
    def secrets(self, workspace: str | None = None) -> AsyncIterator[SecretView]:
        return self.each(SecretView, "/secrets", workspace=workspace)

    @call
    async def save_secret(self, name: str, value: str, workspace: str | None = None) -> None:
        await self.send("PUT", path("secrets", name), {"value": value}, query={"workspace": workspace})

    @call
    async def remove_secret(self, name: str, workspace: str | None = None) -> None:
        await self.send("DELETE", path("secrets", name), query={"workspace": workspace})

    @call
    async def rotate_secrets(self) -> SecretsRotated:
        return await self.post(SecretsRotated, "/secrets/rotate")
