from uuid import uuid4

import pytest

from missionlog.agents.environment import sandbox
from tests.support.parts import require


@pytest.fixture
def server(with_agents):
    require(sandbox.unavailable())
    return with_agents()


@pytest.fixture
def start(server, tmp_path):
    """Starts a mission of one task, in a new folder of `tmp_path`, under a new agent whose worker is `acp`."""

    def start(acp, profile=None, task=None, **spec):
        name = uuid4().hex
        (tmp_path / name).mkdir()
        server.client.save_agent({"name": name, "acp": acp, **(profile or {})})
        tasks = [{"key": "work", "prompt": "Do the work", "max_attempts": 1, **(task or {})}]
        usual = {"goal": "Mend it", "rubric": "It is mended", "tasks": tasks, "max_iterations": 1, "eval_interval_s": 0}
        return server.client.start(usual | {"agent": name, "workdir": str(tmp_path / name)} | spec)

    return start


@pytest.fixture
def transcript(server):
    def transcript(mission, kind=None):
        return [entry.data for entry in server.client.transcript(mission.id, "work") if kind in (None, entry.kind)]

    return transcript
