"""The workspaces of a deployment."""

from missionlog.commands.runtime.writer import Writer
from missionlog.contracts.tenancy import WorkspaceView
from missionlog.domain.shared.access import HOST_WORKSPACE, Actor
from missionlog.domain.shared.errors import NotFound
from missionlog.domain.workspace.workspace import Workspace
from missionlog.store.log.repository import Repository
from missionlog.store.log.streams import workspace_of, workspace_stream


async def everything(repository: Repository) -> dict[str, Workspace]:
    """By name, with those that were deleted."""
    loaded = await repository.refresh(await repository.database.streams("workspace/"))
    return {HOST_WORKSPACE: Workspace()} | {workspace_of(name): each.state for name, each in loaded.streams.items()}


async def names(repository: Repository) -> list[str]:
    return sorted(name for name, workspace in (await everything(repository)).items() if not workspace.deleted_at)


async def show(writer: Writer, name: str, reader: Actor) -> WorkspaceView:
    found: Workspace | None = (await writer.repository.get(workspace_stream(name))).state
    if found is None and name != reader.workspace:
        raise NotFound(f"no workspace {name!r}")
    workspace = found or Workspace()
    if workspace.deleted_at:
        raise NotFound(f"the workspace {name!r} was deleted")
    limits = workspace.limits(name, writer.default_limits)
    return WorkspaceView(name=name, effective_limits=limits, **vars(workspace.settings))
