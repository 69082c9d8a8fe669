"""Settings, tokens, agents and credits."""

import hmac
from collections.abc import Callable
from functools import partial
from hashlib import sha256

from cachetools import TTLCache

from missionlog.commands.handlers.agents import argument_blobs, fit_for_the_log
from missionlog.commands.handlers.oidc import Issuer, SignedIn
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
from missionlog.domain.mission.spec import Profile
from missionlog.domain.shared.access import HOST_WORKSPACE, Actor
from missionlog.domain.shared.errors import Conflict, Unauthenticated
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.fields import is_name
from missionlog.domain.workspace import server_arguments
from missionlog.domain.workspace import workspace as w
from missionlog.domain.workspace.settings import WorkspaceSettings
from missionlog.store.log.streams import Stream, account_stream, workspace_stream
from missionlog.store.tables import endpoints

# This id is no hash of the token, as the others are: a person may have chosen it, and a hash would let it be guessed.
HOST_ADMIN = Actor("admin", HOST_WORKSPACE, "admin", token_id="host", token_name="admin")
REVOCATION_LAG_S = 0.1  # in other processes; the one that revokes a token refuses it at once
SIGNATURE_TRUSTED_S = 60  # a JWT's is not checked again for this long


def _hash(token: str) -> str:
    return sha256(token.encode(errors="replace")).hexdigest()


def _id_of(workspace: str, token_hash: str) -> str:
    return f"{workspace}~{token_hash[:16]}"


def _grant(workspace: w.Workspace, name: str, token_hash: str) -> w.TokenGranted | None:
    grant = workspace.tokens.get(_id_of(name, token_hash))
    return grant if grant and hmac.compare_digest(token_hash, grant.token_hash) else None


def read_workspace(tx: Tx, name: str) -> w.Workspace:
    """For a command that adds to it, which a deleted one refuses."""
    workspace: w.Workspace = tx.stream(workspace_stream(name)).state or w.Workspace()
    workspace.must_exist(name)
    return workspace


def _make(name: str, tx: Tx) -> w.Workspace:
    """For a workspace that is first heard of in a JWT, so that it can be listed, limited and deleted."""
    stream = workspace_stream(name)
    first = [] if tx.stream(stream).state else [w.WorkspaceConfigured(settings=WorkspaceSettings())]
    workspace: w.Workspace = tx.emit(stream, first)
    return workspace


class Workspaces:
    def __init__(self, writer: Writer, host_token: str, issuer: Issuer | None = None) -> None:
        self._writer, self._host_hash, self._issuer = writer, _hash(host_token), issuer
        self._confirmed: TTLCache[str, bool] = TTLCache(10_000, ttl=REVOCATION_LAG_S)
        self._sign_ins: TTLCache[str, SignedIn] = TTLCache(10_000, ttl=SIGNATURE_TRUSTED_S)

    async def authenticate(self, token: str) -> Actor:
        """A token is `ml~WORKSPACE~SECRET`, a JWT, or the host admin's own."""
        token_hash = _hash(token)
        if hmac.compare_digest(token_hash, self._host_hash):
            return HOST_ADMIN
        name = token.removeprefix("ml~").rpartition("~")[0]
        if is_name(name):
            workspace = await self._recent(name, token_hash) or w.Workspace()
            if grant := _grant(workspace, name, token_hash):
                if grant.expires_at and grant.expires_at <= self._writer.clock():
                    raise Unauthenticated(f"the token expired at {grant.expires_at.isoformat(timespec='seconds')}")
                self._confirmed.setdefault(token_hash, True)
                return Actor(grant.name, name, grant.role, grant.id, grant.name, may_run=workspace.settings.allow_run)
        elif self._issuer and token.count(".") == 2:
            return await self._signed_in(self._issuer, token, token_hash)
        raise Unauthenticated("the token is unknown or has been revoked")

    async def _signed_in(self, issuer: Issuer, token: str, token_hash: str) -> Actor:
        if (sign_in := self._sign_ins.get(token_hash)) is None:
            sign_in = self._sign_ins[token_hash] = await issuer.verify(token)
        if sign_in.expires_at <= self._writer.clock().timestamp():
            raise Unauthenticated("the JWT has expired")
        name = sign_in.actor.workspace
        workspace = await self._recent(name, token_hash) or await self._writer.submit(partial(_make, name))
        if workspace.deleted_at:
            raise Unauthenticated(f"the workspace {name!r} was deleted")
        self._confirmed.setdefault(token_hash, True)
        return sign_in.actor._replace(may_run=workspace.settings.allow_run)

    async def _recent(self, name: str, token_hash: str) -> w.Workspace | None:
        """From memory, if it was read for this token a moment ago."""
        repository, stream_id = self._writer.repository, workspace_stream(name)
        cached = repository.cached(stream_id) if token_hash in self._confirmed else None
        workspace: w.Workspace | None = (cached or await repository.get(stream_id)).state
        return workspace

    async def configure(self, request: Request, command: ConfigureWorkspace) -> None:
        actor, name = request.actor, command.name
        actor.must("administer")
        actor.must_see(name)

        def rule(tx: Tx, _: w.Workspace) -> list[Event]:
            return w.configure(
                tx.stream(workspace_stream(name)).state, name, command.settings, actor, tx.default_limits
            )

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

        def grant(tx: Tx) -> str:
            read_workspace(tx, workspace)
            events = w.grant_token(token_id, _hash(token), command.role, command.name, command.expires_at, tx.now)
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

    async def save_agent(self, request: Request, command: SaveAgent) -> Profile:
        workspace = request.actor.workspace_to_administer(command.workspace, "change another workspace's agents")
        profile = w.as_saved_by(request.actor, command.profile)
        server_arguments.must_name_no_blob(profile)
        if profile.defaults.notify:
            await endpoints.must_exist(self._writer.database, workspace, profile.defaults.notify)
        earlier = await argument_blobs(self._writer, workspace, profile.name)

        def rule(tx: Tx, state: w.Workspace) -> list[Event]:
            return w.save_agent(state, fit_for_the_log(tx, workspace, profile, earlier), request.actor)

        await self._change(request, workspace, rule)
        return profile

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
