"""Pause, cancel, the budget, rubric amendments and stalls."""

import pytest

from missionlog.commands.messages.jobs import AllowCall
from missionlog.domain.billing.ceiling import PlannedCall
from missionlog.domain.mission.outcomes import Cycle, Failed, Released
from missionlog.domain.mission.rules import amendments, budget, durations, forks, steering
from missionlog.domain.shared.access import Actor
from missionlog.domain.shared.errors import Conflict, Forbidden, Invalid
from tests.support.story import HOST_ADMIN, MODELS, Story

OWNER = Actor("olive", "default", "operator")
RUN = {"text": "The tests pass", "check": {"run": "pytest"}}


def planned(*keys, **fields):
    story = Story(evaluate_on="idle", **fields)
    story.plan(*keys)
    return story


def test_a_pause_starts_nothing_new_and_keeps_the_results_of_running_tasks():
    story = planned("a", "b")
    running = story.claim("task")
    story.pause()
    story.work(running)
    assert (story.due, story.task("a").status) == ([], "completed")
    story.resume()
    assert story.due == ["task"]


def test_repeating_a_pause_resume_or_cancel_changes_nothing():
    story = planned("a")
    for command in (story.pause, story.resume, story.cancel):
        command()
        version = story.mission.version
        command()
        assert story.mission.version == version
    with pytest.raises(Conflict):
        story.resume()


def test_after_a_cancel_running_tasks_are_recorded_but_not_graded_or_retried():
    story = planned("a", "b", "c")
    first, _ = story.claim("task"), story.claim("task", lease_s=60)
    story.cancel()
    story.work(first, tokens=5)
    assert not story.mission.settled
    story.wait(60)
    assert [task.status for task in story.mission.graph] == ["completed", "failed", "cancelled"]
    assert (story.status, story.due, story.events("MissionSettled")[0].tokens) == ("cancelled", [], 5)


def test_a_spent_budget_pauses_once_nothing_runs_and_resume_is_refused_until_it_is_raised():
    story = planned("a", "b", "c", budget=100)
    first, second = story.claim("task"), story.claim("task")
    story.work(first, tokens=100)
    assert (story.status, story.due) == ("running", [])
    story.work(second)
    assert story.status == ("paused", "budget")
    with pytest.raises(Conflict, match="raise or remove"):
        story.resume()
    story.do(budget.change_limits, budget=None)
    story.resume()
    assert story.due == ["task"]


def test_a_resume_answers_only_the_reason_that_was_shown():
    story = planned("a", "b", budget=100)
    running = story.claim("task")
    story.pause()
    story.work(running, tokens=100)
    story.resume()
    assert story.status == ("paused", "budget")


def test_at_twice_the_ceiling_a_model_task_waits_at_its_checkpoint():
    story = planned("a", budget=100)
    running = story.claim("task")
    story.report(running, tokens=199)
    assert budget.must_wait(story.mission) is None
    story.report(running, tokens=1)
    story.finish(running, budget.must_wait(story.mission))
    assert (story.status, story.task("a").attempts) == (("paused", "budget"), 1)


def test_under_a_strict_budget_only_the_calls_that_fit_start():
    story = planned(*"abcde", budget=10_000, strict_budget=True)
    proofs = [story.claim("task") for _ in range(5)]
    story.report(proofs[0], tokens=9_900)
    call = PlannedCall(MODELS.default, 30, 10)
    answers = [
        story.world.commit(lambda tx, t=proof: story.world.jobs.allow_call(tx, AllowCall(t, call))) for proof in proofs
    ]
    assert [isinstance(answer, Released) for answer in answers] == [False, False, True, True, True]
    for proof, answer in zip(proofs, answers, strict=True):
        story.finish(proof, answer) if answer != call else story.work(proof, tokens=40)
    assert (story.status, story.mission.tokens_used) == (("paused", "budget"), 9_980)


def test_max_iterations_can_be_raised_but_not_lowered():
    story = Story(max_iterations=1)
    story.do(budget.change_limits, max_iterations=2)
    with pytest.raises(Invalid):
        story.do(budget.change_limits, max_iterations=1)
    assert story.iterate().status == "needs_revision"


def proposed(story, text="report.md exists"):
    story.iterate("blocked", proposed_rubric=text, proposal_evidence="The old one cannot be met")
    return story


def test_accepting_a_rubric_keeps_the_iteration_count_and_grades_finished_work_against_it():
    story = proposed(Story(actor=OWNER).iterate(guidance="x"))
    assert (story.status, story.due) == (("paused", "rubric_proposal"), [])
    story.do(amendments.accept, OWNER, None)
    assert (story.mission.rubric[0].text, story.mission.iteration, story.due) == ("report.md exists", 2, ["evaluation"])
    story.judge("satisfied")
    assert story.status == "satisfied"


def test_only_the_owner_or_an_admin_accepts_and_only_the_proposal_that_they_read():
    story = proposed(Story(actor=OWNER))
    with pytest.raises(Forbidden):
        story.do(amendments.accept, Actor("oscar", "default", "operator"), None)
    with pytest.raises(Conflict):
        story.do(amendments.accept, HOST_ADMIN, "r9")
    story.wait(10**7)
    assert story.status == ("paused", "rubric_proposal")


def test_rejecting_a_rubric_ends_the_mission_with_the_held_verdict_and_keeps_the_reason():
    story = proposed(Story())
    story.do(amendments.reject, "too easy", None, story.world.now)
    assert story.status == "blocked"
    assert "too easy" in story.mission.ending.reason


def test_resuming_declines_a_proposal_and_starts_a_new_iteration_on_the_present_rubric():
    story = proposed(Story())
    story.resume()
    assert (story.mission.rubric[0].text, story.mission.iteration, story.due) == ("It works", 2, ["plan"])


def test_after_two_accepted_proposals_the_verdict_stands():
    story = proposed(Story())
    for text in ("second", "third"):
        story.do(amendments.accept, HOST_ADMIN, None)
        story.judge("failed", proposed_rubric=text)
    assert (story.status, story.mission.rubric[0].text) == ("failed", "second")


@pytest.mark.parametrize(
    ("verdict", "rubric", "status"),
    [("blocked", "", "blocked"), ("blocked", "It works", "blocked"), ("needs_revision", "Other", "needs_revision")],
)
def test_an_empty_unchanged_or_untimely_proposal_is_none(verdict, rubric, status):
    assert Story().iterate(verdict, proposed_rubric=rubric).status == status


def test_a_goal_has_no_proposals():
    story = Story(kind="goal")
    story.work()
    story.judge("blocked", proposed_rubric="Anything")
    assert story.status == "blocked"


def test_a_proposal_may_keep_a_run_check_but_not_add_or_alter_one():
    story = planned("a", rubric=[RUN, "It reads well"])
    story.work()
    story.check(c1=None)
    with pytest.raises(Invalid):
        story.judge("blocked", proposed_rubric=[{**RUN, "check": {"run": "true"}}])
    story.judge("blocked", proposed_rubric=[RUN])
    assert story.status == ("paused", "rubric_proposal")


def test_a_proposal_that_arrives_during_a_pause_pauses_again_on_the_resume():
    story = planned("a")
    story.work()
    running = story.claim("evaluation")
    story.pause()
    story.judge("blocked", running, proposed_rubric="Easier")
    story.resume()
    assert (story.status, story.mission.judging.proposal.rubric[0].text) == (("paused", "rubric_proposal"), "Easier")


def test_the_same_evidence_three_times_warns_once_across_a_restart_and_three_more_pause():
    story = Story(rubric=[RUN], tasks=[{"key": "a", "run": "make"}])
    for iteration in range(1, 7):
        story.work()
        story.check(c1=f"2030-01-01T00:00:0{iteration}Z 1 failed in 0.{iteration}s")
        story.world.restart()
        assert len(story.events("StallWarned")) == (iteration >= 3)
    assert story.status == ("paused", "stalled")
    story.resume()
    story.work()
    story.check(c1="1 failed in 1s")
    assert story.status == "running"


def test_changing_check_output_is_no_stall():
    story = Story(rubric=[RUN], tasks=[{"key": "a", "run": "make"}])
    for failed in range(9, 1, -1):
        story.work()
        story.check(c1=f"{failed} failed")
    assert (story.status, story.events("StallWarned")) == ("running", [])


def test_max_iterations_wins_a_tie_with_a_stall():
    story = Story(max_iterations=6)
    for _ in range(6):
        story.iterate()
    assert story.status == "max_iterations"


def cycles(story, proof, count, **cycle):
    for _ in range(count):
        story.report(proof, cycle=Cycle(**cycle))


@pytest.mark.parametrize("cycle", [{"progress": 40}, {"calls": "shell(ls)", "results": "x"}])
def test_three_like_cycles_warn_and_three_more_pause(cycle):
    story = planned("a")
    running = story.claim("task")
    cycles(story, running, 5, **cycle)
    assert (len(story.events("StallWarned")), story.status) == (1, "running")
    cycles(story, running, 1, **cycle)
    assert story.status == ("paused", "stalled")
    assert budget.must_wait(story.mission)


def test_the_same_calls_with_changing_results_warn_but_do_not_pause():
    story = planned("a")
    running = story.claim("task")
    for poll in range(10):
        cycles(story, running, 1, calls="shell(status)", results=str(poll))
    assert (len(story.events("StallWarned")), story.status) == (1, "running")


@pytest.mark.parametrize("advance", [lambda story: story.work(), lambda story: story.do(steering.steer, "Go on")])
def test_an_advancing_graph_or_steering_resets_the_count(advance):
    story = planned("a", "b")
    running = story.claim("task")
    cycles(story, running, 2, progress=40)
    advance(story)
    cycles(story, running, 2, progress=40)
    assert story.events("StallWarned") == []


@pytest.mark.parametrize(
    "outputs",
    [
        [f"build took {seconds} s" for seconds in range(90, 10, -10)],
        [f"tests passed in 3.2s\np99 is {ms}ms" for ms in range(99, 91, -1)],
        [f"real 1m {seconds}s" for seconds in (50, 40, 45, 30, 32, 20, 22, 10)],
        [f"Elapsed 0:0{minutes}:00" for minutes in range(9, 1, -1)],
        [f"it stayed up for {minutes} minutes" for minutes in range(1, 9)],
    ],
)
def test_a_duration_that_keeps_improving_is_progress(outputs):
    story = Story(rubric=[RUN], tasks=[{"key": "a", "run": "make"}])
    for output in outputs:
        story.work()
        story.check(c1=output)
    assert story.status == "running"


def test_a_duration_that_has_stopped_improving_is_a_stall():
    story = Story(rubric=[RUN], tasks=[{"key": "a", "run": "make"}])
    for seconds in (90, 80, 70, 70.2, 69.9, 70.1, 70, 70.1):
        if story.due:
            story.work()
            story.check(c1=f"build took {seconds} s")
    assert story.status == ("paused", "stalled")


def test_a_task_that_polls_a_falling_estimate_is_not_stalled():
    story = planned("a")
    proof = story.claim("task")
    for left in range(90, 10, -10):
        story.report(proof, cycle=Cycle(calls="shell", results="same", durations=durations.readings(f"ETA {left} s")))
    assert (story.status, story.events("StallWarned")) == ("running", [])


def test_steering_and_a_tasks_directives_share_one_limit():
    story = planned("a", "b")
    story.do(steering.steer, "x" * 100_000)
    story.do(steering.redirect, "a", "y" * 100_000)
    story.do(steering.redirect, "b", "z" * 100_000)
    for rule, arguments in ((steering.steer, []), (steering.redirect, ["a"])):
        with pytest.raises(Invalid, match="limited to 256 KiB"):
            story.do(rule, *arguments, "x" * 100_000)
    story.do(steering.steer, "A short one still fits")


def test_no_grade_of_the_old_rubric_stands_after_an_amendment_nor_in_a_fork():
    story = planned("a", rubric=["It is fast", "It is small"])
    story.work()
    story.judge("blocked", proposed_rubric="It is small", guidance="c1 cannot be met")
    story.do(amendments.accept, HOST_ADMIN, None)
    assert (story.mission.verdict, story.mission.judging.guidance) == (None, "")
    assert forks.take_over(story.mission, "", forks.spec_of(story.mission, {}), False, ()).verdicts == ()


def test_failures_of_jobs_that_are_far_apart_do_not_pause_the_mission():
    story = Story(rubric=[RUN], tasks=[{"key": "a", "run": "make"}])
    for failing in range(4):
        story.work()
        story.finish(story.claim("checks"), Failed(error="the machine was restarted"))
        story.check(c1=f"{failing} failed")
    assert story.status == "running"
    story.work()
    for _ in range(3):
        story.finish(story.claim("checks"), Failed(error="the machine was restarted"))
    assert story.status == ("paused", "provider")
