"""HTTP for the client: the token, retries that are safe, errors and paging."""

import json
import secrets
import ssl
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx2
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from missionlog.contracts.models import Page
from missionlog.domain.shared.recorded import answer_as_recorded

M = TypeVar("M", bound=BaseModel)
RETRY_PAUSES_S = (0.2, 0.5, 1.0)


class ApiError(Exception):
    """The server refused. `problem` is its RFC 9457 document."""

    def __init__(self, status: int, problem: Mapping[str, Any]) -> None:
        super().__init__(problem.get("detail") or f"the server answered {status}")
        self.status, self.problem = status, problem


class Unreachable(Exception):
    pass


def path(*parts: str) -> str:
    """Each part stays one segment, whatever it holds."""
    return "".join("/" + quote(part, safe="").replace(".", "%2E") for part in parts)


def is_loopback(url: str) -> bool:
    return httpx2.URL(url).host in ("127.0.0.1", "localhost", "::1")


def written(moment: int | datetime | str | None) -> int | str | None:
    return moment.isoformat() if isinstance(moment, datetime) else moment


def _to_json(body: Any) -> bytes:
    """Half an emoji has no UTF-8, so it travels as an escape."""
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"), default=to_jsonable_python)
    return text.encode(errors="backslashreplace")


def _given(query: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in query.items() if value is not None}


class Transport:
    def __init__(self, url: str, token: str, *, on_behalf_of: str | None = None, timeout_s: float = 60) -> None:
        self.url, self._timeout_s = url.rstrip("/"), timeout_s
        headers = {"Authorization": f"Bearer {token}".encode()}
        if on_behalf_of:
            headers["On-Behalf-Of"] = on_behalf_of.encode()
        # A proxy from the environment must not be handed the token of a server on this machine.
        is_local = is_loopback(url)
        self.http = httpx2.Client(
            base_url=self.url + "/v1",
            headers=[(name.encode(), value) for name, value in headers.items()],
            timeout=timeout_s,
            trust_env=not is_local,
            # Loading the system's certificates takes longer than most commands, and plain HTTP needs none.
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_local and url.startswith("http:") else True,
        )

    def close(self) -> None:
        self.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(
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
        if isinstance(body, BaseModel):
            body = body.model_dump(mode="json", exclude_unset=True)
        request = self.http.build_request(
            method,
            route,
            content=raw if body is None else _to_json(body),
            params=_given(query or {}),
            headers=headers,
            timeout=self._timeout_s + wait_s,
        )
        for pause_s in RETRY_PAUSES_S:
            with suppress(httpx2.TransportError):
                if (response := self.http.send(request)).status_code != 503:
                    return checked(response)
            time.sleep(pause_s)
        try:
            return checked(self.http.send(request))
        except httpx2.TransportError as error:
            raise Unreachable(f"cannot reach missionlog at {self.url}: {error}") from error

    def get(self, model: type[M], route: str, **query: Any) -> M:
        return read(model, self.send("GET", route, query=query))

    def post(self, model: type[M], route: str, body: Any = None, key: str | None = None, **query: Any) -> M:
        return read(model, self.send("POST", route, body, query=query, key=key))

    def download(self, route: str, **query: Any) -> Iterator[bytes]:
        try:
            with self.http.stream("GET", route, params=_given(query)) as response:
                yield from checked(response).iter_bytes()
        except httpx2.TransportError as error:
            raise Unreachable(f"no whole answer came from missionlog at {self.url}: {error}") from error

    def each(self, model: type[M], route: str, **query: Any) -> Iterator[M]:
        """The items of a list, fetched a page at a time."""
        while True:
            page = self.get(Page[model], route, **query)  # type: ignore[valid-type]
            yield from page.items
            if page.next_cursor is None:
                return
            query["cursor"] = page.next_cursor


def read(model: type[M], response: httpx2.Response) -> M:
    """An answer may show what was accepted under other limits, and a newer server may say more."""
    return answer_as_recorded(model, response.content)


def checked(response: httpx2.Response) -> httpx2.Response:
    if response.is_success:
        return response
    response.read()
    if response.headers.get("Content-Type", "").startswith("application/problem+json"):
        raise ApiError(response.status_code, response.json())
    answer = f"{response.url.netloc.decode()} answered {response.status_code}"
    raise ApiError(response.status_code, {"detail": f"{answer}, so it is not missionlog, or its proxy refused"})
