"""HTTP for the client: the token, retries that are safe, errors and paging.

Pydantic is imported only where a model is met, as loading it takes longer than a command that prints JSON.
"""

import json
import secrets
import ssl
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import quote

import httpx2

from missionlog.client.blocking import Blocking, call
from missionlog.client.wires import BlockingWire, Wire

if TYPE_CHECKING:
    from pydantic import BaseModel

M = TypeVar("M", bound="BaseModel")
RETRY_PAUSES_S = (0.2, 0.5, 1.0)


class ApiError(Exception):
    """The server refused. `problem` is its RFC 9457 document."""

    def __init__(self, status: int, problem: Mapping[str, Any], retry_after_s: int | None = None) -> None:
        super().__init__(problem.get("detail") or f"the server answered {status}")
        self.status, self.problem, self.retry_after_s = status, problem, retry_after_s

    @property
    def may_pass(self) -> bool:
        """The same request may succeed later."""
        return self.status >= 500 or self.status == 429


class Unreachable(Exception):
    pass


def path(*parts: str) -> str:
    """Each part stays one segment, whatever it holds."""
    return "".join("/" + quote(part, safe="").replace(".", "%2E") for part in parts)


def is_loopback(url: str) -> bool:
    return httpx2.URL(url).host in ("127.0.0.1", "localhost", "::1")


def written(moment: int | datetime | str | None) -> int | str | None:
    return moment.isoformat() if isinstance(moment, datetime) else moment


def _to_json(body: Any) -> bytes | None:
    """Half an emoji has no UTF-8, so it travels as an escape."""
    if body is None:
        return None
    from pydantic import BaseModel
    from pydantic_core import to_jsonable_python

    if isinstance(body, BaseModel):
        body = body.model_dump(mode="json", exclude_unset=True)
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"), default=to_jsonable_python)
    return text.encode(errors="backslashreplace")


def _given(query: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in query.items() if value is not None}


def http_options(url: str, token: str, on_behalf_of: str | None, timeout_s: float) -> dict[str, Any]:
    headers = {"Authorization": f"Bearer {token}".encode()}
    if on_behalf_of:
        headers["On-Behalf-Of"] = on_behalf_of.encode()
    is_local = is_loopback(url)
    return {
        "base_url": url.rstrip("/") + "/v1",
        "headers": [(name.encode(), value) for name, value in headers.items()],
        "timeout": timeout_s,
        # A proxy from the environment must not be handed the token of a server on this machine.
        "trust_env": not is_local,
        # Loading the system's certificates takes longer than most commands, and plain HTTP needs none.
        "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_local and url.startswith("http:") else True,
    }


class Transport:
    def __init__(self, url: str, wire: Wire, timeout_s: float) -> None:
        self.url, self._wire, self._timeout_s = url.rstrip("/"), wire, timeout_s

    @call
    async def send(
        self,
        method: str,
        route: str,
        body: Any = None,
        *,
        query: Mapping[str, Any] | None = None,
        key: str | None = None,
        wait_s: float = 0,
        raw: Iterable[bytes] | None = None,
    ) -> httpx2.Response:
        """Every POST carries an idempotency key, so that one whose answer was lost can be sent again.

        `raw` takes the place of a JSON body. Each try iterates over it anew.
        """
        headers = {"Content-Type": "application/json" if raw is None else "application/octet-stream"}
        if method == "POST":
            headers["Idempotency-Key"] = key or secrets.token_hex(16)
        request = self._wire.http.build_request(
            method,
            route,
            content=_to_json(body) if raw is None else self._wire.content(raw),
            params=_given(query or {}),
            headers=headers,
            timeout=self._timeout_s + wait_s,
        )
        for pause_s in RETRY_PAUSES_S:
            try:
                return checked(await self._wire.send(request))
            except httpx2.TransportError:
                await self._wire.sleep(pause_s)
            except ApiError as refusal:
                is_too_fast = refusal.problem.get("limit") == "requests_per_second"
                if refusal.status != 503 and not is_too_fast:  # the other limits do not pass within seconds
                    raise
                await self._wire.sleep((refusal.retry_after_s or pause_s) if is_too_fast else pause_s)
        try:
            return checked(await self._wire.send(request))
        except httpx2.TransportError as error:
            raise Unreachable(f"cannot reach missionlog at {self.url}: {error}") from error

    @call
    async def get(self, /, model: type[M], route: str, **query: Any) -> M:
        return read(model, await self.send("GET", route, query=query))

    @call
    async def post(self, /, model: type[M], route: str, body: Any = None, key: str | None = None, **query: Any) -> M:
        return read(model, await self.send("POST", route, body, query=query, key=key))

    @call
    async def download(self, /, route: str, **query: Any) -> AsyncIterator[bytes]:
        request = self._wire.http.build_request("GET", route, params=_given(query))
        try:
            async with self._wire.stream(request) as response:
                async for piece in self._wire.pieces(checked(response)):
                    yield piece
        except httpx2.TransportError as error:
            raise Unreachable(f"no whole answer came from missionlog at {self.url}: {error}") from error

    @call
    def each(self, /, model: type[M], route: str, **query: Any) -> AsyncIterator[M]:
        """The items of a list, fetched a page at a time."""
        from missionlog.contracts.models import Page

        return self._items(route, query, lambda response: vars(read(Page[model], response)))  # type: ignore[valid-type]

    @call
    async def get_json(self, /, route: str, **query: Any) -> Any:
        return (await self.send("GET", route, query=query)).json()

    @call
    def each_json(self, /, route: str, **query: Any) -> AsyncIterator[dict[str, Any]]:
        return self._items(route, query, httpx2.Response.json)

    async def _items(
        self, route: str, query: dict[str, Any], read_page: Callable[[httpx2.Response], Mapping[str, Any]]
    ) -> AsyncIterator[Any]:
        while True:
            page = read_page(await self.send("GET", route, query=query))
            for item in page["items"]:
                yield item
            if page["next_cursor"] is None:
                return
            query["cursor"] = page["next_cursor"]


class JsonClient(Transport, Blocking):
    """`Client` without the method for each route, and so without the models."""

    _calls_type = Transport

    def __init__(self, url: str, token: str, *, on_behalf_of: str | None = None, timeout_s: float = 60) -> None:
        wire = BlockingWire(**http_options(url, token, on_behalf_of, timeout_s))
        super().__init__(url, wire, timeout_s)
        self._calls = self._calls_type(url, wire, timeout_s)
        self.http = wire.http

    def close(self) -> None:
        self.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def read(model: type[M], response: httpx2.Response) -> M:
    """An answer may show what was accepted under other limits, and a newer server may say more."""
    from missionlog.domain.shared.recorded import answer_as_recorded

    return answer_as_recorded(model, response.content)


def checked(response: httpx2.Response) -> httpx2.Response:
    if response.is_success:
        return response
    if response.headers.get("Content-Type", "").startswith("application/problem+json"):
        retry_after = response.headers.get("Retry-After", "")
        raise ApiError(response.status_code, response.json(), int(retry_after) if retry_after.isdecimal() else None)
    answer = f"{response.url.netloc.decode()} answered {response.status_code}"
    raise ApiError(response.status_code, {"detail": f"{answer}, so it is not missionlog, or its proxy refused"})
