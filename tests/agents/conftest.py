import pytest

from missionlog.agents.environment import sandbox
from tests.support.hosts import job_in, path_with_this_python, run_command, write
from tests.support.messages import MessagesServer
from tests.support.parts import require


@pytest.fixture
def api():
    """A request that the real API would refuse fails the test, unless the test clears `refused`."""
    with MessagesServer() as api:
        yield api
    assert not api.refused


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A home directory with a secret in it, on a machine with a sandbox."""
    require(sandbox.unavailable())
    monkeypatch.setenv("PATH", path_with_this_python())
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    return write(tmp_path / "user", {".ssh/key": "canary", "project/main.py": ""})


@pytest.fixture
def project(user):
    return user / "project"


@pytest.fixture
def run(home, project):
    def run(command, opened=None, directory=project, data=home, sandboxed=True, **options):
        job = job_in(directory, sandboxed=sandboxed, sandbox=opened)
        return run_command(data, job, command, **options)

    return run
