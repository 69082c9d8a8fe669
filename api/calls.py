"""What every route is given: who is asking, and the parts that can answer."""

import asyncio
import re
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import fastapi
from fastapi import Depends, Query
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from missionlog.api.open_lists import OpenLists
from missionlog.api.openapi import operation_id
from missionlog.api.unknown_input import KnownInput
from missionlog.commands.handlers import idempotency
from missionlog.commands.handlers.missions import Missions
from missionlog.commands.handlers.quotas import Quotas
from missionlog.commands.handlers.workspaces import Workspaces
from missionlog.commands.runtime.requests import Key, Request
from missionlog.commands.runtime.writer import Writer
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.access import Actor, Power
from missionlog.domain.shared.errors import Conflict, Unauthenticated
from missionlog.domain.shared.fields import MAX_OBJECT_KEYS, MAX_SEARCH_CHARS, NAME, PRINTABLE
from missionlog.domain.shared.limits import refuse_huge
from missionlog.domain.shared.surrogates import without_lone_surrogates
from missionlog.projections.maintenance.projector import Projector
from missionlog.store.log.database import Database
from missionlog.store.log.follower import Follower
from missionlog.store.log.repository import Repository
from missionlog.store.log.streams import mission_stream

if TYPE_CHECKING:
    from missionlog.api.work import WorkServices

# The `openapi_extra` of a route that reads its body itself, piece by piece.
RAW_BODY = {
    "requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
}
_WHEN_FULL = re.compile(r"/(cancel|pause|stop|deny|erase|purge|tokens)$|/(jobs/\{job_id\}|workspaces|secrets)/")


@dataclass(frozen=True)
class Services:
    home: Path
    database: Database
    repository: Repository
    follower: Follower
    writer: Writer
    projector: Projector
    missions: Missions
    workspaces: Workspaces
    quotas: Quotas
    closing: asyncio.Event  # set when the server wants long requests to end
    work: "WorkServices | None" = None  # a command that only reads has no need of them
    open_lists: OpenLists = field(default_factory=OpenLists)


class Caller(NamedTuple):
    request: Request
    services: Services
    token: str

    @property
    def actor(self) -> Actor:
        return self.request.actor

    @property
    def workspace(self) -> str:
        return self.request.actor.workspace

    @property
    def work(self) -> "WorkServices":
        if self.services.work is None:
            raise Conflict("this engine was started only to read")
        return self.services.work

    def stream(self, mission_id: str) -> str:
        return mission_stream(self.workspace, mission_id)

    async def mission(self, mission_id: str) -> Mission:
        return await self.services.missions.read(self.actor, mission_id)


class _RequestOfWholeCharacters(fastapi.Request):
    """Half an emoji is mended here, so the route and its idempotency key see the same text."""

    _mended: bytes | None = None

    async def body(self) -> bytes:
        if self._mended is None:
            self._mended = without_lone_surrogates(await super().body())
        return self._mended


class _TokenFirst(APIRoute):
    """FastAPI parses a body before it asks any dependency, and so would do that work for anybody."""

    @cached_property
    def _known_input(self) -> KnownInput:
        return KnownInput(self)

    def _bytes_added(self, http: fastapi.Request) -> int | None:
        """None for a request that only reads, stops, removes, or lets work that is under way finish."""
        if http.method not in ("POST", "PUT") or _WHEN_FULL.search(self.path):
            return None
        return int(http.headers.get("Content-Length", 0))

    def get_route_handler(self) -> Callable[[fastapi.Request], Coroutine[Any, Any, fastapi.Response]]:
        handle = super().get_route_handler()

        async def authenticated(http: fastapi.Request) -> fastapi.Response:
            http = _RequestOfWholeCharacters(http.scope, http.receive)
            scheme, _, token = http.headers.get("Authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not (token := token.strip()):
                raise Unauthenticated("send a token, as `Authorization: Bearer TOKEN`")
            http.scope["auth"] = token, await http.app.state.services.workspaces.authenticate(token)
            await http.app.state.services.quotas.admit(http.scope["auth"][1], self._bytes_added(http))
            self._known_input.check_query(http)
            if not _streams_body(http):
                await self._known_input.check_body(http)
            return await handle(http)

        return authenticated


def _streams_body(http: fastapi.Request) -> bool:
    return bool(http.scope["route"].openapi_extra == RAW_BODY)


def token_router(tags: list[str | Enum], prefix: str = "") -> fastapi.APIRouter:
    return fastapi.APIRouter(
        prefix=f"/v1{prefix}", tags=tags, route_class=_TokenFirst, generate_unique_id_function=operation_id
    )


class Authorised(HTTPBearer):
    """The one dependency of a route of a `token_router`. With no power named, any valid token passes."""

    def __init__(self, power: Power | None) -> None:
        super().__init__(scheme_name="token")
        self.power = power

    async def __call__(self, http: fastapi.Request) -> Caller:  # type: ignore[override]
        token, actor = http.scope["auth"]
        if self.power:
            actor.must(self.power)
        if not _streams_body(http) and len(await http.body()) > MAX_OBJECT_KEYS:
            with suppress(ValueError, RecursionError):  # FastAPI explains a body that is not JSON
                refuse_huge(await http.json())
        if (person := http.headers.get("On-Behalf-Of")) is not None:
            actor = actor.on_behalf_of(person.encode("latin-1").decode(errors="replace").strip())
        key = http.headers.get("Idempotency-Key") if http.method == "POST" else None
        return Caller(Request(actor, await key_of(http, key) if key else None), http.app.state.services, token)


async def key_of(http: fastapi.Request, key: str | None) -> Key:
    token, actor = http.scope["auth"]
    path, query, person = http.scope["path"], http.scope["query_string"], http.headers.get("On-Behalf-Of")
    body = b"" if _streams_body(http) else await http.body()
    return idempotency.key_for(actor.workspace, token, path, query, person, body, key)


Anyone = Annotated[Caller, Depends(Authorised(None))]
Reader = Annotated[Caller, Depends(Authorised("read"))]
Operator = Annotated[Caller, Depends(Authorised("operate"))]
Admin = Annotated[Caller, Depends(Authorised("administer"))]

Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[str | None, Query(max_length=1000)]
After = Annotated[int, Query(ge=0, lt=2**53, description="A version; 0 is the start")]
Words = Annotated[str | None, Query(pattern=PRINTABLE, max_length=MAX_SEARCH_CHARS)]
OptionalName = Annotated[str | None, Query(pattern=NAME)]
PathName = Annotated[str, fastapi.Path(pattern=NAME)]
