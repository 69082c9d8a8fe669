"""Tokens, agents and credits."""

import hmac
from collections.abc import Callable
from decimal import Decimal
from hashlib import sha256
from typing import NamedTuple

from cachetools import TTLCache

from missionlog.commands.handlers.agents import fit_for_the_log
from missionlog.commands.runtime import requests
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.commands.runtime.writer import Writer
from missionlog.domain.billing.account import CreditsGranted
from missionlog.domain.mission.spec import Profile
from missionlog.domain.shared.access import HOST_WORKSPACE, PLATFORM, Actor, Role
from missionlog.domain.shared.errors import Invalid, Unauthenticated
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.fields import is_name
from missionlog.domain.workspace import server_arguments
from missionlog.domain.workspace import workspace as w
from missionlog.store.log.streams import Stream, account_stream, workspace_of, workspace_stream

# This id is no hash of the token, as the others are: a person may have chosen it, and a hash would let it be guessed.
HOST_ADMIN = Actor("admin", HOST_WORKSPACE, "admin", token_id="host", token_name="admin")
REVOCATION_LAG_S = 0.1  # in other processes; the one that revokes a token refuses it at once


class Grant(NamedTuple):
    id: str
    token: str


def _hash(token: str) -> str:
    return sha256(token.encode(errors="replace")).hexdigest()


def _id_of(workspace: str, token_hash: str) -> str:
    return f"{workspace}~{token_hash[:16]}"


def _grant(stream: Stream | None, token_hash: str) -> w.TokenGranted | None:
    if stream is None or stream.state is None:
        return None
    grant: w.TokenGranted | None = stream.state.tokens.get(_id_of(workspace_of(stream.id), token_hash))
    return grant if grant and hmac.compare_digest(token_hash, grant.token_hash) else None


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

    async def grant_token(self, request: Request, role: Role, name: str | None, workspace: str | None) -> Grant:
        request.actor.must("administer")
        workspace = request.actor.workspace_for(workspace, "make tokens for another workspace")
        if name == PLATFORM:
            raise Invalid(f"name: `{PLATFORM}` is the actor of what missionlog does by itself; choose another")
        token = f"ml~{workspace}~{request.secret('token')}"
        token_id = _id_of(workspace, _hash(token))
        granted = w.TokenGranted(
            id=token_id, name=name or f"{role}-{token_id[-8:]}", role=role, token_hash=_hash(token)
        )
        await self._change(request, workspace, lambda _: [granted])
        return Grant(token_id, token)

    async def revoke_token(self, request: Request, token_id: str) -> None:
        request.actor.must("administer")
        named = token_id.partition("~")[0]
        workspace = named if request.actor.is_host_admin and is_name(named) else request.actor.workspace
        await self._change(request, workspace, lambda state: w.revoke_token(state, token_id))

    async def save_agent(self, request: Request, profile: Profile, workspace: str | None = None) -> None:
        request.actor.must("administer")
        workspace = request.actor.workspace_for(workspace, "change another workspace's agents")
        if server_arguments.hashes(profile):
            raise Invalid("args_sha256: only events have this field; give the server's `args`")
        stream = workspace_stream(workspace)
        present = ((await self._writer.repository.get(stream)).state or w.Workspace()).agents.get(profile.name)
        earlier = await self._writer.database.blobs(stream, server_arguments.hashes(present) if present else [])

        def command(tx: Tx) -> None:
            saved = fit_for_the_log(tx, workspace, profile, earlier.values())
            tx.emit(stream, w.save_agent(tx.stream(stream).state or w.Workspace(), saved, request.actor))

        await requests.submit(self._writer, request, command)

    async def remove_agent(self, request: Request, name: str, workspace: str | None = None) -> None:
        workspace = request.actor.workspace_for(workspace, "change another workspace's agents")
        await self._change(request, workspace, lambda state: w.remove_agent(state, name, request.actor))

    async def grant_credits(self, request: Request, amount: Decimal, workspace: str) -> Stream:
        request.actor.must_be_host_admin("grant credits")
        ledger = account_stream(workspace)

        def command(tx: Tx) -> None:
            tx.emit(ledger, [CreditsGranted(amount=amount)])

        return await requests.submit_and_read(self._writer, request, command, lambda tx, _: tx.stream(ledger))

    async def _change(self, request: Request, workspace: str, rule: Callable[[w.Workspace], list[Event]]) -> None:
        stream = workspace_stream(workspace)

        def command(tx: Tx) -> None:
            tx.emit(stream, rule(tx.stream(stream).state or w.Workspace()))

        await requests.submit(self._writer, request, command)
