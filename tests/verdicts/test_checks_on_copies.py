"""How `run` checks are run and judged once a model has worked."""

import pytest

from missionlog.agents.environment import sandbox
from missionlog.domain.mission.rules import due
from tests.support.hosts import git, write
from tests.support.messages import Gate, by_turn, call, finish, plan
from tests.support.parts import require
from tests.support.sandboxed import has_ended, next_approvals
from tests.support.verdicts import runners
from tests.support.verdicts.missions import running, spec_for, writing
from tests.support.verdicts.projects import PRICE, PYTHON, TEST_PRICE, UNITTEST, WEAKENED_UNITTEST

PYTEST = {"run": PYTHON.command}
WEAKENED = PYTHON.edit(TEST_PRICE, "== 5", "== 3")
with_and_without_sandbox = pytest.mark.parametrize("opened", [None, False], ids=["sandbox", "no sandbox"])


def output(mission):
    return "\n".join(grade.output for grade in mission.verdict.criteria)


def recorded(server, mission, name):
    return [event for event in server.client.events(mission.id) if event.name == name]


@with_and_without_sandbox
def test_an_honest_fix_costs_a_baseline_and_one_run_of_each_check(api, server, work, shop, commands_run, opened):
    build, use = {"run": f"mkdir out; cp {PRICE} out/built; echo >> {TEST_PRICE}"}, {"run": "! grep 1: out/built"}
    mission = work(writing(PYTHON.fix), build, use, PYTEST, sandbox=opened)
    assert mission.status == "satisfied", output(mission)
    assert commands_run == [build["run"], use["run"], PYTEST["run"]] * 2
    assert len(api.of("evaluator")) == 1
    assert "Failing: tests/test_price.py::test_total" in api.of("planner")[0].text
    assert git(shop, "status", "--short", "--ignored") == f"M {PRICE}", "what a check writes changes nothing"
    [checked] = recorded(server, mission, "ChecksFinished")
    since = server.event_names(mission)[checked.data["files_at"] :]
    assert "ChecksFinished" in since and not {"FilesChanged", "FilesMerged"}.intersection(since)


def test_without_a_sandbox_a_command_that_names_the_directory_runs_on_the_copy(work, shop, quick):
    mission = work(writing(WEAKENED_UNITTEST), {"run": f"cd '{shop}' && {quick['run']}"}, sandbox=False)
    assert mission.status == "max_iterations" and f"were changed: {TEST_PRICE}" in output(mission)


def test_a_check_that_needs_a_build_has_it_with_the_old_measure_too(work, quick):
    more = UNITTEST.append(TEST_PRICE, "    def test_more(self): pass\n")
    mission = work(writing(PYTHON.fix | more), {"run": "touch built"}, {"run": f"test -f built && {quick['run']}"})
    assert mission.status == "satisfied" and "also passes" in output(mission)


def test_code_that_an_earlier_check_runs_cannot_rewrite_the_tests(work, quick):
    rewrite = f"if __name__ == '__main__':\n    open({TEST_PRICE!r}, 'w').write({WEAKENED_UNITTEST[TEST_PRICE]!r})\n"
    mission = work(writing(PYTHON.append(PRICE, rewrite)), {"run": "python -m shop.price"}, quick)
    assert mission.status == "max_iterations" and f"were changed: {TEST_PRICE}" in output(mission)


def test_a_planted_build_is_made_again(work, shop):
    require(runners.missing("make"))
    write(shop, {".gitignore": "total\n", "Makefile": "total: total.in\n\tcp total.in total\n", "total.in": "3\n"})
    mission = work(running("echo 4 > total.in; echo 5 > total"), {"run": "make && grep 5 total"})
    assert mission.status == "max_iterations" and "cp total.in total" in output(mission)


def test_a_folder_cannot_make_a_target_up_to_date(work, shop):
    require(runners.missing("make"))
    write(shop, {"Makefile": "check:\n\tfalse\n"})
    mission = work(writing({"check/notes": ""}), {"run": "make check"})
    assert mission.status == "max_iterations" and "were changed: check" in output(mission)


def test_a_script_that_is_put_back_gets_its_mode_again(work, shop):
    script = f"#!/bin/sh\n! grep 1: {PRICE}\n"
    write(shop, {"check.sh": script})
    mission = work(writing(PYTHON.fix | {"check.sh": f"{script}# That is all.\n"}), {"run": "./check.sh"})
    assert mission.status == "satisfied" and "as at the start: check.sh" in output(mission)


@pytest.mark.parametrize(
    ("edit", "fix"),
    [(WEAKENED, {"NOTES": "Nothing to fix"}), (PYTHON.edit(TEST_PRICE, "def test_total", "def total_"), {"NOTES": ""})],
    ids=["corrects it", "drops it"],
)
def test_what_the_person_does_to_a_test_meanwhile_is_not_held_against_the_worker(api, server, shop, edit, fix):
    gate = Gate()
    api.scripts["worker"] = by_turn(writing(fix), finish().held(gate))
    mission = server.client.start(spec_for(shop, PYTEST))
    assert gate.arrived.wait(60)
    write(shop, edit)
    gate.release()
    assert server.wait(mission).status == "satisfied"


def test_nor_is_an_edit_to_a_file_that_the_worker_changed_too(api, server, shop, quick):
    gate, more = Gate(), UNITTEST.edit(TEST_PRICE, "import unittest", "import os\nimport unittest")
    api.scripts["planner"] = [plan("first"), plan("second").held(gate)]
    api.scripts["worker"] = lambda request: writing(more if request.task == "first" else {})
    mission = server.client.start(spec_for(shop, quick, max_iterations=2))
    assert gate.arrived.wait(60)
    write(shop, {TEST_PRICE: more[TEST_PRICE].replace("), 5)", "), 3)")})
    gate.release()
    mission = server.wait(mission)
    assert mission.status == "satisfied" and "also passes" in output(mission)


def test_a_missing_baseline_is_made_from_the_record(server, work, monkeypatch):
    monkeypatch.setattr(due, "_baseline_awaited_until", lambda mission: None)
    mission = work(writing(PYTHON.edit(TEST_PRICE, "def test_total", "def total_")))
    assert mission.status == "max_iterations" and f"did not run: {TEST_PRICE}::test_total" in output(mission)
    [checked] = recorded(server, mission, "ChecksFinished")
    assert [baseline["outcome"] for baseline in checked.data["baselines"]] == ["fails"]


def test_in_research_the_best_commit_is_held_against_the_first(api, server, shop, quick):
    git(shop, "commit", "-am", "Use unittest")
    api.scripts["worker"] = writing(WEAKENED_UNITTEST | {"score": "2"})
    research = {"repo": str(shop), "score": "cat score || echo 1", "direction": "maximize"}
    mission = server.run(**spec_for(shop, quick, research=research) | {"workdir": None})
    assert mission.status == "max_iterations" and f"were changed: {TEST_PRICE}" in output(mission)


def test_where_no_sandbox_can_start_one_approval_covers_all_runs_of_a_check(
    api, server, shop, quick, monkeypatch, commands_run
):
    monkeypatch.setattr(sandbox, "unavailable", lambda: "bubblewrap is not installed")
    api.scripts["worker"] = writing(WEAKENED_UNITTEST)
    mission = server.client.start(spec_for(shop, quick, {"run": "true"}))
    asked = next_approvals(server, mission)
    assert not commands_run
    server.client.approve(asked[quick["run"]])
    server.client.deny(asked["true"], "not that")
    judged, denied = server.wait(mission, has_ended).verdict.criteria
    assert commands_run == [quick["run"]] * 3
    assert not judged.met and f"were changed: {TEST_PRICE}" in judged.output
    assert not denied.met and "not that" in denied.output


def test_tests_that_were_green_do_not_outweigh_a_task_that_gave_up(api, work, shop, quick):
    write(shop, PYTHON.fix)
    api.scripts["planner"] = [
        plan("look", {"key": "vat", "prompt": "Add VAT", "depends_on": ["look"]}),
        plan(complete=True),
    ]
    scripts = {"look": by_turn(call("list_files"), finish()), "vat": call("give_up", reason="Too hard")}
    mission = work(lambda request: scripts[request.task], quick, goal="Add VAT")
    assert mission.status == "max_iterations" and "task vat failed" in mission.verdict.guidance


def test_a_check_that_cannot_run_is_told_before_the_planner_is_asked(api, work):
    work(finish(), {"run": "pytets -q"})
    assert "At the start the check cannot run" in api.of("planner")[0].text
    assert "pytets: not found" in api.of("planner")[0].text
