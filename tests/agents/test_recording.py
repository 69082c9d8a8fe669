"""The record of files holds through a killed engine, and for a mission of only the user's own commands."""

import sys

import pytest

from missionlog.agents.environment import sandbox
from missionlog.agents.files import layout
from tests.support.commands import Serve
from tests.support.hosts import write
from tests.support.messages import by_turn, call, finish
from tests.support.parts import require
from tests.support.servers import PATIENCE_S, eventually

# Runs the real command, which gets SIGKILL when a function is called for the nth time.
DYING = """
import itertools, os, runpy, sys
from missionlog.agents.files import journal
from missionlog.agents.workplaces.private import PrivateWorkplace
real, calls = {function}, itertools.count(1)
{function} = lambda *args: os.kill(os.getpid(), 9) if next(calls) == {nth} else real(*args)
sys.argv = sys.argv[4:]
runpy.run_module("missionlog.cli", run_name="__main__")
"""


def own_commands(directory, *commands, **more):
    tasks = [{"key": f"t{number}", "run": command} for number, command in enumerate(commands)]
    return {"goal": "Run it", "kind": "batch", "tasks": tasks, "workdir": str(directory), **more}


def recorded(client, mission, name="FilesChanged", by="key"):
    events = [event.data for event in client.events(mission.id) if event.name == name]
    return [(event.get(by), [change["path"] for change in event["changes"]]) for event in events]


def test_after_a_kill_in_a_call_the_task_goes_on_with_the_files_as_they_were(api, home, tmp_path):
    require(sandbox.unavailable())
    api.scripts["worker"] = by_turn(
        call("shell", command="echo half > work; touch began; sleep 600"), call("shell", command="cat work"), finish()
    )
    with Serve(env=api.env) as server:
        mission = server.client.start({"goal": "Work", "tasks": [{"key": "work"}], "workdir": str(tmp_path)})
        eventually(lambda: list(home.glob("files/*/copies/*/tree/began")))
    assert not list(tmp_path.iterdir())
    with Serve(env=api.env) as server:
        server.client.wait(mission.id, lambda now: now.tasks[0].status == "completed", PATIENCE_S)
        assert recorded(server.client, mission, by="tool") == [("shell", ["began", "work"])]
    assert "half" in api.of("worker")[-1].last and (tmp_path / "work").read_text() == "half\n"


@pytest.mark.parametrize(
    ("worker", "function", "nth"),
    [("model", "journal._take", 2), ("shell", "journal._take", 2), ("shell", "PrivateWorkplace.merge", 1)],
)
def test_a_kill_in_a_merge_neither_repeats_the_work_nor_loses_it(api, tmp_path, worker, function, nth):
    require(sandbox.unavailable())
    command = "echo once >> a; echo once >> b"
    api.scripts["worker"] = by_turn(call("shell", command=command), finish())
    task = {"key": "work", "run": command} if worker == "shell" else {"key": "work"}
    spec = {"goal": "Work", "tasks": [task, {"key": "later", "wait_for": "never"}], "workdir": str(tmp_path)}
    with Serve(env=api.env, through=(sys.executable, "-Pc", DYING.format(function=function, nth=nth))) as server:
        mission = server.client.start(spec)
        assert server.wait().code == -9 and not (tmp_path / "b").exists()
    with Serve(env=api.env) as server:
        server.client.wait(mission.id, lambda now: now.tasks[0].status == "completed", PATIENCE_S)
        assert recorded(server.client, mission, "FilesMerged") == [("work", ["a", "b"])]
    assert [(tmp_path / name).read_text() for name in "ab"] == ["once\n", "once\n"]


def test_own_commands_are_recorded_under_their_task_if_it_ran_alone(server, tmp_path):
    write(tmp_path, {"precious": "never committed"})
    alone = server.run(**own_commands(tmp_path, "rm precious", "touch made", max_parallel=1))
    assert recorded(server.client, alone) == [("t0", ["precious"]), ("t1", ["made"])]
    server.client.undo(alone.id)
    assert (tmp_path / "precious").read_text() == "never committed"
    meeting = "touch {}; until test -e {}; do sleep 0.02; done"
    together = server.run(**own_commands(tmp_path, meeting.format("a", "b"), meeting.format("b", "a")))
    assert recorded(server.client, together) == [(None, ["a", "b"])]


def test_what_own_commands_did_before_a_kill_is_recorded_though_no_task_follows(tmp_path, start_server):
    write(tmp_path, {"precious": "never committed"})
    spec = own_commands(tmp_path, "rm precious; touch began; sleep 600")
    spec["tasks"][0]["max_attempts"] = 1
    with Serve() as killed:
        mission = killed.client.start(spec)
        eventually((tmp_path / "began").exists)
    server = start_server()
    server.wait(mission)
    assert eventually(lambda: recorded(server.client, mission)) == [("t0", ["began", "precious"])]


@pytest.mark.parametrize("most", [(1, 2**30), (100, 0)], ids=["files", "bytes"])
def test_a_directory_too_large_to_record_does_not_stop_own_commands(server, tmp_path, monkeypatch, caplog, most):
    monkeypatch.setattr(layout, "MAX_RECORDED", most)
    mission = server.run(**own_commands(write(tmp_path, {"a": "1", "b": "2"}), "touch made"))
    assert mission.tasks[0].status == "completed" and not recorded(server.client, mission)
    assert "too much to record" in caplog.text
