"""Settings, tokens, agents and credits."""

import hmac
from collections.abc import Callable
from hashlib import sha256

from cachetools import TTLCache

from missionlog.commands.handlers.agents import argument_blobs, fit_for_the_log
from missionlog.commands.messages.workspaces import (
    ConfigureWorkspace,
    DeleteWorkspace,
    GrantCredits,
    MakeToken,
    RemoveAgent,
    RevokeToken,
    SaveAgent,
)
from missionlog.commands.runtime import requests
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.commands.runtime.writer import Writer
from missionlog.contracts.models import TokenMade
from missionlog.domain.billing.account import CreditsGranted
from missionlog.domain.shared.access import HOST_WORKSPACE, Actor
from missionlog.domain.shared.errors import Conflict, Unauthenticated
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.fields import is_name
from missionlog.domain.workspace import server_arguments
from missionlog.domain.workspace import workspace as w
from missionlog.store.log.streams import Stream, account_stream, workspace_of, workspace_stream
from missionlog.store.tables import endpoints

# This id is no hash of the token, as the others are: a person may have chosen it, and a hash would let it be guessed.
HOST_ADMIN = Actor("admin", HOST_WORKSPACE, "admin", token_id="host", token_name="admin")
REVOCATION_LAG_S = 0.1  # in other processes; the one that revokes a token refuses it at once


def _hash(token: str) -> str:
    return sha256(token.encode(errors="replace")).hexdigest()


def _id_of(workspace: str, token_hash: str) -> str:
    return f"{workspace}~{token_hash[:16]}"


def _grant(stream: Stream | None, token_hash: str) -> w.TokenGranted | None:
    if stream is None or stream.state is None:
        return None
    grant: w.TokenGranted | None = stream.state.tokens.get(_id_of(workspace_of(stream.id), token_hash))
    return grant if grant and hmac.compare_digest(token_hash, grant.token_hash) else None


def read_workspace(tx: Tx, name: str) -> w.Workspace:
    """For a command that adds to it, which a deleted one refuses."""
    workspace: w.Workspace = tx.stream(workspace_stream(name)).state or w.Workspace()
    workspace.must_exist(name)
    return workspace


class Workspaces:
    def __init__(self, writer: Writer, host_token: str) -> None:
        self._writer, self._host_hash = writer, _hash(host_token)
        self._confirmed: TTLCache[str, bool] = TTLCache(10_000, ttl=REVOCATION_LAG_S)

    async def authenticate(self, token: str) -> Actor:
        """A token is `ml~WORKSPACE~SECRET`, or the host admin's own."""
        token_hash = _hash(token)
        if hmac.compare_digest(token_hash, self._host_hash):
            return HOST_ADMIN
        name = token.removeprefix("ml~").rpartition("~")[0]
        if is_name(name):
            repository, stream_id = self._writer.repository, workspace_stream(name)
            grant = _grant(repository.cached(stream_id), token_hash) if token_hash in self._confirmed else None
            if grant is None and (grant := _grant(await repository.get(stream_id), token_hash)):
                self._confirmed[token_hash] = True
            if grant:
                return Actor(grant.name, name, grant.role, token_id=grant.id, token_name=grant.name)
        raise Unauthenticated("the token is unknown or has been revoked")

    async def configure(self, request: Request, command: ConfigureWorkspace) -> None:
        actor, name = request.actor, command.name
        actor.must("administer")
        actor.must_see(name)

        def rule(tx: Tx, _: w.Workspace) -> list[Event]:
            defaults = w.defaults_for(name, tx.default_limits)
            return w.configure(tx.stream(workspace_stream(name)).state, command.settings, actor, defaults)

        await self._change(request, name, rule)

    async def delete(self, request: Request, command: DeleteWorkspace) -> None:
        """Only the record of it. Its missions are cancelled afterwards."""
        request.actor.must_see(command.name)
        stream = workspace_stream(command.name)

        def delete(tx: Tx) -> None:
            tx.emit(stream, w.delete(tx.stream(stream).state, command.name, request.actor))

        await requests.submit(self._writer, request, delete)

    async def make_token(self, request: Request, command: MakeToken) -> TokenMade:
        workspace = request.actor.workspace_to_administer(command.workspace, "make tokens for another workspace")
        token = f"ml~{workspace}~{request.secret('token')}"
        token_id = _id_of(workspace, _hash(token))
        events = w.grant_token(token_id, _hash(token), command.role, command.name)

        def grant(tx: Tx) -> str:
            read_workspace(tx, workspace)
            tx.emit(workspace_stream(workspace), events)
            return token_id

        if (made := await requests.submit(self._writer, request, grant)) not in (token_id, None):  # None in format 1
            raise Conflict(
                f"this Idempotency-Key has made the token {made}, which is shown only to the token that asked for it; "
                "revoke it, and ask again with a new key"
            )
        return TokenMade(id=token_id, token=token)

    async def revoke_token(self, request: Request, command: RevokeToken) -> None:
        request.actor.must("administer")
        named = command.token_id.partition("~")[0]
        workspace = named if request.actor.is_host_admin and is_name(named) else request.actor.workspace
        await self._change(request, workspace, lambda tx, state: w.revoke_token(state, command.token_id))

    async def save_agent(self, request: Request, command: SaveAgent) -> None:
        workspace = request.actor.workspace_to_administer(command.workspace, "change another workspace's agents")
        profile = command.profile
        server_arguments.must_name_no_blob(profile)
        if profile.defaults.notify:
            await endpoints.must_exist(self._writer.database, workspace, profile.defaults.notify)
        earlier = await argument_blobs(self._writer, workspace, profile.name)

        def rule(tx: Tx, state: w.Workspace) -> list[Event]:
            return w.save_agent(state, fit_for_the_log(tx, workspace, profile, earlier), request.actor)

        await self._change(request, workspace, rule)

    async def remove_agent(self, request: Request, command: RemoveAgent) -> None:
        workspace = request.actor.workspace_to_administer(command.workspace, "change another workspace's agents")
        await self._change(request, workspace, lambda tx, state: w.remove_agent(state, command.name, request.actor))

    async def grant_credits(self, request: Request, command: GrantCredits) -> Stream:
        request.actor.must_be_host_admin("grant credits")
        workspace = command.workspace or request.actor.workspace
        ledger = account_stream(workspace)

        def grant(tx: Tx) -> None:
            read_workspace(tx, workspace)
            tx.emit(ledger, [CreditsGranted(amount=command.amount)])

        return await requests.submit_and_read(self._writer, request, grant, lambda tx, _: tx.stream(ledger))

    async def _change(self, request: Request, workspace: str, rule: Callable[[Tx, w.Workspace], list[Event]]) -> None:
        stream = workspace_stream(workspace)

        def change(tx: Tx) -> None:
            tx.emit(stream, rule(tx, read_workspace(tx, workspace)))

        await requests.submit(self._writer, request, change)
