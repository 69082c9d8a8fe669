from typing import Self

from missionlog.client.audit import AuditCalls
from missionlog.client.blocking import Blocking
from missionlog.client.events import EventCalls
from missionlog.client.files import FileCalls
from missionlog.client.jobs import JobCalls
from missionlog.client.missions import MissionCalls
from missionlog.client.outbound import OutboundCalls
from missionlog.client.review import ReviewCalls
from missionlog.client.schedules import ScheduleCalls
from missionlog.client.tenancy import TenancyCalls
from missionlog.client.transport import http_options
from missionlog.client.uploads import UploadCalls
from missionlog.client.wires import AsyncWire, BlockingWire
from missionlog.client.workspace import WorkspaceCalls


class Calls(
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


class Client(Calls, Blocking):
    """`Client(url, token)` has a method for each route. A refusal raises `ApiError`, with the server's reason."""

    def __init__(self, url: str, token: str, *, on_behalf_of: str | None = None, timeout_s: float = 60) -> None:
        wire = BlockingWire(**http_options(url, token, on_behalf_of, timeout_s))
        super().__init__(url, wire, timeout_s)
        self._calls = Calls(url, wire, timeout_s)
        self.http = wire.http

    def close(self) -> None:
        self.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(Calls):
    """The methods of `Client` for asyncio: `await` a result, and read a list or a download with `async for`."""

    def __init__(self, url: str, token: str, *, on_behalf_of: str | None = None, timeout_s: float = 60) -> None:
        wire = AsyncWire(**http_options(url, token, on_behalf_of, timeout_s))
        super().__init__(url, wire, timeout_s)
        self.http = wire.http

    async def close(self) -> None:
        await self.http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
