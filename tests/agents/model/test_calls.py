import os
import subprocess
import sys

import pytest

from missionlog.agents.environment import sandbox
from tests.support.messages import Gate, by_turn, call, calls, finish, held, plan, score, verdict
from tests.support.servers import eventually


def append(word, then="true"):
    return call("shell", command=f"echo {word} >> effects; {then}")


@pytest.fixture
def careful(server, spec):
    server.client.save_agent({"name": "careful", "require_approval": ["shell"]})
    return spec | {"agent": "careful"}


def test_of_three_calls_only_the_approved_one_runs_and_it_runs_at_once(api, server, careful, tmp_path):
    api.scripts["worker"] = by_turn(calls(append("left"), append("approved"), append("denied")), finish())
    mission = server.run(**careful)
    left, approved, denied = sorted(server.client.approvals(mission.id), key=lambda approval: approval.id)
    server.client.approve(approved.id)
    eventually((tmp_path / "effects").exists)
    server.client.deny(denied.id, "Too risky")

    eventually(lambda: [entry.kind for entry in server.client.transcript(mission.id)].count("tool_result") == 2)
    mission = server.wait(mission, lambda mission: mission.tasks[0].status == "blocked")
    assert (mission.open_approvals, len(api.requests)) == ([left.id], 1)

    server.client.deny(left.id)
    assert server.wait(mission).status == "satisfied"
    assert (tmp_path / "effects").read_text() == "approved\n"
    assert "Too risky" in api.of("worker")[1].last


def test_an_approval_outlives_a_restart_and_later_calls_wait_for_it(api, server, careful, tmp_path, clock):
    api.scripts["worker"] = by_turn(calls(append("once"), call("read_file", path="effects")), finish())
    mission = server.run(**careful)
    [asked] = server.client.approvals(mission.id)
    clock.skip(7200)
    server.restart()
    assert list(server.client.approvals(mission.id)) == [asked]

    server.client.approve(asked.id)
    mission = server.wait(mission)
    assert (mission.tasks[0].attempts, (tmp_path / "effects").read_text()) == (1, "once\n")
    assert "once" in api.of("worker")[1].results[1]["content"]
    assert not {"PlannerNudged", "StallWarned"} & set(server.event_names(mission))


def test_where_no_sandbox_can_start_each_command_needs_approval(api, server, spec, tmp_path, monkeypatch):
    monkeypatch.setattr(sandbox, "unavailable", lambda: "bubblewrap is not installed")
    api.scripts["worker"] = append("unconfined")
    assert len(server.run(**spec | {"sandbox": None}).open_approvals) == 1
    assert not (tmp_path / "effects").exists()


def test_a_tool_that_runs_for_three_leases_runs_once(api, server, spec, tmp_path, clock):
    api.scripts["worker"] = by_turn(append("once", then="until [ -e go ]; do sleep 0.05; done"), finish())
    mission = server.client.start(spec)
    eventually((tmp_path / "effects").exists)
    [running] = server.engine.runner.running.values()
    for _ in range(6):
        due = clock()
        clock.skip(server.settings.lease_s / 2)
        eventually(lambda due=due: running.renewed_at > due)
    (tmp_path / "go").touch()
    assert server.wait(mission).tasks[0].attempts == 1
    assert (tmp_path / "effects").read_text() == "once\n"


def test_an_approved_call_whose_outcome_is_unknown_needs_a_new_approval(api, server, careful, tmp_path):
    api.scripts["worker"] = append("once", then="sleep 600")
    mission = server.run(**careful)
    server.client.approve(mission.open_approvals[0])
    eventually((tmp_path / "effects").exists)
    server.restart()
    [again] = server.wait(mission).open_approvals
    assert again != mission.open_approvals[0]
    assert "outcome of this call is unknown" in api.of("worker")[1].last
    assert (tmp_path / "effects").read_text() == "once\n"


ENGINE = """
import threading
from missionlog.app.engine import Engine
from missionlog.app.server import Background
from missionlog.app.settings import Settings
with Background(Engine(Settings())):
    threading.Event().wait()
"""


def test_after_sigkill_no_recorded_call_or_effect_is_repeated(api, start_server, start_with, spec, tmp_path):
    """Four missions are caught in four roles. Only the calls that were in flight are made again."""
    gates = {role: Gate() for role in ("planner", "evaluator", "verifier")}
    look = call("open_record", name="records/index").thinking()
    api.scripts["planner"] = by_turn(look, plan("work").held(gates["planner"]))
    api.scripts["verifier"] = by_turn(look, score(0.8).held(gates["verifier"]))
    api.scripts["evaluator"] = by_turn(look, held(verdict(), gates["evaluator"]))
    acting = by_turn(append("once", then="sleep 600").thinking(), finish())
    api.scripts["worker"] = lambda request: acting if request.task == "act" else finish()
    watcher = start_server(roles=["api", "projections"])
    changes = [{"tasks": []}, {"tasks": [{"key": "act"}]}, {"rubric": None}, {}]
    missions = [watcher.client.start(spec | change) for change in changes]

    with subprocess.Popen([sys.executable, "-c", ENGINE], env=os.environ | api.env) as engine:
        try:
            eventually(lambda: (tmp_path / "effects").exists() and all(g.arrived.is_set() for g in gates.values()))
        finally:
            engine.kill()
    watcher.stop()
    for gate in gates.values():
        gate.release()
    server = start_with()

    assert [server.wait(mission).status for mission in missions] == ["satisfied", "satisfied", "completed", "satisfied"]
    assert (tmp_path / "effects").read_text() == "once\n"
    turns = {role: sorted(request.turn for request in api.of(role)) for role in (*gates, "worker")}
    assert turns == {
        "planner": [0, 1, 1],
        "verifier": [0, 1, 1],
        "evaluator": [0, 0, 0, 1, 1, 1, 1],
        "worker": [0, 0, 0, 0, 1],
    }
