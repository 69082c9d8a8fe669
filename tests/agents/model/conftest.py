import pytest

from missionlog.agents.environment.host import Host, HostConfig
from missionlog.agents.providers.config import ModelConfig
from missionlog.app.executors import executors


@pytest.fixture
def start_with(api, start_server, home):
    """Keywords are those of `ModelConfig`."""

    def start(lease_s=30, **changes):
        config = ModelConfig(**{"api_key": api.key, "base_url": api.url, "first_pause_s": 0.01, **changes})
        return start_server(executors=executors(config, Host(HostConfig(home, "local"))), lease_s=lease_s)

    return start


@pytest.fixture
def server(start_with):
    return start_with()


@pytest.fixture
def spec(tmp_path):
    """A mission of one model task. Whether a sandbox can start here makes no difference to it."""
    return {
        "goal": "Write the report",
        "rubric": "The report names the cause",
        "tasks": [{"key": "work", "prompt": "Do the work"}],
        "workdir": str(tmp_path),
        "sandbox": False,
        "evaluate_on": "idle",
        "eval_interval_s": 0,
    }
