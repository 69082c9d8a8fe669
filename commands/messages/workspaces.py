"""Changing a workspace's settings, tokens, agents and credits."""

from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

from missionlog.commands.messages.base import Command
from missionlog.domain.mission.spec import Profile
from missionlog.domain.shared.access import Role
from missionlog.domain.workspace.settings import WorkspaceSettings


@dataclass(frozen=True)
class WorkspaceCommand(Command):
    workspace: str | None = field(default=None, kw_only=True)  # the asker's own, unless the host admin names another


@dataclass(frozen=True)
class ConfigureWorkspace(Command):
    name: str
    settings: WorkspaceSettings  # only the fields that were given change


@dataclass(frozen=True)
class DeleteWorkspace(Command):
    name: str


@dataclass(frozen=True)
class MakeToken(WorkspaceCommand):
    role: Role
    name: str | None = None
    expires_at: datetime | None = None


@dataclass(frozen=True)
class RevokeToken(Command):
    token_id: str  # which names its workspace


@dataclass(frozen=True)
class SaveAgent(WorkspaceCommand):
    profile: Profile


@dataclass(frozen=True)
class RemoveAgent(WorkspaceCommand):
    name: str


@dataclass(frozen=True)
class GrantCredits(WorkspaceCommand):
    amount: Decimal


@dataclass(frozen=True)
class SaveSecret(WorkspaceCommand):
    name: str
    value: str = field(repr=False)


@dataclass(frozen=True)
class RemoveSecret(WorkspaceCommand):
    name: str
