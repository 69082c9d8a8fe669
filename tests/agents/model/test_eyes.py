"""What the evaluator and the planner can see of the files, and what is made of where a grade points."""

import pytest

from missionlog.agents.environment import sandbox
from tests.support.messages import by_turn, call, calls, finish, plan, task, verdict
from tests.support.parts import require

FIXED = 'def rate():\n    return 0.2  # "standard"\n'


@pytest.fixture
def project(tmp_path):
    directory = tmp_path / "project"
    directory.mkdir()
    (directory / "vat.py").write_text("def rate():\n    return 0\n")
    return directory


@pytest.fixture
def spec(spec, project, api):
    """In the sandbox, with a worker that mends the rate."""
    api.scripts["worker"] = by_turn(call("write_file", path="vat.py", content=FIXED), finish())
    return spec | {"workdir": str(project), "sandbox": None}


def pointing(*pointers):
    return verdict(criteria=[{"id": "c1", "met": True, "pointers": list(pointers)}])


def test_the_evaluator_is_given_the_diff_and_can_read_list_and_search(api, server, spec):
    require(sandbox.unavailable())
    looking = calls(call("read_file", path="vat.py"), call("list_files"), call("search_files", pattern="standard"))
    api.scripts["evaluator"] = by_turn(looking, verdict())
    mission = server.run(**spec)
    first, second = api.of("evaluator")
    assert '-    return 0\n+    return 0.2  # "standard"\n' in first.text
    assert first.tools == ["read_file", "list_files", "search_files", "shell"]
    assert ["vat.py" in each["content"] or "0.2" in each["content"] for each in second.results] == [True] * 3
    assert (mission.verdict.reviewed, mission.verdict.not_read) == (True, ())


def test_tests_that_are_only_said_to_pass_can_be_run_in_a_copy_that_is_thrown_away(api, server, spec, project):
    require(sandbox.unavailable())
    broken = call("write_file", path="test_parser.py", content="def test_it(:\n")
    api.scripts["worker"] = by_turn(broken, finish("All tests pass."))
    running = call("shell", command="rm vat.py; touch left; /usr/bin/python3 test_parser.py")
    api.scripts["evaluator"] = by_turn(running, verdict("blocked"))
    assert server.run(**spec | {"rubric": "There are tests for the parser"}).status == "blocked"
    assert "SyntaxError" in api.of("evaluator")[1].last
    assert sorted(path.name for path in project.iterdir()) == ["test_parser.py", "vat.py"]


def test_the_planner_can_read_but_neither_write_nor_run_nor_leave_the_directory(api, server, spec, project):
    (project.parent / "secret").write_text("not for it")
    tries = [call("read_file", path="vat.py"), call("read_file", path="../secret"), call("shell", command="id")]
    api.scripts["planner"] = by_turn(calls(*tries), plan(task("work")))
    assert server.run(**spec | {"tasks": []}).status == "satisfied"
    first, second = api.of("planner")
    assert first.tools == ["read_file", "list_files", "search_files"]
    assert [result["is_error"] for result in second.results] == [False, True, True]
    assert "return 0" in second.last


def test_an_agents_limits_on_tools_hold_for_its_evaluator(api, server, spec):
    server.client.save_agent({"name": "careful", "tools": ["*_file", "shell", "finish"], "require_approval": ["shell"]})
    api.scripts["evaluator"] = by_turn(call("shell", command="id"), verdict())
    server.run(**spec | {"agent": "careful"})
    first, second = api.of("evaluator")
    assert (first.tools, second.last) == (["read_file"], "There is no such tool.")


def test_a_model_runs_no_command_in_a_mission_of_commands_and_sees_no_secret(api, server, spec, monkeypatch):
    monkeypatch.setenv("DEPLOY_KEY", "hunter2-hunter2")
    api.scripts["evaluator"] = by_turn(call("read_file", path="out"), verdict())
    server.run(**spec | {"tasks": [{"key": "a", "run": "echo $DEPLOY_KEY > out", "env": ["DEPLOY_KEY"]}]})
    last = api.of("evaluator")[-1]
    assert "shell" not in last.tools
    assert (last.text.count("[masked $DEPLOY_KEY]"), "hunter2" in last.text) == (2, False)


def test_each_pointer_is_confirmed_or_marked_and_show_gives_them(api, server, spec):
    require(sandbox.unavailable())
    pointers = [
        {"kind": "file", "name": "vat.py", "first_line": 1, "last_line": 2},
        {"kind": "file", "name": "vat.py", "first_line": 2, "last_line": 3},
        {"kind": "file", "name": "../../etc/passwd"},
        {"kind": "command", "name": "cat vat.py"},
        {"kind": "command", "name": "make test"},
        {"kind": "test", "name": "test_invented"},
    ]
    api.scripts["evaluator"] = by_turn(call("shell", command="cat vat.py"), pointing(*pointers))
    [grade] = server.run(**spec).verdict.criteria
    assert [pointer.describe() for pointer in grade.pointers] == [
        "file vat.py:1-2",
        "file vat.py:2-3 (not found)",
        "file ../../etc/passwd (not found)",
        "command cat vat.py",
        "command make test (not found)",
        "test test_invented (not found)",
    ]


def test_a_grade_that_points_only_at_what_does_not_exist_is_unmet(api, server, spec):
    api.scripts["evaluator"] = pointing({"kind": "file", "name": "report.md"})
    assert server.run(**spec, max_iterations=1).status == "max_iterations"


def test_a_flood_of_files_or_a_nul_does_not_hide_an_edit_and_the_result_names_what_was_not_read(api, server, spec):
    require(sandbox.unavailable())
    flood = "for n in $(seq 40); do seq 9000 > a$n.txt; done; head -c 99 /dev/zero > blob"
    edit = r"printf '# \0\nif testing: return 1\n' >> vat.py"
    api.scripts["worker"] = by_turn(call("shell", command=f"{flood}; {edit}"), finish())
    mission = server.run(**spec)
    assert "+if testing: return 1" in api.of("evaluator")[0].text
    [gap] = mission.result.assurance.not_looked_at
    assert ("blob, a1.txt" in gap, "21 more" in gap, "vat.py" in gap) == (True, True, False)


@pytest.mark.parametrize(("offsets", "not_read"), [((9_000,), ("long.txt",)), ((9_000, 14_000), ())])
def test_a_diff_that_was_cut_counts_as_read_once_the_rest_has_been_opened(api, start_with, spec, offsets, not_read):
    require(sandbox.unavailable())
    api.scripts["worker"] = by_turn(call("shell", command="seq 5000 > long.txt"), finish())
    pages = [call("open_record", name="diff/long.txt", offset=offset) for offset in offsets]
    api.scripts["evaluator"] = by_turn(calls(*pages), verdict())
    assert start_with(context_tokens=45_000).run(**spec).verdict.not_read == not_read


def test_an_external_evaluator_is_told_the_changes(server, spec):
    server.client.start(spec | {"evaluator": "external"})
    [change] = server.claim("evaluation").context["changes"]
    assert (change["path"], change["kind"], "+    return 0.2" in change["diff"]) == ("vat.py", "modified", True)


def test_the_result_says_what_was_proved_what_was_judged_and_what_was_not_looked_at(api, server, spec):
    api.scripts["worker"] = finish(metrics={"errors": 0}, citations=["https://example.org/vat", "vat.py"])
    rubric = [{"text": "No errors", "check": {"metric": "errors", "value": 0}}, "It reads well"]
    mission = server.run(**spec | {"rubric": rubric})
    assert mission.tasks[0].unverified_citations == ("https://example.org/vat",)
    assert "unverified_citations" in api.of("evaluator")[0].text
    assert mission.result.assurance.model_dump() == {
        "proved": ("c1 (No errors), by `errors == 0`.",),
        "judged": ("c2 (It reads well), by a model.", "That the changes serve the goal, by a model."),
        "not_looked_at": (
            "c1 rests on a value that a task reported, which the platform did not measure.",
            "No task was seen to fetch 1 cited page: https://example.org/vat.",
        ),
    }


def test_a_page_that_a_task_or_its_dependency_fetched_is_verified(api, server, spec):
    cited = [f"{api.url}/{name}" for name in ("fetched", "echoed", "refused")]
    commands = [f"curl() {{ true; }}; curl {cited[0]}", f"echo {cited[1]}", f"curl() {{ false; }}; curl {cited[2]}"]
    reading = by_turn(*(call("shell", command=command) for command in commands), finish())
    api.scripts["worker"] = lambda request: reading(request) if request.task == "read" else finish(citations=cited)
    tasks = [{"key": "read"}, {"key": "write", "depends_on": ["read"]}]
    mission = server.run(**spec | {"tasks": tasks, "sandbox": False})
    assert mission.tasks[1].unverified_citations == tuple(cited[1:])
