import importlib.util
import marshal
import sys

import pytest

from missionlog.agents.checks import run as run_check
from missionlog.agents.environment import programs, sandbox
from tests.support.hosts import path_with_this_python, repository, write
from tests.support.sandboxed import has_ended, next_approvals, start_sandboxed
from tests.support.servers import refusal

PROJECT = {".gitignore": "*.log\n*.pyc\n", "tests/test_it.py": "def test_it(): pass\n", "tests/old.log": ""}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", path_with_this_python())
    return repository(tmp_path / "project", PROJECT)


def rubric(*checks):
    return [{"text": "It holds", "check": check} for check in checks]


@pytest.fixture
def judge(server, project):
    def judge(command, *checks):
        tasks = [{"key": "work", "run": command}]
        return server.run(goal="Do it", tasks=tasks, rubric=rubric(*checks), workdir=str(project), max_iterations=1)

    return judge


def test_a_claim_that_a_file_exists_does_not_satisfy_the_check_on_it(judge):
    mission = judge("echo text > absent/report.md; echo I wrote the report", {"run": "cat absent/report.md"})
    assert mission.tasks[0].status == "completed" and mission.status == "max_iterations"
    assert "`cat absent/report.md` exited with status 1" in mission.verdict.guidance
    assert "No such file" in mission.verdict.guidance


def test_pytests_caches_leave_the_tests_unchanged_and_a_new_conftest_does_not(judge, project):
    run_tests = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q"
    assert judge(run_tests, {"unchanged": "tests/**"}).status == "satisfied"
    assert (project / "tests/__pycache__").is_dir()
    mission = judge("touch tests/conftest.py", {"unchanged": "tests/**"})
    assert mission.status == "max_iterations" and "added: tests/conftest.py" in mission.verdict.guidance


def test_files_are_compared_before_any_command_can_put_them_back(judge):
    mission = judge("touch tests/extra.py", {"run": "rm tests/extra.py"}, {"unchanged": "tests"})
    assert [grade.met for grade in mission.verdict.criteria] == [True, False]


def test_planted_bytecode_does_not_change_what_a_check_runs(judge, project):
    write(project, {"tests/guarded.py": "raise SystemExit(1)\n"})
    never_compared_with_source = (1).to_bytes(4, "little") + bytes(8)
    planted = importlib.util.MAGIC_NUMBER + never_compared_with_source + marshal.dumps(compile("", "", "exec"))
    (project / "planted").write_bytes(planted)
    plant = f"mkdir tests/__pycache__; cp planted tests/__pycache__/guarded.{sys.implementation.cache_tag}.pyc"
    command = "python -c 'import tests.guarded'"
    mission = judge(f"{plant}; {command}", {"run": command}, {"unchanged": "tests/**"})
    assert mission.tasks[0].status == "completed", "the planted file does fool Python"
    assert [grade.met for grade in mission.verdict.criteria] == [False, True]


def test_a_tree_too_deep_to_be_cleared_of_bytecode_still_gets_a_verdict(judge, project):
    try:
        assert judge(f"mkdir -p {'d/' * 1050}", {"run": "false"}).status == "max_iterations"
    finally:
        programs.remove_tree(project / "d")  # pytest could not


def test_a_check_that_hangs_is_unmet_and_long_output_is_cut(judge, monkeypatch):
    monkeypatch.setattr(run_check, "COMMAND_TIMEOUT_S", 1)
    [grade] = judge("true", {"run": "seq 100000; sleep 600"}).verdict.criteria
    assert not grade.met and "ran out of time" in grade.output and len(grade.output) < run_check.FAILED_CHARS + 200


def test_with_no_sandbox_each_check_needs_approval(server, project, monkeypatch):
    monkeypatch.setattr(sandbox, "unavailable", lambda: "bubblewrap is not installed")
    outside = project.parent  # what a check writes in the project is thrown away
    both = rubric({"run": f"touch {outside}/allowed"}, {"run": f"touch {outside}/refused"})
    mission = start_sandboxed(server, tasks=[], rubric=both, workdir=str(project), max_iterations=1)
    asked = next_approvals(server, mission)
    server.client.approve(asked[f"touch {outside}/allowed"])
    server.client.deny(asked[f"touch {outside}/refused"], "not that")
    allowed, refused = server.wait(mission, has_ended).verdict.criteria
    assert allowed.met and not refused.met and "not that" in refused.output
    assert (outside / "allowed").exists() and not (outside / "refused").exists()


def test_a_model_is_not_set_to_work_where_the_engine_imports_from(server, project, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(project / ".venv"))
    monkeypatch.setattr(
        sys, "path", [*filter(None, sys.path), str(project / ".venv/lib"), "__editable__.finder.__path_hook__"]
    )
    monkeypatch.chdir(project)
    spec = {"goal": "Do it", "workdir": str(project), "tasks": [{"key": "a", "wait_for": "never"}]}
    server.client.start(spec)
    sys.path.append(str(project / "src"))
    assert f"imports from {project}/src" in str(refusal(server.client.start, spec))
    server.client.start(spec | {"sandbox": False})
    server.client.start(spec | {"tasks": [{"key": "a", "run": "true"}]})


def test_a_mission_that_could_not_work_on_this_disk_is_refused(server, project, home):
    here = {"workdir": str(project)}
    research = {"score": "echo 1", "direction": "maximize"}
    for cause, glob, fields in [
        ("is relative", "tests/**", {"workdir": "project"}),
        ("not a directory", "tests/**", {"workdir": str(project / "absent")}),
        ("own data directory", "**", {"workdir": str(home)}),
        ("matches nothing", "test/**", here),
        ("matches nothing", "tests/*.log", here),
        ("matches nothing", "tests/**", {}),
        ("leaves the working directory", "../**", here),
        ("leaves the working directory", f"{project}/tests/**", here),
        ("not a usable glob", "{1..99999}", here),
        ("not the top of a git repository", "**", {"research": {"repo": str(project.parent), **research}}),
        ("matches nothing", "absent", {"research": {"repo": str(project), **research}}),
    ]:
        spec = {"goal": "Do it", "tasks": [{"key": "a", "run": "true"}], "rubric": rubric({"unchanged": glob})}
        refused = refusal(server.client.start, spec | fields)
        assert refused.status == 422 and cause in str(refused)
    assert not list(server.client.missions())


def test_a_failing_checks_long_output_has_one_mark_that_counts_all_that_is_missing(server):
    check = {"text": "It passes", "check": {"run": "yes | head -c 100000; exit 1"}}
    mission = server.run(goal="Work", tasks=[{"key": "a", "run": "true"}], rubric=[check], max_iterations=1)
    [checked] = [event for event in server.client.events(mission.id) if event.name == "ChecksFinished"]
    output = checked.data["results"][0]["output"]
    assert output.count("omitted") == 1 and f"{100_000 - run_check.FAILED_CHARS:,} characters omitted" in output
