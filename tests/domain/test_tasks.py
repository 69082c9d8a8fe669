"""Plans, the task graph, attempts, quality gates and nudges."""

from datetime import timedelta

import pytest

from missionlog.commands.handlers.consequences import change
from missionlog.domain.mission import context
from missionlog.domain.mission.outcomes import Done, Plan, Released, Result, Unreadable, Wait
from missionlog.domain.mission.rules import budget, due, planning, steering, tasks, waits
from missionlog.domain.mission.spec import TaskSpec
from missionlog.domain.mission.state import graph
from missionlog.domain.shared.access import Actor
from missionlog.domain.shared.errors import Conflict, Forbidden, Invalid
from tests.support.story import HOST_ADMIN, Story, World

OPERATOR = Actor("olive", "default", "operator")


def after(key, *needs):
    return {"key": key, "depends_on": needs}


def batch(*specs, **fields):
    return Story(kind="batch", tasks=[{"key": spec} if isinstance(spec, str) else spec for spec in specs], **fields)


def statuses(story):
    return {task.key: task.status for task in story.mission.graph.current()}


@pytest.mark.parametrize(
    ("plan", "culprit"),
    [
        (["a", "b", "a"], "duplicate task key 'a'"),
        ([after("a", "ghost")], "unknown task 'ghost'"),
        (["ok", after("a", "b"), after("b", "a")], "a -> b"),
        ([after("a", "a")], "a -> a"),
        ([{"key": "a", "worker": "shell"}], "task 'a'"),
    ],
)
def test_a_bad_plan_is_refused_whole_with_its_culprit_named(plan, culprit):
    story = Story()
    with pytest.raises(Invalid, match=culprit):
        story.plan(*plan)
    assert (statuses(story), story.mission.planning.nudges, story.due) == ({}, 1, ["plan"])


def test_a_task_starts_when_its_own_dependencies_are_done_whatever_its_layer():
    story = batch("slow", "quick", after("next", "quick"), after("last", "slow", "next"))
    story.claim("task")
    story.work()
    assert story.mission.task_of(story.claim("task").job).key == "next"
    assert [task.layer for task in story.mission.graph] == [0, 0, 1, 2]
    assert story.due == []


def test_a_plan_may_list_a_task_before_its_dependencies():
    story = batch(after("c", "b"), after("b", "a"), "a")
    assert [task.layer for task in story.mission.graph] == [2, 1, 0]
    assert story.mission.task_of(story.claim("task").job).key == "a"


def test_no_more_than_max_parallel_tasks_run():
    story = batch("a", "b", "c", max_parallel=2)
    first, _ = story.claim("task"), story.claim("task")
    assert story.due == []
    story.work(first)
    assert story.due == ["task"]


def test_an_impossible_task_fails_and_its_dependants_never_start():
    story = batch("a", after("b", "a"), after("c", "b"), "d")
    story.fail(retry=False)
    story.work()
    assert statuses(story) == {"a": "failed", "b": "skipped", "c": "skipped", "d": "completed"}
    assert "depends on a" in story.task("c").error
    assert story.status == "partially_failed"


def test_a_task_gets_three_attempts_and_an_expired_lease_uses_one():
    story = batch("a")
    story.fail(retry=True)
    story.claim("task", lease_s=60)
    story.wait(60)
    assert (story.task("a").status, story.task("a").attempts) == ("pending", 2)
    story.fail(retry=True)
    assert (story.task("a").status, story.status) == ("failed", "failed")


def test_only_active_time_counts_toward_the_timeout_and_a_wait_uses_no_attempt():
    story = batch({"key": "a", "timeout_s": 100})
    proof = story.claim("task")
    story.wait(60)
    story.finish(proof, Wait(reason="an hour", until=story.world.now + timedelta(hours=1)))
    story.wait(3599)
    assert (story.task("a").status, story.due) == ("blocked", [])
    story.wait(1)
    story.claim("task")
    story.wait(39)
    assert (story.task("a").status, story.task("a").attempts) == ("running", 1)
    story.wait(1)
    assert "timed out" in story.task("a").error
    assert (len(story.events("TaskWoken")), story.events("StallWarned")) == (1, [])


def test_a_signal_stays_set_for_tasks_that_come_to_wait_later():
    story = batch("first", {"key": "b", "wait_for": "go", "depends_on": ["first"]}, {"key": "c", "wait_for": "go"})
    assert statuses(story)["c"] == "blocked"
    story.do(waits.send_signal, "go", {"n": 1})
    story.work()
    assert statuses(story) == {"first": "completed", "b": "pending", "c": "pending"}


def test_a_later_plan_may_depend_on_earlier_tasks_and_reuse_an_ended_key():
    story = Story(evaluate_on="idle")
    story.plan("a", "broken")
    story.work(summary="old")
    story.fail()
    story.judge("needs_revision")
    story.plan("a", after("b", "a"), after("doomed", "broken"), after("too", "doomed"))
    assert story.task("b").needs == (story.task("a").number,) == (3,)
    assert (statuses(story)["doomed"], statuses(story)["too"]) == ("skipped", "skipped")


def test_stopping_a_task_skips_its_dependants_and_refuses_its_result():
    story = batch("a", after("b", "a"), "c")
    proof = story.claim("task")
    story.do(tasks.stop, "a", "not needed")
    with pytest.raises(Conflict):
        story.work(proof, tokens=9)
    assert statuses(story) == {"a": "cancelled", "b": "skipped", "c": "pending"}
    assert (story.mission.tokens_used, dict(story.mission.leases)) == (9, {})


def test_a_task_is_told_the_guidance_what_is_done_and_every_directive():
    story = Story(evaluate_on="idle").iterate(guidance="Try harder")
    story.plan(after("b", "a"))
    story.do(steering.redirect, "b", "first")
    story.do(steering.redirect, "b", "second")
    job = story.claim("task").job
    lease = story.mission.leases[job]
    told = context.job_context(story.mission, lease, lambda artifact: None)
    assert (told["guidance"], told["done_count"], told["directives"]) == ("Try harder", 1, ["first", "second"])
    assert told["dependencies"]["a"]["summary"] == "done"


def test_only_the_host_admin_gives_commands_and_a_planner_may_reuse_them_as_they_are():
    story = Story(tasks=[{"key": "a", "run": "make", "env": ["TOKEN"]}], planner="model")
    with pytest.raises(Forbidden):
        story.do(planning.add_task, TaskSpec(key="b", run="make"), OPERATOR)
    story.work()
    story.judge("needs_revision")
    for task in ({"run": "make; curl"}, {"run": "make", "env": ["OTHER"]}, {"env": ["TOKEN"]}):
        with pytest.raises(Forbidden):
            story.plan({"key": "b", **task})
    story.plan({"key": "b", "run": "make", "env": ["TOKEN"]})
    assert statuses(story)["b"] == "pending"


def test_a_planner_that_returns_no_tasks_is_nudged_and_after_the_third_nudge_the_mission_is_blocked():
    story = Story()
    for answer in (Plan(), Unreadable(error="not JSON")):
        with pytest.raises(Invalid):
            story.finish(story.claim("plan"), answer)
    story.wait(900)
    assert (story.mission.planning.nudges, story.status) == (3, "running")
    story.wait(900)
    assert (story.status, story.mission.verdict, story.mission.settled) == ("blocked", None, True)


def test_the_nudge_clock_stops_during_a_pause_and_a_provider_wait():
    story = Story()
    story.wait(800)
    story.pause()
    story.wait(5000)
    story.resume()
    story.finish(story.claim("plan"), Wait(reason="429", until=story.world.now + timedelta(seconds=2000)))
    story.wait(2099)
    assert story.mission.planning.nudges == 0
    story.wait(1)
    assert story.mission.planning.nudges == 1


def test_a_broken_contract_is_retried_with_the_shortfall_named_and_at_last_fails():
    story = batch({"key": "a", "workflow": "synthesis"})
    story.work(artifacts=[{"name": "r.md", "content": "x"}], citations=["one"])
    assert story.task("a").error == "a synthesis result needs 2 citations (it has 1)"
    story.work()
    story.work()
    assert (story.task("a").status, story.task("a").attempts) == ("failed", 3)


def test_a_low_score_is_retried_and_at_last_completes_as_degraded():
    story = batch("a", "b", max_parallel=1)
    for quality in (0.2, 0.69, 0.5, 0.7):
        story.finish(story.claim("task"), Done(result=Result(summary="x"), quality=quality, shortfall="thin"))
    assert [(task.attempts, task.degraded) for task in story.mission.graph] == [(3, True), (1, False)]
    assert story.mission.ending.result.quality == pytest.approx(0.6)


def test_a_proposal_runs_nothing_until_it_is_launched_and_an_edit_is_validated_again():
    story = batch("a", propose=True)
    assert (story.status, story.due) == ("proposed", [])

    def edit(*specs):
        plan = [TaskSpec(**spec) for spec in specs]
        rules = (planning.withdraw_plan, lambda mission: planning.edit_plan(mission, plan, HOST_ADMIN))
        story.world.commit(lambda tx: change(tx, story.stream, *rules))

    with pytest.raises(Invalid):
        edit(after("x", "x"))
    assert (story.status, statuses(story)) == ("proposed", {"a": "pending"})
    edit({"key": "x"}, after("y", "x"))
    story.do(planning.launch)
    assert (story.status, story.due, list(statuses(story))) == ("running", ["task"], ["x", "y"])


def test_the_most_tasks_at_once_counts_across_layers():
    story = batch("a", "lone", after("b", "a"), after("c", "a"))
    assert story.mission.graph.chains() == 3


def test_a_long_chain_runs_one_at_a_time():
    story = batch("0", *(after(str(number + 1), str(number)) for number in range(300)))
    assert story.mission.graph.chains() == 1


def test_tasks_wake_in_order_of_time_and_a_stopped_one_sets_no_alarm():
    start = World().now
    story = batch(*({"key": str(s), "not_before": start + timedelta(seconds=s)} for s in (30, 10, 50, 20, 40)))
    story.do(tasks.stop, "10", "")
    story.do(tasks.stop, "30", "")
    assert due.next_alarm(story.mission, start, {}) == start + timedelta(seconds=20)
    story.wait(45)
    assert [woken.key for woken in story.events("TaskWoken")] == ["20", "40"]
    assert due.next_alarm(story.mission, story.world.now, {}) == start + timedelta(seconds=50)


def test_the_repeat_planner_repeats_the_plan_as_launched_and_leaves_out_what_a_person_has_added_again():
    story = Story(tasks=[{"key": "a"}], planner="repeat", propose=True, evaluate_on="idle")
    story.do(planning.add_task, TaskSpec(key="b"), OPERATOR)
    story.do(planning.launch)
    for _ in range(6):
        story.work()
        story.work()
        story.judge("needs_revision")
    assert story.status == ("paused", "stalled")
    story.do(planning.add_task, TaskSpec(key="a", prompt="Another way"), OPERATOR)
    story.resume()
    assert (story.status, statuses(story)) == ("running", {"a": "pending", "b": "pending"})
    assert story.task("a").spec.prompt == "Another way"


def test_a_planner_that_a_spent_budget_keeps_from_answering_is_not_nudged():
    story = Story(budget=10)
    story.do(planning.add_task, TaskSpec(key="a"), OPERATOR)
    story.report(story.claim("task"), tokens=10)
    story.wait(3000)
    story.do(budget.change_limits, budget=None)
    story.wait(899)
    assert story.mission.planning.nudges == 0


@pytest.mark.parametrize("job", ["task", "checks"])
def test_no_model_task_starts_while_a_command_of_its_mission_runs_outside_the_sandbox(job):
    story = Story(rubric=[{"text": "It builds", "check": {"run": "make"}}], tasks=[{"key": "a", "run": "./step"}])
    if job == "checks":
        story.work()
    running = story.claim(job)
    assert story.do(planning.add_task, TaskSpec(key="model"), HOST_ADMIN).is_sandboxed
    assert story.due == []
    story.finish(running, Released(reason="handed back"))
    if job == "task":
        story.baseline()
    assert due.MODEL_TASK in due.jobs_due(story.mission, story.world.now)


def test_a_proposed_research_mission_measures_nothing_until_its_launch():
    research = {"repo": "/project", "score": "make score", "direction": "maximize"}
    story = Story(research=research, tasks=[{"key": "a"}], propose=True)
    assert (story.status, story.due) == ("proposed", [])
    story.do(planning.launch)
    assert story.due == ["baseline"]


def test_tasks_wake_in_order_of_time_however_many_sleep(monkeypatch):
    monkeypatch.setattr(graph, "ALARMS_A_PAGE", 2)
    start, seconds = World().now, [5, 1, 9, 3, 7, 2, 8, 4, 6]
    story = Story(tasks=[{"key": f"t{at}", "not_before": start + timedelta(seconds=at)} for at in seconds])
    story.do(tasks.stop, "t4", "")
    for second in range(1, 10):
        story.wait(1)
        woken = {task.key for task in story.mission.graph if task.status == "pending"}
        assert woken == {f"t{at}" for at in range(1, second + 1)} - {"t4"}
