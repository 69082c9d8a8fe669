"""What passing checks prove after a model's work: the baseline, the review, and what no evaluator can overrule."""

import pytest

from missionlog.domain.mission.checks.base import RunFindings
from missionlog.domain.mission.outcomes import Checked, CheckResult, InformedJudgement, Pointer
from missionlog.domain.mission.rules import citations, due
from missionlog.domain.shared.errors import Invalid
from tests.support.story import Story

TESTS = {"text": "The tests pass", "check": {"run": "pytest"}}


def checked(story, met=True, **findings):
    tests = RunFindings(**{"met_at_start": False, **findings})
    story.finish(story.claim("checks"), Checked(results=[CheckResult(id="c1", met=met, output="ran", tests=tests)]))


def worked(**fields):
    story = Story(**{"rubric": [TESTS], **fields})
    story.plan("a")
    story.work()
    return story


def test_the_planner_waits_for_the_baseline_but_not_for_long():
    story = Story(rubric=[TESTS], takes_baseline=False)
    assert story.due == ["baseline"]
    story.claim("baseline")
    story.wait(due.BASELINE_WAIT_S - 1)
    assert story.due == []
    story.wait(1)
    assert story.due == ["plan"]


@pytest.mark.parametrize(
    "fields", [{"tasks": [{"key": "a", "run": "make"}]}, {"tasks": [{"key": "a"}], "worker": "external"}]
)
def test_work_that_no_model_does_has_no_baseline_and_no_review(fields):
    story = Story(rubric=[TESTS], takes_baseline=False, **fields)
    story.work()
    story.check(c1=None)
    assert (story.status, story.mission.verdict.reviewed) == ("satisfied", False)


@pytest.mark.parametrize(
    ("verdict", "status"), [("satisfied", "satisfied"), ("needs_revision", "needs_revision"), ("failed", "blocked")]
)
def test_a_models_work_is_reviewed_once_its_checks_pass_and_the_review_can_only_withhold(verdict, status):
    story = worked()
    checked(story, met=False)
    assert (story.mission.iteration, story.due) == (2, ["plan"])
    story.plan("a")
    story.work()
    checked(story)
    assert story.due == ["evaluation"]
    story.judge(verdict)
    assert (story.status, story.mission.verdict.reviewed) == (status, True)


def test_the_review_can_be_turned_off():
    story = worked(review=False)
    checked(story)
    assert (story.status, story.mission.verdict.reviewed) == ("satisfied", False)


def test_checks_that_passed_at_the_start_prove_nothing_if_no_file_changed():
    story = worked()
    checked(story, met_at_start=True)
    assert (story.status, "no file has changed" in story.mission.judging.guidance) == ("needs_revision", True)
    story.plan()
    checked(story, met_at_start=True)
    assert story.status == "blocked"


def test_checks_that_passed_at_the_start_do_not_outweigh_a_task_that_gave_up_until_later_work_is_done():
    story = Story(rubric=[TESTS, "VAT is added"], evaluate_on="idle")
    story.plan("a", "b")
    story.work()
    story.wait(1)
    story.fail()
    checked(story, met_at_start=True)
    story.judge("satisfied")
    assert (story.status, story.mission.verdict.demoted[:13]) == ("needs_revision", "task b failed")
    story.plan("c")
    story.work()
    checked(story, met_at_start=True)
    story.judge("satisfied")
    assert story.status == "satisfied"


def test_the_evaluator_may_propose_that_the_measure_is_part_of_the_work_and_nothing_else_about_the_check():
    story = worked()
    checked(story, met=False, needs_changed_measure=True, measure_changed=["test_vat.py"])
    with pytest.raises(Invalid):
        story.judge("blocked", proposed_rubric=[{**TESTS, "check": {"run": "pytest", "read": ["/home"]}}])
    story.judge("blocked", proposed_rubric=[{**TESTS, "check": {"run": "pytest", "may_change": "test_vat.py"}}])
    assert story.status == ("paused", "rubric_proposal")


def test_an_interim_evaluation_is_skipped_when_no_task_is_waiting():
    story = Story()
    story.plan("a", "b", "c")
    first, second = story.claim("task"), story.claim("task")
    story.work(first)
    assert story.due == ["task", "evaluation"]
    story.claim("task")
    story.work(second)
    assert story.due == []


@pytest.mark.parametrize(("confirmed", "status"), [(True, "satisfied"), (False, "needs_revision")])
def test_a_pointer_backs_a_grade_only_if_the_platform_confirmed_it(confirmed, status):
    story = worked(rubric="It has a parser")
    pointers = {"c1": (Pointer(kind="file", name="parser.py", confirmed=confirmed),)}
    judgement = InformedJudgement(verdict="satisfied", criteria=[{"id": "c1", "met": True}], pointers=pointers)
    story.finish(story.claim("evaluation"), judgement)
    assert story.status == status


def test_an_address_is_found_in_a_citation_of_any_shape():
    cited = ["see https://example.org/a#part.", {"url": "https://example.org/b/"}, "notes.md"]
    assert citations.pages_in(cited) == ["https://example.org/a", "https://example.org/b"]
