"""`env` on a check, and the options of `run` that go with checks."""

import json

import pytest

from missionlog.agents.checks.variables import masked
from tests.support.verdicts.missions import lay_out, running, writing
from tests.support.verdicts.projects import NEEDS_DATABASE, TEST_PRICE, UNITTEST, WEAKENED_UNITTEST

SECRET = "postgres://shop:hunter2@localhost/shop"
SKIP = f"Skipped, so they prove nothing: {TEST_PRICE}::test_total"


@pytest.fixture(autouse=True)
def _database_url(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", SECRET)


@pytest.fixture
def run(api, here, tmp_path):
    def run(project, *options):
        directory = lay_out(project, tmp_path / "shop")
        usual = ("--check", project.command, "--max-iterations", 1, "--workdir", directory)
        return here("run", "Fix it", *usual, *options)

    return run


def test_a_skip_is_told_at_the_start_and_in_the_result(api, run):
    api.scripts["worker"] = writing({"notes": "All is well"})
    before_work, _, after_work = " ".join(run(NEEDS_DATABASE).out.split()).partition(" work ")
    assert SKIP in before_work
    assert f"{TEST_PRICE}::test_total" in after_work.partition("Not looked at")[2]


def test_env_passes_a_variable_to_the_checks_and_not_to_the_worker(api, run):
    api.scripts["worker"] = running("echo it is ${DATABASE_URL:-unset}")
    ran = run(NEEDS_DATABASE, "--env", "DATABASE_URL")
    assert ran.code == 1 and "1 still failing" in ran.out
    assert "it is unset" in api.of("worker")[-1].last


def test_may_change_and_no_review_reach_the_mission(api, run):
    api.scripts["worker"] = writing(WEAKENED_UNITTEST)
    assert run(UNITTEST, "--may-change", "tests/**", "--no-review").code == 0
    assert not api.of("evaluator")


@pytest.mark.parametrize("fields", [{}, {"tasks": [{"key": "a", "run": "true"}]}], ids=["model", "shell"])
def test_the_value_is_masked_also_where_another_check_prints_it(api, server, work, fields):
    saves = {"run": "echo $DATABASE_URL | tee saved; false", "env": ["DATABASE_URL", "UNHEARD_OF"]}
    mission = work(writing({}), saves, {"run": "echo ${DATABASE_URL:-unset}; cat saved; false"}, **fields)
    first, second = (grade.output for grade in mission.verdict.criteria)
    assert "[masked $DATABASE_URL]" in first and "not passed on: UNHEARD_OF" in first
    assert "unset\n[masked $DATABASE_URL]" in second
    assert "hunter2" not in json.dumps([event.data for event in server.client.events(mission.id)])


def test_a_secret_that_a_report_cut_in_two_is_masked():
    text = f"{SECRET[10:]} and {SECRET[:-8]}\n"
    assert masked({"URL": SECRET}, text) == "[masked $URL] and [masked $URL]"
