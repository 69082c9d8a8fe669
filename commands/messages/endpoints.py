"""Changing a workspace's endpoints, which are its webhooks and channels."""

from dataclasses import dataclass

from missionlog.commands.messages.workspaces import WorkspaceCommand
from missionlog.store.tables.endpoints import Kind


@dataclass(frozen=True)
class AddWebhook(WorkspaceCommand):
    url: str
    types: tuple[str, ...] = ()  # names of events; none means all
    mission_id: str | None = None
    allow_private: bool = False


@dataclass(frozen=True)
class SaveChannel(WorkspaceCommand):
    name: str
    url: str


@dataclass(frozen=True)
class RemoveEndpoint(WorkspaceCommand):
    kind: Kind
    name: str


@dataclass(frozen=True)
class RetryDeliveries(WorkspaceCommand):
    kind: Kind
    name: str
