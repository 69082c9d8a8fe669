"""`setup` and a mission's caches, through the real engine and sandbox."""

import pytest

from missionlog.domain.mission.spec import MissionSpec
from tests.support.hosts import repository, write
from tests.support.messages import by_turn, call, finish
from tests.support.verdicts.missions import running, spec_for

INSTALL = "test -s requirements.txt && cp requirements.txt .venv/installed"


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "project", {"requirements.txt": "one\n", ".venv/pyvenv.cfg": "", ".venv/old": "old\n"})


def shell(*commands):
    return by_turn(*(call("shell", command=command) for command in commands), finish())


def test_setup_installs_into_a_copy_and_runs_again_when_dependencies_change(api, server, project):
    api.scripts["worker"] = shell(
        "echo had $(cat .venv/old .venv/installed); touch .venv/mine; : >requirements.txt",
        "echo kept $(cat .venv/installed); echo two >requirements.txt",
        "echo has $(cat .venv/installed); touch done",
    )
    mission = server.run(**spec_for(project, {"run": "grep two .venv/installed && ls done"}, setup=INSTALL))
    told = api.of("worker")[-1].text
    for said in ("had old one", "Read-only", "exited 1", "kept one", "was run again", "has two"):
        assert said in told
    assert mission.status == "satisfied"
    assert sorted(path.name for path in (project / ".venv").iterdir()) == ["old", "pyvenv.cfg"]


def test_what_a_worker_has_setup_install_cannot_decide_a_check(api, server, project):
    api.scripts["worker"] = running("echo two >requirements.txt")
    mission = server.run(**spec_for(project, {"run": "grep two .venv/installed"}, setup=INSTALL))
    assert mission.status != "satisfied" and "so they decide the check" in mission.model_dump_json()


def test_checks_do_not_get_what_setup_installed_from_a_change_that_was_taken_back(api, server, project):
    write(project, {"install.sh": "true\n"})
    api.scripts["worker"] = shell(
        "echo touch .venv/planted >install.sh; echo two >requirements.txt",
        "echo found $(ls .venv/planted); echo true >install.sh",
    )
    check = {"run": "grep two requirements.txt && ls .venv/planted"}
    mission = server.run(**spec_for(project, check, setup="sh install.sh"))
    assert "found .venv/planted" in api.of("worker")[-1].text
    assert mission.status == "max_iterations" and "No such file" in mission.verdict.guidance


def test_a_setup_that_fails_ends_the_mission_before_any_model_is_called(api, server, project):
    mission = server.run(goal="Work", rubric="It is done", workdir=str(project), setup="echo no such package; exit 3")
    assert mission.status == "blocked" and not api.requests
    reason = next(event.data["reason"] for event in server.client.events(mission.id) if event.name == "MissionEnded")
    assert "exited 3" in reason and reason.endswith("no such package")


def test_setup_is_for_the_host_admin_and_needs_a_sandbox(server):
    assert MissionSpec(goal="Work", setup="make").host_powers() == ["a `setup` command"]
    with pytest.raises(Exception, match="installs into a sandbox"):
        server.client.start({"goal": "Work", "rubric": "It is done", "setup": "make", "sandbox": False})


def test_tasks_share_what_the_baseline_and_they_have_built_and_checks_trust_only_the_baseline_s(api, server, project):
    write(project, {"Cargo.toml": ""})
    first = running("echo found $(ls $GOCACHE target); touch $GOCACHE/planted target/planted")
    api.scripts["worker"] = lambda request: first if "Be first" in request.text else running("echo then $(ls $GOCACHE)")
    check = "mkdir -p target; touch $GOCACHE/built target/compiled; test -e $GOCACHE/planted -o -e target/planted"
    tasks = [{"key": "one", "prompt": "Be first"}, {"key": "two", "prompt": "Be later", "depends_on": ["one"]}]
    mission = server.run(**spec_for(project, {"run": check}, tasks=tasks))
    told = "".join(request.text for request in api.of("worker"))
    assert ": built target: compiled" in told and "then built planted" in told
    assert mission.status == "max_iterations"


def test_an_experiment_s_score_does_not_use_the_caches_that_it_wrote(api, server, tmp_path):
    repo = repository(tmp_path / "repo", {"value": "1\n"})
    api.scripts["worker"] = running("echo 9 >$GOCACHE/value; echo 2 >value")
    research = {"repo": str(repo), "score": "cat $GOCACHE/value || cat value", "direction": "maximize"}
    tasks = [{"key": "try", "prompt": "Raise it"}]
    mission = server.run(goal="Raise it", rubric="It rose", research=research, tasks=tasks, max_iterations=1)
    assert mission.research.best.score == 2
