"""The workspaces of a deployment."""

from missionlog.commands.runtime.writer import Writer
from missionlog.contracts.tenancy import WorkspaceUsage, WorkspaceView, WorkspaceWithUsage
from missionlog.domain.shared.access import HOST_WORKSPACE, Actor
from missionlog.domain.shared.errors import NotFound
from missionlog.domain.workspace.load import Load
from missionlog.domain.workspace.workspace import Workspace, limits_of
from missionlog.projections.views import mission_list
from missionlog.store.log.repository import Repository
from missionlog.store.log.streams import load_stream, workspace_of, workspace_stream
from missionlog.store.tables import usage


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
    limits = limits_of(workspace, name, writer.default_limits)
    return WorkspaceView(name=name, effective_limits=limits, **vars(workspace.settings))


async def with_usage(writer: Writer, view: WorkspaceView) -> WorkspaceWithUsage:
    load, limits = (await writer.repository.get(load_stream(view.name))).state or Load(), view.effective_limits
    used = WorkspaceUsage(
        active_missions=len(await mission_list.active_streams(writer.database, view.name)),
        stored_bytes=await usage.stored_bytes(writer.database, view.name),
        slots=load.total.slots if limits.slots else None,
        credits_today=load.spent_today(writer.clock()) if limits.credits_per_day else None,
    )
    return WorkspaceWithUsage(**vars(view), usage=used)
