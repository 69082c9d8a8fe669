"""Local files in a mission file, and `continue`."""

import json

from missionlog.agents.environment import sandbox
from missionlog.client import Client, Unreachable
from tests.support.hosts import write
from tests.support.messages import MessagesServer, by_turn, call, finish, plan
from tests.support.parts import require


def test_local_files_are_relative_to_the_mission_file(here, tmp_path):
    spec = {"goal": "Count", "files": {"in/a": "data/a", "tool": "tool"}, "tasks": [{"key": "a", "run": "./tool"}]}
    write(tmp_path / "job", {"m.json": json.dumps(spec), "data/a": "a\n", "tool": "#!/bin/sh\ncp in/a out\n"})
    assert here("run", "job/m.json").code == 0
    assert (tmp_path / "out").read_text() == "a\n"


def test_a_local_file_that_cannot_be_given_is_named_and_nothing_starts(served, here, mission_file, tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(2**27 + 1)
    for source, cause in (("absent", "does not exist"), (".", "not a plain file"), ("large", "128 MiB")):
        done = here("run", mission_file(files={"a": source}, tasks=[{"key": "a", "run": "true"}]))
        assert (done.code, cause in done.err, str(tmp_path) in done.err) == (2, True, True)
    assert list(served.client.missions()) == []


def test_a_rerun_finds_its_mission_though_the_answer_was_lost_and_the_file_has_changed(
    served, here, mission_file, tmp_path, monkeypatch
):
    def start_and_lose_the_answer(*arguments, **options):
        start(*arguments, **options)
        raise Unreachable("the answer was lost")

    start, file = Client.start, mission_file(files={"a": "source"}, tasks=[{"key": "a", "run": "cat a >> out"}])
    write(tmp_path, {"source": "first"})
    with monkeypatch.context() as patch:
        patch.setattr(Client, "start", start_and_lose_the_answer)
        assert here("run", file).code == 2
    write(tmp_path, {"source": "second"})
    assert here("run", file).code == 0
    assert (len(list(served.client.missions())), (tmp_path / "out").read_text()) == (1, "first")


def test_continue_follows_a_new_mission_with_the_same_checks(here, tmp_path, monkeypatch):
    check = ("--check", "test -e code", "--no-sandbox", "--no-review")

    def worker(request):
        return by_turn(call("write_file", path=request.task, content="x"), finish("Wrote it"))

    with MessagesServer(planner=[plan("code"), plan("docs")], worker=worker) as api:
        for name, value in api.env.items():
            monkeypatch.setenv(name, value)
        earlier = here("run", "Write the code", *check, "--json").json
        done = here("continue", earlier["id"], "Now the docs", "--check", "test -e docs", "--env", "HOME", "--json")
    assert (done.code, done.json["goal"], done.json["workdir"]) == (0, "Now the docs", str(tmp_path))
    checks = [criterion["check"] for criterion in done.json["rubric"]]
    assert checks == [{"run": f"test -e {name}", "env": ["HOME"]} for name in ("code", "docs")]
    assert all(told in api.of("planner")[1].text for told in ("Write the code", "Wrote it", "added: code"))


def test_a_purge_leaves_nothing_of_a_models_files_in_the_data_directory(here, tmp_path, home, monkeypatch):
    require(sandbox.unavailable())
    canary = "a-canary-in-a-file"
    write(tmp_path, {"notes": canary})
    worker = by_turn(call("shell", command="cp notes copy; cp notes $TMPDIR/copy; rm notes"), finish("Moved it"))
    with MessagesServer(planner=plan("move"), worker=worker) as api:
        for name, value in api.env.items():
            monkeypatch.setenv(name, value)
        mission = here("run", "Move it", "--check", "test -e copy", "--no-review", "--json").json

    def holding_canary():
        return [path for path in home.rglob("*") if path.is_file() and canary.encode() in path.read_bytes()]

    assert holding_canary()
    assert here("purge", mission["id"]).code == 0
    assert (holding_canary(), (tmp_path / "copy").read_text()) == ([], canary)
