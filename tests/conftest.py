import logging
import os

import pytest
from hypothesis import HealthCheck, settings

from missionlog.app.server import quiet_garbage_collector
from tests.support import postgres as postgres_part
from tests.support.messages import MessagesServer
from tests.support.parts import require
from tests.support.servers import Clock, Server

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


def pytest_collection_finish():
    """As in `serve`. Otherwise a twelfth of these processes' time goes to walking modules and collected tests."""
    quiet_garbage_collector()


@pytest.fixture(autouse=True, scope="session")
def _plain_environment(tmp_path_factory):
    """No test may reach the developer's own store, server or API key."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("MISSIONLOG_", "ANTHROPIC_", "OTEL_")) and not name.startswith("MISSIONLOG_TEST_"):
                patch.delenv(name)
        patch.setenv("ANTHROPIC_CONFIG_DIR", str(tmp_path_factory.mktemp("no-profiles")))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("NO_GCE_CHECK", "true")
        yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """The data directory, apart from `tmp_path` so that a test can use that as a working directory."""
    directory = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("MISSIONLOG_HOME", str(directory))
    return directory


@pytest.fixture(scope="session")
def postgres():
    """Shared. A test that stops or restarts PostgreSQL starts one of its own."""
    require(postgres_part.missing())
    with postgres_part.Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """Runs the test on each database."""
    return request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def logged_errors():
    """What the engine logs as an error fails the test, unless the test takes it from this list."""
    records = []
    handler = logging.Handler(logging.ERROR)
    handler.emit = records.append
    logging.getLogger().addHandler(handler)
    yield records
    logging.getLogger().removeHandler(handler)
    assert not records, "\n".join(map(logging.Formatter().format, records))


@pytest.fixture
def start_server(clock, logged_errors):
    """Starts servers on the test's data directory and clock, as in `start_server(database_url=url, lease_s=1)`."""
    servers = []

    def start(**options):
        servers.append(Server(clock, **options))
        return servers[-1]

    yield start
    for server in reversed(servers):
        server.close()


@pytest.fixture
def server(start_server):
    """On SQLite, with every role."""
    return start_server()


@pytest.fixture
def with_agents(start_server):
    """As `start_server`, with a scripted model as each server's `provider`."""

    def start(**options):
        server = start_server(base_url=provider.url, api_key=provider.key, **options)
        server.provider = provider
        return server

    with MessagesServer() as provider:
        yield start
