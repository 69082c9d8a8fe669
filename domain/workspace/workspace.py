"""A workspace: the tenant's settings, agents, token grants and the names of its secrets."""

from datetime import datetime

from immutables import Map
from msgspec import Struct

from missionlog.domain.mission.spec import Profile
from missionlog.domain.shared.access import HOST_WORKSPACE, PLATFORM, Actor, Role
from missionlog.domain.shared.erasure import Erasure, EventErased
from missionlog.domain.shared.errors import Conflict, Invalid, NotFound
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.structs import replace
from missionlog.domain.workspace.built_in_agents import built_in_agents
from missionlog.domain.workspace.settings import NO_LIMITS, WorkspaceLimits, WorkspaceSettings, loosened


class WorkspaceEvent(Event, abstract=True):
    pass


class WorkspaceConfigured(WorkspaceEvent):
    """These are all of the workspace's settings from here on."""

    settings: WorkspaceSettings


class WorkspaceDeleted(WorkspaceEvent):
    """Its tokens are refused from here on, and its name is never used again."""


class WorkspaceErased(Erasure, WorkspaceEvent):
    """All that the deleted workspace held is erased, but for its charges and the records of erasures."""


class TokenGranted(WorkspaceEvent):
    """A token exists. Only its hash is kept."""

    id: str
    name: str
    role: Role
    token_hash: str
    expires_at: datetime | None = None


class TokenRevoked(WorkspaceEvent):
    """The token is refused from here on."""

    id: str


class AgentSaved(WorkspaceEvent):
    """An agent's profile was made or replaced. Missions that are running keep their copy."""

    profile: Profile


class AgentRemoved(WorkspaceEvent):
    """No new mission can use this agent."""

    name: str


class SecretSaved(WorkspaceEvent):
    """A secret was made or replaced. Its value is kept beside the log, encrypted, under a random id."""

    name: str
    value_id: str


class SecretRemoved(WorkspaceEvent):
    """Jobs that start from here on no longer get it."""

    name: str


class SecretsReencrypted(WorkspaceEvent):
    """The secrets of every workspace were encrypted with the newest key, but for those that no key fitted."""

    values: int
    unreadable: int


class Workspace(Struct, frozen=True):
    tokens: Map[str, TokenGranted] = Map()
    agents: Map[str, Profile] = Map(default=Profile())
    settings: WorkspaceSettings = WorkspaceSettings()
    secrets: Map[str, str] = Map()  # name -> the id of its value
    deleted_at: datetime | None = None
    is_erased: bool = False

    def must_exist(self, name: str) -> None:
        if self.deleted_at:
            raise Conflict(f"the workspace {name!r} was deleted, and its name cannot be used again")

    @property
    def all_agents(self) -> dict[str, Profile]:
        """One that is saved takes the place of a built-in one of its name."""
        return {**built_in_agents(), **self.agents}

    def agent(self, name: str) -> Profile:
        if profile := self.agents.get(name) or built_in_agents().get(name):
            return profile
        raise NotFound(f"no agent {name!r}; there are: {', '.join(sorted(self.all_agents))}")


def defaults_for(name: str, defaults: WorkspaceLimits) -> WorkspaceLimits:
    """The host's defaults are for its tenants, and not for its own workspace."""
    return NO_LIMITS if name == HOST_WORKSPACE else defaults


def limits_of(workspace: Workspace | None, name: str, defaults: WorkspaceLimits) -> WorkspaceLimits:
    defaults = defaults_for(name, defaults)
    return workspace.settings.limits.or_else(defaults) if workspace else defaults


def evolve(workspace: Workspace | None, event: Event, at: datetime) -> Workspace:
    workspace = workspace or Workspace()
    match event:
        case WorkspaceConfigured():
            return replace(workspace, settings=event.settings)
        case WorkspaceDeleted():
            return Workspace(deleted_at=at)
        case WorkspaceErased():
            return replace(workspace, is_erased=True)
        case EventErased():
            return workspace
        case TokenGranted():
            return replace(workspace, tokens=workspace.tokens.set(event.id, event))
        case TokenRevoked():
            return replace(workspace, tokens=workspace.tokens.delete(event.id))
        case AgentSaved():
            return replace(workspace, agents=workspace.agents.set(event.profile.name, event.profile))
        case AgentRemoved():
            return replace(workspace, agents=workspace.agents.delete(event.name))
        case SecretSaved():
            return replace(workspace, secrets=workspace.secrets.set(event.name, event.value_id))
        case SecretRemoved():
            return replace(workspace, secrets=workspace.secrets.delete(event.name))
        case SecretsReencrypted():
            return workspace
    raise AssertionError(event)


def configure(
    workspace: Workspace | None, name: str, given: WorkspaceSettings, actor: Actor, defaults: WorkspaceLimits
) -> list[Event]:
    """The workspace's own admin may only tighten its settings."""
    old = (workspace or Workspace()).settings
    new = old.changed_by(given)
    if setting := loosened(old, new, defaults_for(name, defaults)):
        actor.must_be_host_admin(f"loosen a workspace's `{setting}`")
    if new.allow_run and name == HOST_WORKSPACE:
        raise Invalid(f"allow_run: the commands of `{HOST_WORKSPACE}` are the host's own; make another workspace")
    return [] if workspace and new == old else [WorkspaceConfigured(settings=new)]


def delete(workspace: Workspace | None, name: str, actor: Actor) -> list[Event]:
    actor.must_be_host_admin("delete a workspace")
    if name == HOST_WORKSPACE:
        raise Conflict(f"the workspace `{HOST_WORKSPACE}` is the host's own, and cannot be deleted")
    if workspace is None:
        raise NotFound(f"no workspace {name!r}")
    return [] if workspace.deleted_at else [WorkspaceDeleted()]


def grant_token(
    token_id: str, token_hash: str, role: Role, name: str | None, expires_at: datetime | None, now: datetime
) -> list[Event]:
    if name == PLATFORM:
        raise Invalid(f"name: `{PLATFORM}` is the actor of what missionlog does by itself; choose another")
    if expires_at and expires_at <= now:
        raise Invalid("expires_at: that time has passed")
    name = name or f"{role}-{token_id[-8:]}"
    return [TokenGranted(id=token_id, name=name, role=role, token_hash=token_hash, expires_at=expires_at)]


def revoke_token(workspace: Workspace, token_id: str) -> list[Event]:
    if token_id not in workspace.tokens:
        raise NotFound(f"no token {token_id}")
    return [TokenRevoked(id=token_id)]


def save_agent(workspace: Workspace, profile: Profile, actor: Actor) -> list[Event]:
    actor.must("administer")
    present = workspace.agents.get(profile.name)
    if present:
        _must_be_allowed_to_change(present, actor)
    if _has_lent_servers(profile):
        actor.must_be_host_admin("name an MCP server that is a program; give the `url` of a remote one")
    if profile.guests:
        actor.must_be_host_admin("name a guest (`acp`)")
    return [] if profile == present else [AgentSaved(profile=profile)]


def remove_agent(workspace: Workspace, name: str, actor: Actor) -> list[Event]:
    actor.must("administer")
    _must_be_allowed_to_change(workspace.agent(name), actor)
    if name == "default":
        raise Conflict("the agent `default` always exists; save another profile under its name instead")
    if name not in workspace.agents:
        raise Conflict(f"the agent `{name}` is built in; save another profile under its name instead")
    return [AgentRemoved(name=name)]


def must_be_allowed_to_use(workspace: Workspace, name: str, actor: Actor) -> None:
    """The host's programs and its sign-in are lent only by a profile that the host admin has saved."""
    if name in workspace.agents:
        return
    if actor.workspace != HOST_WORKSPACE:
        actor.must_be_host_admin(f"lend a workspace the built-in agent {name!r}, which is a program of the host's")
    if any(guest.sign_in for guest in workspace.agent(name).guests):
        actor.must_be_host_admin(f"use the built-in agent {name!r}, as it signs in with the host's credentials")


def _must_be_allowed_to_change(agent: Profile, actor: Actor) -> None:
    """Its servers run on the host, and its instructions, tools and approvals are the terms on which they were lent."""
    if _has_lent_servers(agent):
        actor.must_be_host_admin(f"change or remove the agent {agent.name!r}, as it has MCP servers of the host's")
    if agent.guests:
        actor.must_be_host_admin(f"change or remove the agent {agent.name!r}, as it has a guest")


def _has_lent_servers(agent: Profile) -> bool:
    return not all(server.confined for server in agent.mcp_servers.values())


def as_saved_by(actor: Actor, profile: Profile) -> Profile:
    """A tenant's remote servers are confined, whatever it says."""
    if actor.is_host_admin:
        return profile
    servers = {name: it.model_copy(update={"confined": bool(it.url)}) for name, it in profile.mcp_servers.items()}
    return profile.model_copy(update={"mcp_servers": servers})
