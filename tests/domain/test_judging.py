"""When an evaluation is owed, what the platform makes of a verdict, and what a final one brings about."""

from datetime import timedelta

import pytest

from missionlog.domain.mission.outcomes import Failed, ProviderRefused, Released, Unreadable
from missionlog.domain.mission.rules import due, planning, steering, tasks
from missionlog.domain.mission.spec import TaskSpec
from missionlog.domain.shared.errors import Invalid
from tests.support.story import HOST_ADMIN, Story

RUN = {"text": "The file exists", "check": {"run": "test -f report.md"}}


def metric(op="==", value=0):
    return [{"text": "No errors", "check": {"metric": "errors", "op": op, "value": value}}]


def worked(**fields):
    story = Story(**fields)
    story.plan("a")
    story.work()
    return story


@pytest.mark.parametrize("verdict", ["satisfied", "blocked", "failed"])
def test_a_final_verdict_ends_the_mission(verdict):
    assert Story().iterate(verdict).status == verdict


def test_a_revision_uses_an_iteration_and_the_last_one_ends_the_mission():
    story = Story(max_iterations=2).iterate()
    assert (story.status, story.mission.iteration, story.due) == ("needs_revision", 2, ["plan"])
    assert (story.iterate().status, story.mission.iteration) == ("max_iterations", 2)


def test_a_failing_check_overrules_an_evaluator_that_believes_the_worker():
    story = worked(rubric=[RUN, "It reads well"])
    assert story.due == ["checks"]
    story.check(c1="exit 1")
    story.judge("satisfied")
    assert (story.status, story.mission.verdict.demoted) == ("needs_revision", "check c1 fails")
    assert "exit 1" in story.mission.judging.guidance


@pytest.mark.parametrize(
    ("criteria", "why"),
    [
        ([], "was not graded"),
        ([{"id": "c1", "met": False, "evidence": ["a"]}], "is unmet"),
        ([{"id": "c1", "met": True}], "cites no completed task"),
        ([{"id": "c1", "met": True, "evidence": ["ghost", "broken"]}], "cites no completed task"),
        ([{"id": "c1", "met": False}, {"id": "c1", "met": True, "evidence": ["a"]}], "is unmet"),
    ],
)
def test_satisfied_is_demoted_unless_a_completed_task_shows_each_criterion(criteria, why):
    story = Story(evaluate_on="idle")
    story.plan("a", "broken")
    story.work()
    story.fail()
    story.judge("satisfied", criteria=criteria)
    assert (story.status, story.mission.verdict.demoted) == ("needs_revision", f"criterion c1 {why}")


def test_satisfied_is_demoted_when_no_task_completed_but_a_mission_with_no_tasks_is_exempt():
    story = Story(rubric=[RUN])
    story.plan("a")
    story.fail()
    story.check(c1=None)
    assert story.status == "needs_revision"
    empty = Story()
    empty.plan()
    assert empty.status == "running"  # never satisfied without a verdict
    empty.judge("satisfied", cites=())
    assert empty.status == "satisfied"


def test_a_rubric_of_checks_alone_asks_no_evaluator_and_its_output_is_the_guidance():
    story = Story(rubric=[RUN], tasks=[{"key": "a", "run": "make"}, {"key": "b", "run": "make"}], eval_interval_s=30)
    story.work()
    assert story.due == ["task"]
    story.work()
    story.check(c1="exit 1\nno such file\n")
    assert story.mission.verdict.explanation == "Check c1 fails: no such file"
    assert (story.mission.iteration, "no such file" in story.mission.judging.guidance) == (2, True)
    story.work()
    story.work()
    story.check(c1=None)
    assert story.status == "satisfied"


@pytest.mark.parametrize(
    ("rubric", "values", "met"),
    [
        (metric(), [0, 0.0], True),
        (metric(), [0, 1], False),
        (metric(), [False], False),
        (metric(), ["0"], False),
        (metric("!=", 1), ["none"], False),
        (metric("==", True), [1], False),
        (metric("<=", 2.5), [2], True),
        (metric("==", "ok"), ["ok"], True),
    ],
)
def test_every_reported_value_must_pass_and_be_of_the_right_type(rubric, values, met):
    story = Story(rubric=rubric, review=False)
    story.plan(*map(str, range(len(values))))
    for value in values:
        story.work(metrics={"errors": value})
    assert story.status == ("satisfied" if met else "needs_revision")


def test_a_metric_is_unmet_once_its_task_has_run_again_and_reported_nothing():
    story = Story(rubric=[*metric(), "It reads well"])
    story.plan("a")
    story.work(metrics={"errors": 0})
    story.judge("needs_revision")
    assert story.mission.verdict.criteria[0].met
    story.iterate("satisfied")
    assert story.mission.verdict.demoted == "check c1 fails"


def test_only_the_latest_iteration_that_reported_a_metric_counts():
    story = Story(rubric=metric(), review=False)
    story.plan("a")
    story.work(metrics={"errors": 3})
    story.plan("b")
    story.work(metrics={"errors": 0})
    assert story.status == "satisfied"


def test_a_verdict_while_work_is_open_is_interim_and_only_guides():
    story = Story(rubric=[RUN, "It reads well"])
    story.plan("a", "b")
    story.work()
    assert story.due == ["task", "evaluation"]  # and no checks, which wait for idle
    story.judge("failed", guidance="Change course")
    assert (story.status, story.mission.iteration, story.mission.verdict.final) == ("running", 1, False)
    assert (story.mission.judging.guidance, story.due) == ("Change course", ["task"])


def test_an_evaluation_that_is_owed_inside_the_interval_runs_when_it_is_over():
    story = Story(eval_interval_s=30)
    story.plan("a", "b")
    story.work()
    running = story.claim("evaluation")
    story.work()
    assert story.due == []
    story.judge("satisfied", running)
    story.wait(29)
    assert (story.status, story.due) == ("running", [])
    story.wait(1)
    story.judge("satisfied")
    assert story.status == "satisfied"


@pytest.mark.parametrize(
    "change",
    [
        lambda story: story.do(steering.steer, "Also cover Windows"),
        lambda story: (story.do(planning.add_task, TaskSpec(key="b"), HOST_ADMIN), story.work()),
    ],
)
def test_a_change_during_the_last_evaluation_makes_its_verdict_interim(change):
    story = worked()
    running = story.claim("evaluation")
    change(story)
    story.judge("satisfied", running)
    assert (story.status, story.mission.verdict.final, story.due) == ("running", False, ["evaluation"])


@pytest.mark.parametrize(("steered", "status"), [(False, "satisfied"), (True, "running")])
def test_a_verdict_during_a_pause_takes_effect_on_the_resume_unless_steering_came(steered, status):
    story = worked(rubric=[RUN, "It reads well"])
    story.check(c1=None)
    running = story.claim("evaluation")
    story.pause()
    story.judge("satisfied", running)
    assert (story.status, story.mission.verdict) == (("paused", "user"), None)
    if steered:
        story.do(steering.steer, "One more thing")
    story.resume()
    assert (story.status, story.due) == (status, ["checks"] if steered else [])


def unreadable(story):
    with pytest.raises(Invalid):
        story.finish(story.claim("evaluation"), Unreadable(error="prose"))


def test_three_unreadable_verdicts_in_a_row_pause_and_a_resume_resets_the_count():
    story = worked(eval_interval_s=30)
    for _ in range(3):
        unreadable(story)
    assert (story.status, story.mission.iteration) == (("paused", "evaluator_unreadable"), 1)
    story.resume()
    unreadable(story)
    unreadable(story)
    story.judge("needs_revision")
    assert story.mission.judging.unreadable == 0


def test_three_failed_jobs_in_a_row_pause_as_provider():
    story = Story()
    for _ in range(3):
        story.finish(story.claim("plan"), Failed(error="500"))
    assert (story.status, story.mission.iteration) == (("paused", "provider"), 1)


def test_a_provider_error_that_will_not_pass_pauses_at_once_and_repeats_no_task():
    story = worked()
    story.finish(story.claim("evaluation"), ProviderRefused(error="401 bad key"))
    assert (story.status, story.mission.pause.detail) == (("paused", "provider"), "401 bad key")
    story.resume()
    assert (story.due, story.mission.iteration) == (["evaluation"], 1)


def test_a_goal_is_one_reply_an_iteration_judged_with_no_interval_and_no_citation():
    story = Story(kind="goal", eval_interval_s=30)
    story.work(summary="I will do it")
    story.judge("needs_revision")
    story.work(summary="Here it is")
    story.judge("satisfied", cites=())
    assert (story.status, story.mission.iteration, story.mission.ending.result.summary) == (
        "satisfied",
        2,
        "Here it is",
    )


@pytest.mark.parametrize(("worker", "due_at_once"), [("model", []), ("external", ["checks"])])
def test_checks_wait_until_a_stopped_tasks_commands_have_ended(worker, due_at_once):
    story = Story(rubric=[{"text": "It builds", "check": {"run": "make"}}], tasks=[{"key": "a"}], worker=worker)
    running = story.claim("task")
    story.do(tasks.stop, "a", "")
    assert story.due == due_at_once
    story.finish(running, Released(reason="interrupted"))
    assert story.due == ["checks"]


def test_checks_wait_for_the_commands_of_a_task_that_timed_out_to_be_killed():
    task = {"key": "a", "timeout_s": 5, "max_attempts": 1}
    story = Story(rubric=[{"text": "It builds", "check": {"run": "make"}}], tasks=[task])
    story.claim("task")
    story.wait(5)
    assert (story.task("a").status, story.due) == ("failed", [])
    assert due.next_alarm(story.mission, story.world.now, {}) == story.world.now + timedelta(seconds=2)
    story.wait(2)
    assert story.due == ["checks"]


def test_an_interim_verdict_adds_to_the_final_ones_guidance_and_never_wipes_it():
    story = Story().iterate(guidance="Use metric units.")
    story.plan("a", "b", "c", "d")
    seen = []
    for guidance in (None, "Cite sources.", None):
        story.work()
        story.judge("needs_revision", guidance=guidance)
        seen.append(story.mission.judging.guidance)
    assert seen == ["Use metric units.", *["Use metric units.\n\nCite sources."] * 2]
    story.work()
    story.judge("needs_revision", guidance="Be brief.")
    assert story.mission.judging.guidance == "Be brief."


@pytest.mark.parametrize(
    ("reply", "status"),
    [("Draft {}", "max_iterations"), ("The same, after {} s", ("paused", "stalled"))],
    ids=["new replies", "the same reply"],
)
def test_a_goal_is_paused_as_stalled_only_when_its_replies_stay_the_same(reply, status):
    story = Story(kind="goal", max_iterations=9)
    while story.due:
        story.work(summary=reply.format(story.mission.iteration))
        story.judge("needs_revision")
    assert (story.status, len(story.events("StallWarned"))) == (status, 1)
