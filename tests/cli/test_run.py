import os
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from missionlog.agents.environment import sandbox
from tests.support import messages as model
from tests.support.commands import Serve, Started, missionlog
from tests.support.messages import Gate, MessagesServer
from tests.support.parts import require
from tests.support.ports import free_port
from tests.support.servers import eventually

FIX = ("run", "Fix the failing tests", "--check", "pytest -q", "--unchanged", "tests/**", "--budget", "2M")
HELD = "echo started >> starts; until [ -e go ]; do sleep 0.05; done"
CHECK_CAN_HANG = """
import os, time
if os.path.exists("hang"):
    open("checking", "w").close()
    time.sleep(600)
"""


def fixer(request):
    """It mends one fault, and the other only once a check has shown it."""
    old, new = ("a * 3", "a * 2") if request.task == "double" else ("a - b", "a + b")
    return model.by_turn(model.call("edit_file", path="calc.py", old=old, new=new), model.finish("Mended it"))


def planner(request):
    return model.plan("double" if "1 fixed, 1 still failing" in request.text else "add")


def test_a_broken_repository_is_mended_after_its_check_fails_once(repository):
    require(sandbox.unavailable())
    (repository / "notes.txt").write_text("uncommitted, and not the mission's\n")
    with MessagesServer(planner=planner, worker=fixer) as api:
        done = missionlog(*FIX, "--json", cwd=repository, env=api.env)
    mission = done.json
    assert (done.code, mission["status"], mission["settled"], mission["budget"]) == (0, "satisfied", True, 2_000_000)
    assert [verdict["verdict"] for verdict in mission["verdicts"]] == ["needs_revision", "satisfied"]
    assert mission["tokens_used"] == api.tokens
    assert "a + b" in (repository / "calc.py").read_text()
    assert "+    return a * 2" in mission["diff"] and "notes.txt" not in mission["diff"]
    assert Path(mission["diff_file"]).read_text() == mission["diff"]
    assert "+    return a * 2" in done.err and "#token" not in done.err


def test_killed_at_any_point_the_same_command_finishes_and_repeats_nothing(repository, here, home):
    require(sandbox.unavailable())
    (repository / "conftest.py").write_text(CHECK_CAN_HANG)
    gates, asked = {point: Gate() for point in ("first plan", "add, turn 1", "summary")}, Counter()

    def held_once(point, reply):
        asked[point] += 1
        return reply.held(gates[point]) if point in gates and asked[point] == 1 else reply

    def kill_when(has_come):
        with Started(*FIX, cwd=repository, env=api.env) as run:
            eventually(lambda: has_come() or run.process.poll() is not None)
            assert has_come(), run.out + run.err

    scripts = {
        "planner": lambda request: held_once("later plan" if request.completed else "first plan", planner(request)),
        "worker": lambda request: held_once(f"{request.task}, turn {request.turn}", fixer(request)(request)),
        "summariser": lambda request: held_once("summary", model.text("Both are mended.")),
    }
    with MessagesServer(**scripts) as api:
        kill_when(gates["first plan"].arrived.is_set)
        kill_when(gates["add, turn 1"].arrived.is_set)
        (repository / "hang").touch()
        kill_when(lambda: any("checking" in names for _, _, names in os.walk(home)))  # a check runs in a copy there
        (repository / "hang").unlink()
        kill_when(gates["summary"].arrived.is_set)
        done = missionlog(*FIX, "--json", cwd=repository, env=api.env)
    assert (done.code, done.json["status"], done.json["iteration"]) == (0, "satisfied", 2)
    assert "+    return a + b" in done.json["diff"]
    assert len(here("ls", "--json").json) == 1
    assert {point: count for point, count in asked.items() if count > 1} == {"first plan": 2, "add, turn 1": 2}
    completed = [line["task"] for line in here("feed", "--json").json if line["type"] == "TaskCompleted"]
    assert completed == ["add", "double"]


@pytest.mark.parametrize(
    ("fields", "flags", "cause"),
    [
        ({"tasks": [{"key": k, "run": "true", "depends_on": [d]} for k, d in ("ab", "ba")]}, (), "cycle"),
        ({"bugdet": "2M"}, (), "bugdet: unknown field"),
        ({"tasks": [{"key": "a", "run": "true"}]}, ("--budget", "1,5M"), "cannot read '1,5M' as a budget"),
        ({}, (), "set ANTHROPIC_API_KEY"),
    ],
    ids=["cycle", "unknown field", "budget", "key"],
)
def test_bad_input_gets_one_message_and_starts_nothing(mission_file, tmp_path, here, fields, flags, cause):
    done = missionlog("run", mission_file(**fields), *flags, cwd=tmp_path)
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert cause in done.err
    assert here("ls", "--json").json == []


def test_a_database_that_is_down_gets_one_message_without_its_password(mission_file, tmp_path, home):
    url = f"postgresql://me:hunter2@127.0.0.1:{free_port()}/db"
    file = mission_file(tasks=[{"key": "a", "run": "touch ran"}])
    done = missionlog("run", file, cwd=tmp_path, env={"MISSIONLOG_DATABASE_URL": url})
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert "cannot reach PostgreSQL" in done.err and "hunter2" not in done.err
    assert not (tmp_path / "ran").exists() and not (home / "missionlog.db").exists()


def test_a_sandbox_that_cannot_start_is_refused_before_any_call(here, monkeypatch):
    monkeypatch.setattr(sandbox, "_bubblewrap", lambda: None)
    monkeypatch.setattr(sandbox, "unavailable", sandbox.unavailable.__wrapped__)
    with MessagesServer(worker=model.text("Here it is.")) as api:
        for name, value in api.env.items():
            monkeypatch.setenv(name, value)
        refused = here("run", "Write a poem")
        assert (refused.code, api.requests) == (2, [])
        assert "--no-sandbox" in refused.err
        done = here("run", "Write a poem", "--no-sandbox", "--json")
    assert (done.code, done.json["kind"]) == (0, "goal")


def test_two_commands_at_once_share_a_new_data_directory(mission_file, tmp_path):
    meeting = "touch $MISSIONLOG_IDEMPOTENCY_KEY.here; until [ $(ls *.here | wc -l) = 2 ]; do sleep 0.05; done"
    command = ("run", mission_file(tasks=[{"key": "meet", "run": meeting}]), "--json")
    options = {"cwd": tmp_path, "env": {"MISSIONLOG_HOME": str(tmp_path / "new/home")}}
    with Started(*command, **options) as one, Started(*command, **options) as other:
        first, second = one.wait(), other.wait()
    assert (first.code, second.code) == (0, 0), first.err + second.err
    assert first.json["id"] != second.json["id"]


def test_another_ending_exits_1_and_the_same_command_then_starts_anew(here, mission_file):
    file = mission_file(tasks=[{"key": "a", "run": "false", "max_attempts": 1}])
    first, second = here("run", file, "--json"), here("run", file, "--json")
    assert (first.code, first.json["status"]) == (1, "failed")
    assert first.json["id"] != second.json["id"]


def test_ctrl_c_lets_the_running_task_finish_and_resume_goes_on(mission_file, tmp_path, here):
    file = mission_file(tasks=[{"key": "a", "run": HELD}, {"key": "b", "run": "touch b", "depends_on": ["a"]}])
    with Started("run", file, cwd=tmp_path) as run:
        run.expect("Task a started")
        run.signal(signal.SIGINT)
        run.expect("Press Ctrl-C again")
        (tmp_path / "go").touch()
        left = run.wait()
    assert left.code == 130 and "Task a completed" in left.out and "missionlog resume m" in left.out
    assert not (tmp_path / "b").exists()
    assert here("resume").code == 0
    assert (tmp_path / "b").exists() and (tmp_path / "starts").read_text() == "started\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_second_ctrl_c_or_sigterm_hands_the_task_back(mission_file, tmp_path, here, number):
    file = mission_file(tasks=[{"key": "a", "run": HELD, "max_attempts": 1}])
    with Started("run", file, cwd=tmp_path) as run:
        eventually((tmp_path / "starts").exists)
        run.signal(number)
        if number == signal.SIGINT:
            run.expect("Press Ctrl-C again")
            run.signal(number)
        left = run.wait()
    assert left.code == 128 + number and "missionlog resume m" in left.out
    assert here("show", "--json").json["jobs_running"] == []
    (tmp_path / "go").touch()
    assert here("run", file).code == 0
    assert len(here("ls", "--json").json) == 1


def test_a_detached_mission_outlives_the_command(mission_file, tmp_path, here):
    try:
        started = here("run", mission_file(tasks=[{"key": "a", "run": HELD}]), "--detach", "--json")
        eventually((tmp_path / "starts").exists)
    finally:
        (tmp_path / "go").touch()
    assert (started.code, started.json["status"]) == (0, "running")
    assert here("watch", started.json["id"][-6:], "--json").json["status"] == "completed"


def test_a_worktree_leaves_the_checkout_alone(repository, mission_file, here):
    done = here("run", mission_file(tasks=[{"key": "a", "run": "echo new > calc.py"}]), "--worktree", "--json")
    assert (Path(done.json["workdir"]) / "calc.py").read_text() == "new\n"
    assert "a - b" in (repository / "calc.py").read_text()
    assert "+new" in done.json["diff"]


def test_a_data_directory_inside_the_repository_stays_out_of_the_diff(repository, mission_file, here, monkeypatch):
    monkeypatch.setenv("MISSIONLOG_HOME", str(repository / "data"))
    diff = here("run", mission_file(tasks=[{"key": "a", "run": "touch new"}]), "--json").json["diff"]
    assert diff.count("diff --git") == 1 and "b/new" in diff


def test_a_refused_mission_leaves_no_worktree_or_branch(repository, mission_file, here, home):
    done = here("run", mission_file(tasks=[{"key": "a", "run": "true", "depends_on": ["b"]}]), "--worktree")
    assert done.code == 2
    assert "missionlog" not in subprocess.check_output(["git", "branch"], cwd=repository, text=True)
    assert not any((home / "worktrees").iterdir())


def test_with_no_terminal_it_exits_3_and_the_commands_that_it_names_work(mission_file, here):
    waiting = here("run", mission_file(tasks=[{"key": "a", "run": "echo done"}]), "--propose", "--json")
    mission = waiting.json["id"]
    assert (waiting.code, waiting.json["status"]) == (3, "proposed")
    assert f"missionlog launch {mission}" in waiting.err
    assert f"No process is running it now. Go on with:\n  missionlog resume {mission}" in here("launch", mission).out
    assert here("watch").code == 3
    assert here("resume", mission).code == 0


def test_commands_use_the_local_server_while_it_lives(mission_file, here, monkeypatch):
    file = mission_file(tasks=[{"key": "a", "run": "true"}])
    with Serve() as server:
        assert server.token not in server.out
        assert f"Dashboard: {server.url}/#mission=" in here("run", file).out
        assert "for `missionlog serve`" in here("run", "Write a poem").err
        with monkeypatch.context() as patch:
            patch.setenv("MISSIONLOG_URL", server.url)
            assert here("whoami", "--json").json["host_admin"]
            server.kill()  # which leaves its address behind
            assert "set MISSIONLOG_TOKEN" in here("whoami").err
    assert len(here("ls", "--json").json) == 1


def test_a_mission_is_reported_though_a_task_made_the_current_directory_anew(tmp_path):
    (work := tmp_path / "work").mkdir()
    renew = "cd ..; rmdir work; mkdir work; echo new > work/a"
    (tmp_path / "mission.yaml").write_text(f"goal: Renew\nworkdir: {work}\ntasks: [{{key: renew, run: '{renew}'}}]")
    ran = missionlog("run", tmp_path / "mission.yaml", cwd=work)
    assert ran.code == 0, ran.err
    assert f"Working directory: {work}" in ran.out
