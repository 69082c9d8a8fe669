import json
import os
import shutil
import subprocess
from itertools import chain, repeat
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from missionlog.agents.environment import sandbox
from missionlog.agents.files.experiment_refs import ExperimentRefs
from missionlog.agents.research import last_number
from missionlog.agents.roles.text import prompt
from tests.support.hosts import git, path_with_this_python, repository, write
from tests.support.messages import Gate, by_turn, call, calls, finish, plan
from tests.support.parts import require
from tests.support.sandboxed import has_ended, next_approvals, start_sandboxed
from tests.support.servers import eventually

EXAMPLE = Path(__file__).parents[2] / "examples/research"


@pytest.fixture
def repo(tmp_path):
    return repository(tmp_path / "repo", {"value": "1\n", "score.sh": "cat value\n", ".gitignore": "bonus\n"})


def research(repo, *commands, score="sh score.sh", **more):
    return {
        "goal": "Raise the value",
        "research": {"repo": str(repo), "score": score, "direction": "maximize"},
        "rubric": [
            {"text": "It has risen", "check": {"run": "test $(cat value) -gt 1"}},
            {"text": "The scoring is untouched", "check": {"unchanged": "score.sh"}},
        ],
        "tasks": [{"key": f"t{number}", "run": command} for number, command in enumerate(commands)],
        "max_iterations": 1,
        **more,
    }


@pytest.fixture
def with_model(api, start_server, monkeypatch):
    """A server with the usual executors, whose model is the scripted one."""
    require(sandbox.unavailable())
    for name, value in api.env.items():
        monkeypatch.setenv(name, value)
    return start_server()


def worktrees(repo):
    return len(git(repo, "worktree", "list").splitlines()) - 1


def test_the_example_improves_its_score_and_rejects_the_overfitted_change(server, tmp_path, home):
    repo = repository(shutil.copytree(EXAMPLE / "project", tmp_path / "project"), {})
    write(repo, {"model.py": "the user's unfinished edit"})
    before = git(repo, "status", "--porcelain=v2", "--branch")
    spec = yaml.safe_load((EXAMPLE / "mission.yaml").read_text())
    spec["research"]["repo"] = str(repo)

    mission = server.run(**spec)

    found = mission.research
    tried = {experiment.key: experiment for experiment in found.experiments}
    assert mission.status == "satisfied" and found.best.score < found.baseline.score / 2
    assert [key for key in tried if tried[key].kept] == ["closer"]
    assert tried["memorise"].measurement.score < found.best.score and "overfitted" in tried["memorise"].reason
    assert tried["memorise"].measurement.parent == found.best.commit == git(repo, "rev-parse", found.branch)
    assert "NEIGHBOURS = 10" in git(repo, "show", f"{found.branch}:model.py")
    assert {each.measurement.commit for each in found.experiments} <= set(git(repo, "rev-list", "--all").split())
    assert git(repo, "status", "--porcelain=v2", "--branch") == before
    assert not worktrees(repo) and not list((home / "worktrees").glob(f"{mission.id}*"))


def test_the_examples_script_shows_the_change_that_was_kept(tmp_path):
    env = os.environ | {"PATH": path_with_this_python(), "TMPDIR": str(tmp_path)}
    ran = subprocess.run([EXAMPLE / "run.sh", "--json"], env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout)["status"] == "satisfied" and "+NEIGHBOURS = 10" in ran.stderr


def test_only_the_platforms_measurement_of_the_commit_counts(server, repo):
    reasons = {
        """echo 99; echo '{"metrics": {"score": 99}}' > $MISSIONLOG_RESULT""": "does not beat",
        "echo 'echo 99' > score.sh": "changed: score.sh",
        "echo 99 > bonus": "does not beat",
        "echo nan > value": "finite number",
        "rm value": "exited with status 1",
    }
    mission = server.run(**research(repo, *reasons, score="sh score.sh && (cat bonus; echo took 99 s >&2)"))
    assert mission.status == "max_iterations" and mission.research.best.score == 1
    tried = {experiment.key: experiment.reason for experiment in mission.research.experiments}
    for task in mission.tasks:
        assert reasons[task.run] in tried[task.key]


def test_a_score_that_cannot_be_measured_blocks_the_mission_before_any_experiment(server, repo):
    mission = server.run(**research(repo, "true", score="echo no idea"))
    assert mission.status == "blocked" and "no idea" in mission.result.reason
    assert mission.tasks[0].attempts == 0 and not worktrees(repo)


def test_an_experiments_work_survives_a_restart_and_a_failed_attempt(server, repo, tmp_path):
    steps = f"echo >> runs; case $(wc -l < runs) in *1) touch {tmp_path}/began; sleep 600;; *2) exit 1;; esac"
    mission = server.client.start(research(repo, f"{steps}; wc -l < runs > value"))
    eventually((tmp_path / "began").exists)
    server.restart()
    mission = server.wait(mission)
    assert mission.status == "satisfied" and mission.research.best.score == 3


def test_a_cascade_leaves_no_copy(server, repo, home, tmp_path):
    mission = server.client.start(research(repo, f"touch {tmp_path}/began; sleep 600"))
    eventually((tmp_path / "began").exists)
    assert list(home.glob("files/*/copies")) and not worktrees(repo)
    server.client.cancel(mission.id, cascade=True)
    server.wait(mission)
    server.stop()
    assert not list(home.glob("files/*/copies"))


@pytest.mark.parametrize(("command", "value"), [("echo 2 > value", "2"), ("echo 0 > value", "1")], ids=["kept", "not"])
def test_the_branch_holds_the_best_commit_though_no_job_follows(server, repo, tmp_path, command, value):
    held = f"touch {tmp_path}/began; until test -e {tmp_path}/go; do sleep 0.02; done; {command}"
    mission = server.client.start(research(repo, held))
    eventually((tmp_path / "began").exists)
    server.client.pause(mission.id)
    (tmp_path / "go").touch()
    server.wait(mission, lambda mission: mission.research.experiments)
    found = server.wait(server.client.cancel(mission.id)).research
    server.stop()
    assert git(repo, "rev-parse", found.branch) == found.best.commit
    assert git(repo, "show", f"{found.branch}:value") == value


async def test_a_slow_job_does_not_leave_the_branch_at_an_earlier_best(repo, home):
    earlier = git(repo, "rev-parse", "HEAD")
    later = git(repo, "commit-tree", "HEAD^{tree}", "-m", "Better")
    bests = chain([earlier], repeat(later))

    async def latest():
        return SimpleNamespace(findings=SimpleNamespace(best=SimpleNamespace(commit=next(bests))))

    mission = SimpleNamespace(id="m", spec=SimpleNamespace(research=SimpleNamespace(repo=repo)))
    await ExperimentRefs(home, mission).publish_best(SimpleNamespace(latest=latest))
    assert git(repo, "rev-parse", "missionlog/m") == later


def test_a_sandboxed_experiment_cannot_reach_the_users_checkout(with_model, repo):
    server = with_model  # for the review at the end
    require(sandbox.unavailable())
    spec = research(repo, f"git log && echo 2 > value; echo 9 > {repo}/value; git branch planted; true")
    assert server.wait(start_sandboxed(server, **spec), has_ended).status == "satisfied"
    assert (repo / "value").read_text() == "1\n" and not git(repo, "branch", "--list", "planted")


def test_a_models_experiment_keeps_its_worktree_through_a_wait(api, with_model, repo):
    api.scripts["worker"] = by_turn(
        call("write_file", path="bonus", content="5"),
        call("wait", reason="For the data", signal="go"),
        call("shell", command="cp bonus value"),
        finish("Raised it"),
    )
    mission = with_model.client.start(research(repo))
    with_model.wait(mission, lambda mission: mission.tasks and mission.tasks[0].status == "blocked")
    mission = with_model.wait(with_model.client.signal(mission.id, "go"))
    assert mission.status == "satisfied" and git(repo, "show", f"{mission.research.branch}:value") == "5"


def test_an_experiment_that_would_wait_after_a_cancel_leaves_no_worktree(api, with_model, repo):
    api.scripts["worker"] = call("wait", reason="For the data", signal="go").held(gate := Gate())
    mission = with_model.client.start(research(repo))
    eventually(gate.arrived.is_set)
    with_model.client.cancel(mission.id)
    gate.release()
    with_model.wait(mission)
    with_model.stop()
    assert not worktrees(repo)


def test_the_planner_and_the_workers_are_told_of_the_experiment_and_of_what_was_measured(api, with_model, repo):
    api.scripts["planner"] = [plan("0"), plan("7")]
    api.scripts["worker"] = lambda request: calls(call("write_file", path="value", content=request.task), finish())
    mission = with_model.run(**research(repo, max_iterations=2))
    assert (mission.status, mission.research.best.score) == ("satisfied", 7)
    for role, guide in [("planner", "planner_research"), ("worker", "worker_experiment")]:
        first, second = (request.text for request in api.of(role))
        assert prompt(guide) in first and prompt(guide) in second
        assert '"direction": "maximize", "score_command": "sh score.sh", "baseline": 1.0' in first
        assert "its score 0 does not beat 1" in second


def test_with_no_sandbox_measuring_needs_approval_and_does_not_repeat_the_experiment(with_model, repo, monkeypatch):
    server = with_model  # for the review at the end
    monkeypatch.setattr(sandbox, "unavailable", lambda: "bubblewrap is not installed")
    mission = start_sandboxed(server, **research(repo, "echo 2 > value"))
    for command in ("sh score.sh", "echo 2 > value", "sh score.sh", "test $(cat value) -gt 1"):
        server.client.approve(next_approvals(server, mission)[command])
    assert server.wait(mission, has_ended).status == "satisfied"


@pytest.mark.parametrize(
    ("output", "number"),
    [
        ("epoch 3\nloss: -1.5e-3\n", -0.0015),
        ("0.91 (f1, v1.2)", 0.91),
        ("took 12.5ms.", 12.5),
        ("1,234.5 a second", 1234.5),
        ("\x1b[32m.75\x1b[0m", 0.75),
        ("epoch 3, loss nan", None),
        ("1e999", None),
        ("no information", None),
    ],
)
def test_the_score_is_the_last_number_printed(output, number):
    assert last_number(output) == number
