"""Workspaces: their settings, and deleting them."""

from missionlog.api.calls import Admin, Caller, Cursor, Limit, PathName, Reader, token_router
from missionlog.commands.messages.workspaces import ConfigureWorkspace, DeleteWorkspace
from missionlog.consumers.workspaces import counting, deletion
from missionlog.contracts.models import Identified, Page
from missionlog.contracts.tenancy import WorkspaceView, WorkspaceWithUsage
from missionlog.domain.workspace.settings import WorkspaceSettings
from missionlog.projections.queries import workspaces
from missionlog.projections.queries.paging import sliced

router = token_router(tags=["workspace"])


@router.get("/workspaces")
async def list_workspaces(caller: Admin, cursor: Cursor = None, limit: Limit = 200) -> Page[WorkspaceView]:
    caller.actor.must_be_host_admin("list the workspaces")
    names, following = sliced(await workspaces.names(caller.services.repository), cursor, limit)
    return Page(items=[await _show(caller, name) for name in names], next_cursor=following)


@router.get("/workspaces/{name}")
async def get_workspace(caller: Reader, name: PathName) -> WorkspaceWithUsage:
    caller.actor.must_see(name)
    await caller.services.projector.catch_up()
    return await workspaces.with_usage(caller.services.writer, await _show(caller, name))


@router.put("/workspaces/{name}")
async def put_workspace(caller: Admin, name: PathName, settings: WorkspaceSettings) -> WorkspaceView:
    """Makes the workspace, or changes the settings that are given. Its own admin can only tighten them."""
    services = caller.services
    await services.workspaces.configure(caller.request, ConfigureWorkspace(name, settings))
    if "limits" in settings.model_fields_set:
        await counting.count_again(services.writer, services.projector, name)
    return await _show(caller, name)


@router.delete("/workspaces/{name}")
async def delete_workspace(caller: Admin, name: PathName) -> Identified:
    """Its tokens stop, its missions are cancelled, and its name cannot be used again."""
    services = caller.services
    await services.workspaces.delete(caller.request, DeleteWorkspace(name))
    await deletion.cancel_missions(services.writer, services.projector, name)
    return Identified(id=name)


async def _show(caller: Caller, name: str) -> WorkspaceView:
    return await workspaces.show(caller.services.writer, name, caller.actor)
