"""`setup` and a mission's caches, through the real engine and sandbox."""

import pytest

from missionlog.domain.mission.spec import MissionSpec
from tests.support.hosts import write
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
