"""A workspace's secrets. No route gives a value back."""

from typing import Annotated

from fastapi import Path

from missionlog.api.calls import Admin, Cursor, Limit, OptionalName, Reader, token_router
from missionlog.commands.handlers import workspace_secrets
from missionlog.commands.messages.workspaces import RemoveSecret, SaveSecret
from missionlog.contracts.models import Identified, Page
from missionlog.contracts.tenancy import SecretBody, SecretsRotated, SecretView
from missionlog.domain.shared.fields import SECRET_NAME
from missionlog.domain.workspace.workspace import Workspace
from missionlog.projections.queries.paging import sliced
from missionlog.store.log.streams import workspace_stream

SecretName = Annotated[str, Path(pattern=SECRET_NAME)]

router = token_router(tags=["workspace"])


@router.get("/secrets")
async def list_secrets(
    caller: Reader, workspace: OptionalName = None, cursor: Cursor = None, limit: Limit = 200
) -> Page[SecretView]:
    stream = workspace_stream(caller.actor.workspace_for(workspace, "look into another workspace"))
    state = (await caller.services.repository.get(stream)).state or Workspace()
    names, following = sliced(sorted(state.secrets), cursor, limit)
    return Page(items=[SecretView(name=name) for name in names], next_cursor=following)


@router.put("/secrets/{name}")
async def put_secret(caller: Admin, name: SecretName, body: SecretBody, workspace: OptionalName = None) -> SecretView:
    """`ANTHROPIC_API_KEY` is the workspace's own key for model calls. The others are for its remote MCP servers."""
    command = SaveSecret(name, body.value, workspace=workspace)
    await workspace_secrets.save(caller.services.writer, caller.request, command)
    return SecretView(name=name)


@router.delete("/secrets/{name}")
async def remove_secret(caller: Admin, name: SecretName, workspace: OptionalName = None) -> Identified:
    await workspace_secrets.remove(caller.services.writer, caller.request, RemoveSecret(name, workspace=workspace))
    return Identified(id=name)


@router.post("/secrets/rotate")
async def rotate_secrets(caller: Admin) -> SecretsRotated:
    """Encrypts the secrets of every workspace, webhook and channel with the newest key."""
    return SecretsRotated(**(await workspace_secrets.rotate(caller.services.writer, caller.request))._asdict())
