"""Missions that a 0.2.0 server left halfway go on from where they were."""

import shutil
from decimal import Decimal
from pathlib import Path

import pytest
from filelock import FileLock

from missionlog.agents.environment import sandbox
from missionlog.cli.render.verifying import verify_store
from missionlog.cli.run.unfinished import name_of
from missionlog.domain.mission.spec import MissionSpec
from tests.support.messages import MessagesServer, by_turn, call, finish, text
from tests.support.parts import require
from tests.support.servers import eventually

SAVED = Path(__file__).parent / "1-halfway"
ROOT = Path("/tmp/missionlog-saved")  # the events name directories in here


@pytest.fixture
def home(monkeypatch):
    with FileLock(f"{ROOT}.lock"):
        shutil.rmtree(ROOT, ignore_errors=True)
        shutil.copytree(SAVED / "files", ROOT)
        shutil.copy(SAVED / "store.db", ROOT / "home/missionlog.db")
        monkeypatch.setenv("MISSIONLOG_HOME", str(ROOT / "home"))
        yield ROOT / "home"
        shutil.rmtree(ROOT)


def test_every_mission_that_was_under_way_goes_on_to_its_end(home, start_server, clock):
    require(sandbox.unavailable())
    worker = by_turn(text("Hello."), call("shell", command="echo two >> out.txt"), finish())
    with MessagesServer(worker=worker) as api:
        clock.skip(61)  # so the killed server's leases have run out, even on the day that the store was saved
        server = start_server(api_key=api.key, base_url=api.url)
        client = server.client
        ids = {row.title: row.id for row in client.missions()}
        client.signal(ids["shell"], "go")
        client.launch(ids["proposed"])
        client.approve(client.mission(ids["external"]).open_approvals[0])
        jobs = [server.claim("task") for _ in range(3)]
        assert {job.task.key: job.checkpoint for job in jobs} == {"asks": {"step": 1}, "held": {"step": 2}, "a": None}
        for job in jobs:
            client.complete(job)

        ended = {title: server.wait(id, lambda mission: mission.settled) for title, id in ids.items()}
        eventually(lambda: any("Hello." in message.text for message in client.messages("general")))
    assert {title: ended[title].status for title in ("own directory", "workdir", "shell", "external", "proposed")} == {
        "own directory": "satisfied",
        "workdir": "satisfied",
        "shell": "completed",
        "external": "partially_failed",
        "proposed": "completed",
    }
    assert (ROOT / "project/out.txt").read_text() == "one\ntwo\n"
    assert ended["external"].credits == Decimal(15)  # three reports of 6 credits, of which the stopped task's is halved
    server.stop()
    assert verify_store(SAVED / "checkpoint", {(SAVED / "public-key").read_text().strip()})


def test_the_same_command_has_the_name_under_which_its_run_was_stored():
    rubric = [{"text": "t", "check": {"run": "pytest"}}]
    spec = MissionSpec(goal="Fix", rubric=rubric, budget="2M", workdir="/p", sandbox={"network": True})
    assert name_of(spec) == (
        '{"priority":"standard","budget":2000000,"strict_budget":false,"max_iterations":20,"max_parallel":8,'
        '"evaluate_on":"task","eval_interval_s":30.0,"nudge_after_s":900.0,"worker":"model","evaluator":"model",'
        '"queue":"default","notify":null,"propose":false,"goal":"Fix","rubric":[{"id":"c1","text":"t","check":'
        '{"run":"pytest"}}],"tasks":[],"research":null,"kind":"mission","planner":"model","title":null,'
        '"agent":"default","metadata":{},"workdir":"/p","sandbox":{"network":true,"read":[],"write":[]}}'
    )
    assert name_of(spec.model_copy(update={"review": False})) != name_of(spec)
