import pytest

from missionlog.agents.checks.runner import CheckRunner
from missionlog.agents.environment import sandbox
from tests.cli.conftest import here as here
from tests.support.hosts import write
from tests.support.messages import MessagesServer
from tests.support.parts import require
from tests.support.verdicts import missions, runners
from tests.support.verdicts.projects import PYTHON, UNITTEST


@pytest.fixture(scope="session")
def path_with_pytest(tmp_path_factory):
    return runners.path_with_pytest(tmp_path_factory.mktemp("python"))


@pytest.fixture
def api(monkeypatch, path_with_pytest):
    require(sandbox.unavailable())
    monkeypatch.setenv("PATH", path_with_pytest)
    with MessagesServer() as api:
        for name, value in api.env.items():
            monkeypatch.setenv(name, value)
        yield api
    assert not api.refused


@pytest.fixture
def server(api, start_server):
    return start_server()


@pytest.fixture
def shop(tmp_path):
    return missions.lay_out(PYTHON, tmp_path / "the shop")


@pytest.fixture
def quick(shop):
    """Turns the shop to unittest, which starts far sooner, and gives its check. It has no result for each test."""
    write(shop, UNITTEST.files)
    return {"run": UNITTEST.command}


@pytest.fixture
def work(api, server, shop):
    """Runs one iteration on the shop with this worker."""

    def work(worker, *checks, **fields):
        api.scripts["worker"] = worker
        return server.run(**missions.spec_for(shop, *(checks or [{"run": PYTHON.command}]), **fields))

    return work


@pytest.fixture
def commands_run(monkeypatch):
    """The command of each run of a check, in order."""
    commands, run = [], CheckRunner._run

    def noted(self, environment, check):
        commands.append(check.run)
        return run(self, environment, check)

    monkeypatch.setattr(CheckRunner, "_run", noted)
    return commands
