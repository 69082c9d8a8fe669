"""Finding a server: the one in MISSIONLOG_URL, else the local `serve`, else an engine of the command's own."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from hashlib import sha256
from logging.handlers import RotatingFileHandler

from pydantic import BaseModel, HttpUrl, ValidationError

from missionlog.app.settings import ROLES, Role, Settings
from missionlog.cli.local.announcements import advertise, advertised
from missionlog.client import Client, Unreachable
from missionlog.client.transport import is_loopback
from missionlog.domain.shared.errors import Invalid

GREETING_S = 5  # for each of the client's four tries
# Events reach Kafka through a server, as a passing command would leave the relay half way.
_WORKING_ROLES: frozenset[Role] = ROLES - {"relay"}


class LocalServer(BaseModel):
    url: str
    database: str
    has_model: bool | None  # unknown where other processes do the work


@dataclass(frozen=True)
class Connection:
    settings: Settings
    client: Client
    token: str
    is_own: bool  # the engine is this command's, and stops with it
    works: bool
    is_on_this_machine: bool
    has_model: bool | None


def advertise_server(settings: Settings, url: str, has_model: bool | None) -> AbstractContextManager[None]:
    server = LocalServer(url=url, database=database_id(settings), has_model=has_model)
    return advertise(settings.home / "servers", server.model_dump_json())


def database_id(settings: Settings) -> str:
    return sha256(str(settings.database).encode()).hexdigest()


def local_server(settings: Settings) -> LocalServer | None:
    """A live `serve` of this data directory, at the address or on the database that the settings name, if they do."""
    for server in map(LocalServer.model_validate_json, advertised(settings.home / "servers")):
        if settings.url:
            if server.url == settings.url.rstrip("/"):
                return server
        elif not settings.database_url or server.database == database_id(settings):
            return server
    return None


@contextmanager
def connect(*, works: bool = False) -> Iterator[Client]:
    """With `works`, an engine of the command's own also runs the missions that it is given commands for."""
    with open_connection(works=works) as connection:
        yield connection.client


@contextmanager
def open_connection(*, works: bool = False) -> Iterator[Connection]:
    settings = Settings()
    with ExitStack() as stack:
        has_model, is_own, is_here = None, False, True
        if server := local_server(settings):
            url, token, has_model = server.url, settings.host_token(), server.has_model
        elif settings.url:
            url = _address(settings.url)
            is_here = is_loopback(url)
            if not settings.token:  # the one in the data directory is for this machine's server alone
                raise Invalid(f"MISSIONLOG_URL is {url}, so set MISSIONLOG_TOKEN to a token of that server")
            token = settings.token.get_secret_value()
        else:
            url = stack.enter_context(_own_engine(settings, _WORKING_ROLES if works else frozenset({"api"})))
            token, has_model, is_own = settings.host_token(), settings.has_model, True
        if not is_own:
            _greet(url, token, is_local_serve=server is not None)
        client = stack.enter_context(Client(url, token))
        yield Connection(settings, client, token, is_own, works, is_here, has_model)


def _address(url: str) -> str:
    try:
        given = HttpUrl(url)
    except ValidationError:
        raise Invalid(f"MISSIONLOG_URL: {url!r} is not an address such as http://127.0.0.1:8470") from None
    if given.fragment is not None or given.query is not None or (given.path or "").rstrip("/").endswith("/v1"):
        raise Invalid("MISSIONLOG_URL: give the server's address alone, with no /v1, ? or # after it")
    return str(given).rstrip("/")


def _greet(url: str, token: str, is_local_serve: bool) -> None:
    """A command may rightly take minutes, so it would be as long before a silent server was found out."""
    try:
        with Client(url, token, timeout_s=GREETING_S) as client:
            client.whoami()
    except ValidationError:
        raise Invalid(f"MISSIONLOG_URL: what answers at {url} is not missionlog") from None
    except Unreachable as error:
        if is_local_serve:
            raise Invalid(f"{error}; `missionlog serve` is alive but silent, as after Ctrl-Z") from None
        raise


@contextmanager
def _own_engine(settings: Settings, roles: frozenset[Role]) -> Iterator[str]:
    # Imported here, as a command that talks to a server should not pay for them.
    from missionlog.app.engine import Engine
    from missionlog.app.server import Background

    settings.make_home()
    log = RotatingFileHandler(settings.home / "engine.log", maxBytes=2**22, backupCount=1, delay=True)
    logging.basicConfig(handlers=[log], format="%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s")
    with Background(Engine(settings, roles, own_missions_only=True)) as server:
        yield server.url
