from typing import Self

import httpx2

from missionlog.client.audit import AuditCalls
from missionlog.client.events import EventCalls
from missionlog.client.files import FileCalls
from missionlog.client.jobs import JobCalls
from missionlog.client.missions import MissionCalls
from missionlog.client.outbound import OutboundCalls
from missionlog.client.review import ReviewCalls
from missionlog.client.schedules import ScheduleCalls
from missionlog.client.tenancy import TenancyCalls
from missionlog.client.transport import JsonClient, http_options
from missionlog.client.uploads import UploadCalls
from missionlog.client.wires import AsyncWire
from missionlog.client.workspace import WorkspaceCalls


class AllCalls(
    MissionCalls,
    JobCalls,
    WorkspaceCalls,
    TenancyCalls,
    EventCalls,
    OutboundCalls,
    ScheduleCalls,
    AuditCalls,
    FileCalls,
    UploadCalls,
    ReviewCalls,
):
    """A method for each route."""


class Client(AllCalls, JsonClient):
    """`Client(url, token)` has a method for each route. A refusal raises `ApiError`, with the server's reason."""

    _calls_type = AllCalls


class AsyncClient(AllCalls):
    """The methods of `Client` for asyncio: `await` a result, and read a list or a download with `async for`."""

    def __init__(self, url: str, token: str, *, on_behalf_of: str | None = None, timeout_s: float = 60) -> None:
        # Claims and subscriptions hold their connections for long, and must not keep heartbeats waiting for one.
        no_limit = httpx2.Limits(max_connections=None, max_keepalive_connections=20)
        wire = AsyncWire(**http_options(url, token, on_behalf_of, timeout_s), limits=no_limit)
        super().__init__(url, wire, timeout_s)
        self.http = wire.http

    async def close(self) -> None:
        await self.http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
