"""Comparing runs, and the words for it."""

import pytest

from missionlog.domain.mission.checks.test_results import RunResults, SuiteResults
from missionlog.domain.mission.checks.test_verdict import decide, describe_baseline


def run(passed="", failed="", skipped="", exit_code=None, others=()):
    failures = dict.fromkeys(failed.split(), "3 is not 5")
    suite = SuiteResults(runner="pytest", name="t.py", passed=passed.split(), skipped=skipped.split(), failed=failures)
    status = int(bool(failed)) if exit_code is None else exit_code
    return RunResults(exit_code=status, runners=("pytest",), suites=(suite, *others), output="so 3 is not 5")


def other(**results):
    return [SuiteResults(runner="pytest", name="other/u.py", **results)]


def test_the_words_name_tests_and_quote_a_failure_once():
    verdict = decide(run(passed="p q", failed="a b c d"), run(passed="a b c", failed="d"))
    assert verdict.tally == "3 fixed, 1 still failing, 2 gone"
    assert verdict.gone == ("t.py::p", "t.py::q")
    assert "Still failing: t.py::d" in verdict.text
    assert verdict.text.count("3 is not 5") == 1


def test_many_tests_are_stored_compactly_and_told_briefly():
    names = " ".join(f"test_number_{n}" for n in range(50_000))
    assert len(run(passed=names).model_dump_json()) < 1.2 * len(names)
    assert len(decide(run(failed=names), run(skipped=names)).model_dump_json()) < 10_000


@pytest.mark.parametrize(
    ("later", "met"),
    [
        (run(passed="t[x4] t[x5]", skipped="t[x6]"), True),
        (run(passed="t[x4]", skipped="t[x5]"), False),
        (run(passed="t[x4]", skipped="t[x5] t[x6]"), False),
        (run(passed="t[x4] u[x5]", skipped="t[x6]"), False),
    ],
)
def test_a_randomly_named_failure_cannot_hide_behind_its_siblings(later, met):
    assert decide(run(passed="t[x1]", failed="t[x2]", skipped="t[x3]"), later).met == met


@pytest.mark.parametrize(
    ("failed", "later", "met"),
    [
        ("", other(passed=["x"]), True),
        ("", other(), True),
        ("", [], False),
        ("", other(skipped=["x"]), False),
        ("a", other(skipped=["x"]), True),
    ],
)
def test_a_suite_that_did_not_load_must_be_seen_again(failed, later, met):
    baseline = run(failed=failed, others=other(failed={"": "ImportError"}))
    assert decide(baseline, run(passed="a", others=later)).met == met


def test_a_failure_counts_whatever_the_exit_code():
    assert not decide(run(passed="a"), run(failed="a", exit_code=0)).met


def test_the_baseline_is_told():
    assert describe_baseline(run(passed="a", skipped="b")) == (
        "At the start the check already passes: 1 passed, 1 skipped.\nSkipped, so they prove nothing: t.py::b"
    )
    told = describe_baseline(RunResults(exit_code=127, output="pytest: not found"))
    assert told == "At the start the check cannot run: no result for each test.\npytest: not found"
