"""The workspace: tokens, agents, credits and the fleet's figures."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import Query

from missionlog.api.calls import (
    Admin,
    Anyone,
    Caller,
    Cursor,
    Limit,
    Operator,
    OptionalName,
    PathName,
    Reader,
    token_router,
)
from missionlog.commands.messages.workspaces import GrantCredits, MakeToken, RemoveAgent, RevokeToken, SaveAgent
from missionlog.consumers.jobs import parking
from missionlog.contracts import bodies as b
from missionlog.contracts import models as m
from missionlog.domain.billing.account import Account
from missionlog.domain.mission.spec import Profile
from missionlog.domain.shared.errors import Invalid, NotFound
from missionlog.domain.workspace.workspace import Workspace
from missionlog.projections.queries import agents
from missionlog.projections.queries.paging import sliced
from missionlog.projections.views import mission_list
from missionlog.store.log.streams import (
    Stream,
    account_stream,
    conversation_stream,
    kind_of,
    subject_of,
    workspace_stream,
)

router = token_router(tags=["workspace"])


def _chosen(caller: Caller, workspace: str | None) -> str:
    return caller.actor.workspace_for(workspace, "look into another workspace")


async def _workspace(caller: Caller, workspace: str | None = None) -> Workspace:
    return (await caller.services.repository.get(workspace_stream(_chosen(caller, workspace)))).state or Workspace()


@router.get("/me")
async def whoami(caller: Anyone) -> m.Identity:
    return m.Identity(
        name=caller.actor.name,
        workspace=caller.workspace,
        role=caller.actor.role,
        host_admin=caller.actor.is_host_admin,
    )


@router.post("/tokens", status_code=201)
async def make_token(caller: Admin, body: b.NewToken) -> m.TokenMade:
    """The token is shown this once."""
    command = MakeToken(body.role, body.name, body.expires_at, workspace=body.workspace)
    return await caller.services.workspaces.make_token(caller.request, command)


@router.get("/tokens")
async def list_tokens(
    caller: Admin, workspace: OptionalName = None, cursor: Cursor = None, limit: Limit = 200
) -> m.Page[m.TokenView]:
    grants = sorted((await _workspace(caller, workspace)).tokens.values(), key=lambda grant: (grant.name, grant.id))
    chosen, following = sliced(grants, cursor, limit)
    return m.Page(
        items=[m.TokenView(id=g.id, name=g.name, role=g.role, expires_at=g.expires_at) for g in chosen],
        next_cursor=following,
    )


@router.delete("/tokens/{token_id}")
async def revoke_token(caller: Admin, token_id: str) -> m.Identified:
    await caller.services.workspaces.revoke_token(caller.request, RevokeToken(token_id))
    return m.Identified(id=token_id)


@router.get("/agents")
async def list_agents(
    caller: Reader, workspace: OptionalName = None, cursor: Cursor = None, limit: Limit = 200
) -> m.Page[Profile]:
    profiles = (await _workspace(caller, workspace)).all_agents
    names, following = sliced(sorted(profiles), cursor, limit)
    return m.Page(items=[await _show_agent(caller, workspace, profiles[name]) for name in names], next_cursor=following)


@router.get("/agents/{name}")
async def get_agent(caller: Reader, name: PathName, workspace: OptionalName = None) -> Profile:
    """Only the host admin is shown the arguments of its MCP servers."""
    return await _show_agent(caller, workspace, (await _workspace(caller, workspace)).agent(name))


async def _show_agent(caller: Caller, workspace: str | None, profile: Profile) -> Profile:
    return await agents.show(caller.services.database, _chosen(caller, workspace), profile, caller.actor)


@router.post("/agents")
async def save_agent(caller: Admin, profile: Profile, workspace: OptionalName = None) -> Profile:
    """Makes the agent, or replaces the one of that name."""
    return await caller.services.workspaces.save_agent(caller.request, SaveAgent(profile, workspace=workspace))


@router.put("/agents/{name}")
async def put_agent(caller: Admin, name: PathName, profile: Profile, workspace: OptionalName = None) -> Profile:
    if "name" in profile.model_fields_set and profile.name != name:
        raise Invalid(f"name: the body says {profile.name!r} and the path {name!r}")
    return await save_agent(caller, profile.model_copy(update={"name": name}), workspace)


@router.delete("/agents/{name}")
async def remove_agent(caller: Admin, name: PathName, workspace: OptionalName = None) -> m.Identified:
    await caller.services.workspaces.remove_agent(caller.request, RemoveAgent(name, workspace=workspace))
    return m.Identified(id=name)


@router.get("/credits")
async def get_credits(caller: Reader, workspace: OptionalName = None) -> m.Balance:
    return _balance(await caller.services.repository.get(account_stream(_chosen(caller, workspace))))


def _balance(stream: Stream) -> m.Balance:
    account: Account = stream.state or Account()
    return m.Balance(
        metered=stream.version > 0,
        balance=account.available,
        reserved=account.reserved,
        held=account.held.amount,
        charged=account.charged,
        granted=account.granted,
    )


@router.post("/credits")
async def grant_credits(caller: Admin, body: b.NewCredits) -> m.Balance:
    command = GrantCredits(body.amount, workspace=body.workspace)
    return _balance(await caller.services.workspaces.grant_credits(caller.request, command))


@router.get("/stats")
async def get_stats(caller: Reader, days: Annotated[int, Query(ge=1, le=3660)] = 30) -> m.Stats:
    services = caller.services
    await services.projector.catch_up()
    return await mission_list.stats(services.database, caller.workspace, services.writer.clock() - timedelta(days - 1))


@router.get("/parked")
async def list_parked(caller: Reader, cursor: Cursor = None, limit: Limit = 200) -> m.Page[m.Parked]:
    """Missions and conversations that were set aside, because handling them kept failing."""
    rows, following = sliced(await parking.list_parked(caller.services.database, caller.workspace), cursor, limit)
    items = [
        m.Parked(id=subject_of(stream), kind=kind_of(stream), error=error, parked_at=datetime.fromtimestamp(at, UTC))
        for stream, _, error, at in rows
    ]
    return m.Page(items=items, next_cursor=following)


@router.post("/parked/{name}/retry")
async def retry_parked(caller: Operator, name: PathName) -> m.Identified:
    for stream in (caller.stream(name), conversation_stream(caller.workspace, name)):
        if await parking.unpark(caller.services.database, stream):
            return m.Identified(id=name)
    raise NotFound(f"{name} is not parked")
