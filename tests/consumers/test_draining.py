"""SIGTERM, sent to a real `serve`."""

import signal

import httpx2
import pytest

from tests.support.commands import Serve
from tests.support.servers import eventually

UNTIL_TOLD = "touch started$$; until [ -e go ]; do sleep 0.05; done"


def wait_for_drain(server):
    server.signal(signal.SIGTERM)
    eventually(lambda: httpx2.get(f"{server.url}/readyz").json().get("detail") == "the process is stopping")


def test_running_commands_end_and_no_further_job_or_command_starts(start_server, tmp_path):
    tasks = [{"key": "a", "run": UNTIL_TOLD}, {"key": "b", "run": "touch next-job", "depends_on": ["a"]}]
    rubric = [{"text": run, "check": {"run": run}} for run in (UNTIL_TOLD, "touch next-command")]
    with Serve(env={"MISSIONLOG_DRAIN_S": "600"}) as server:
        spec = {"goal": "Work", "workdir": str(tmp_path)}
        working = server.client.start({**spec, "tasks": tasks})
        checking = server.client.start({**spec, "tasks": [{"key": "a", "run": "true"}], "rubric": rubric})
        eventually(lambda: len(list(tmp_path.glob("started*"))) == 2)
        wait_for_drain(server)
        (tmp_path / "go").touch()
        assert server.wait().code == 0
    assert not list(tmp_path.glob("next-*"))

    successor = start_server()
    assert (successor.wait(working).status, successor.wait(checking).status) == ("completed", "satisfied")
    assert successor.event_names(working).count("TaskStarted") == 2


@pytest.mark.parametrize("drain_s", ["0.1", "600"], ids=["the time runs out", "a second signal"])
def test_a_command_that_does_not_end_is_handed_back_at_no_cost(start_server, tmp_path, drain_s):
    task = {"key": "a", "run": UNTIL_TOLD, "max_attempts": 1}
    with Serve(env={"MISSIONLOG_DRAIN_S": drain_s}) as server:
        mission = server.client.start({"goal": "Work", "workdir": str(tmp_path), "tasks": [task]})
        eventually(lambda: list(tmp_path.glob("started*")))
        if drain_s == "600":
            wait_for_drain(server)
        assert server.stop().code == 0
    (tmp_path / "go").touch()
    assert start_server().wait(mission).status == "completed"
