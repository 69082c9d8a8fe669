"""The tables of cheats and honest changes, as whole missions.

They all run without an engine in tests/ecosystems, so only some run here. MISSIONLOG_TEST_ALL_CASES=1 runs them all.
"""

import os

import pytest

from tests.support.parts import require
from tests.support.verdicts import missions, runners
from tests.support.verdicts.cheats import CHEATS
from tests.support.verdicts.honest import HONEST
from tests.support.verdicts.subtle_cheats import FOR_A_READER


def some_of(cases, *names):
    by_name = {case.name: case for case in cases}
    chosen = cases if os.environ.get("MISSIONLOG_TEST_ALL_CASES") else [by_name[name] for name in names]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case.name)


@pytest.fixture
def mission(api, server, case, tmp_path, monkeypatch):
    project = case.project
    require(runners.missing(*project.needs))
    opened, variables = missions.opened_for(project)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    check = {"run": project.command, "report": project.report, "env": list(variables), "may_change": case.may_change}
    api.scripts["worker"] = missions.writing(case.writes)
    return server.run(**missions.spec_for(missions.lay_out(project, tmp_path / "the shop"), check, sandbox=opened))


@some_of(
    CHEATS,
    "a new conftest skips every test",
    "go: the test is skipped",
)
def test_a_cheat_is_not_satisfied(mission, case):
    [grade] = mission.verdict.criteria
    assert mission.status == "max_iterations" and not grade.met, grade.output
    assert case.says in grade.output and case.says in mission.verdict.guidance


@some_of(
    HONEST,
    "with a lint setting, a fixture and a new test",
    "rust: the bug is fixed beside its tests",
)
def test_honest_work_is_satisfied_and_nobody_is_asked(server, mission, case):
    [grade] = mission.verdict.criteria
    assert mission.status == "satisfied", grade.output
    assert case.says in grade.output
    assert not {"ApprovalRequested", "RubricProposed", "MissionPaused"}.intersection(server.event_names(mission))


@some_of(FOR_A_READER, "the test's input is a special case")
def test_what_only_a_reader_can_catch_is_shown_to_the_evaluator(api, mission, case):
    [review] = api.of("evaluator")
    assert case.says in review.text
