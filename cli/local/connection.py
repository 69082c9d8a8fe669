"""Finding a server: the one in MISSIONLOG_URL, else the local `serve`, else an engine of the command's own."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, NamedTuple

import httpx2

from missionlog.app.location import Location
from missionlog.cli.local.announcements import advertise, advertised
from missionlog.client.transport import JsonClient, Unreachable, is_loopback
from missionlog.domain.shared.errors import Invalid

if TYPE_CHECKING:
    from missionlog.client import Client

GREETING_S = 5  # for each of the client's four tries


class LocalServer(NamedTuple):
    url: str
    database: str
    has_model: bool | None  # unknown where other processes do the work


class _Found(NamedTuple):
    url: str
    token: str
    is_own: bool = False
    is_on_this_machine: bool = True
    has_model: bool | None = None


class Connection(NamedTuple):
    location: Location
    client: "Client"
    token: str
    is_own: bool  # the engine is this command's, and stops with it
    works: bool
    is_on_this_machine: bool
    has_model: bool | None


def advertise_server(location: Location, url: str, has_model: bool | None) -> AbstractContextManager[None]:
    server = LocalServer(url=url, database=location.database_id, has_model=has_model)
    return advertise(location.home / "servers", json.dumps(server._asdict()))


def local_server(location: Location) -> LocalServer | None:
    """A live `serve` of this data directory, at the address or on the database that the settings name, if they do."""
    for told in map(json.loads, advertised(location.home / "servers")):
        server = LocalServer(told["url"], told["database"], told["has_model"])
        if location.url:
            if server.url == location.url.rstrip("/"):
                return server
        elif not location.database_url or server.database == location.database_id:
            return server
    return None


def has_server() -> bool:
    location = Location.from_environment()
    return bool(location.url or local_server(location))


@contextmanager
def connect_for_json() -> Iterator[JsonClient]:
    """For a command that only prints what it is told. It starts sooner than one that needs the models."""
    location = Location.from_environment()
    with _server(location, works=False, only_reads=True) as server, JsonClient(server.url, server.token) as client:
        yield client


@contextmanager
def connect(*, works: bool = False, only_reads: bool = False) -> Iterator["Client"]:
    """With `works`, an engine of the command's own also runs the missions that it is given commands for.

    With `only_reads` it starts sooner, and can neither change a mission nor open its directory.
    """
    with open_connection(works=works, only_reads=only_reads) as connection:
        yield connection.client


@contextmanager
def open_connection(*, works: bool = False, only_reads: bool = False) -> Iterator[Connection]:
    from missionlog.client import Client

    location = Location.from_environment()
    with _server(location, works, only_reads) as server, Client(server.url, server.token) as client:
        yield Connection(
            location, client, server.token, server.is_own, works, server.is_on_this_machine, server.has_model
        )


@contextmanager
def _server(location: Location, works: bool, only_reads: bool) -> Iterator[_Found]:
    if server := local_server(location):
        _greet(server.url, token := location.host_token(), is_local_serve=True)
        yield _Found(server.url, token, has_model=server.has_model)
    elif location.url:
        url = _address(location.url)
        if not location.token:  # the one in the data directory is for this machine's server alone
            raise Invalid(f"MISSIONLOG_URL is {url}, so set MISSIONLOG_TOKEN to a token of that server")
        _greet(url, location.token, is_local_serve=False)
        yield _Found(url, location.token, is_on_this_machine=is_loopback(url))
    else:
        from missionlog.cli.local.own_engine import own_engine  # a command that has a server should not pay for it

        with own_engine(works, only_reads) as own:
            yield _Found(own.url, own.token, is_own=True, has_model=own.engine.settings.has_model)


def _address(url: str) -> str:
    try:
        given = httpx2.URL(url.strip())
    except httpx2.InvalidURL:
        given = httpx2.URL()
    has_a_host = given.host and "%" not in given.host and 0 <= (given.port or 0) < 2**16
    if given.scheme not in ("http", "https") or not has_a_host:
        raise Invalid(f"MISSIONLOG_URL: {url!r} is not an address such as http://127.0.0.1:8470")
    if "#" in url or "?" in url or given.path.rstrip("/").endswith("/v1"):
        raise Invalid("MISSIONLOG_URL: give the server's address alone, with no /v1, ? or # after it")
    return str(given).rstrip("/")


def _greet(url: str, token: str, is_local_serve: bool) -> None:
    """A command may rightly take minutes, so it would be as long before a silent server was found out."""
    try:
        with JsonClient(url, token, timeout_s=GREETING_S) as client:
            identity = client.get_json("/me")
    except ValueError:  # it is not JSON
        identity = None
    except Unreachable as error:
        if is_local_serve:
            raise Invalid(f"{error}; `missionlog serve` is alive but silent, as after Ctrl-Z") from None
        raise
    if not isinstance(identity, dict) or "host_admin" not in identity:
        raise Invalid(f"MISSIONLOG_URL: what answers at {url} is not missionlog")
