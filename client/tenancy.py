"""Workspaces and their settings."""

from collections.abc import Iterator
from typing import Any

from missionlog.client.transport import Transport, path, read
from missionlog.contracts.tenancy import WorkspaceView


class TenancyCalls(Transport):
    def workspaces(self) -> Iterator[WorkspaceView]:
        return self.each(WorkspaceView, "/workspaces")

    def workspace(self, name: str) -> WorkspaceView:
        return self.get(WorkspaceView, path("workspaces", name))

    def save_workspace(self, name: str, **settings: Any) -> WorkspaceView:
        """Makes it, or changes the settings that are given: `limits`, `retention_days` and `allow_run`."""
        return read(WorkspaceView, self.send("PUT", path("workspaces", name), settings))

    def delete_workspace(self, name: str) -> None:
        self.send("DELETE", path("workspaces", name))
