from decimal import Decimal
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from missionlog.commands.handlers.consequences import change
from missionlog.commands.messages.jobs import FinishJob, ReportOnJob
from missionlog.commands.messages.steering import ResumeMission
from missionlog.domain.billing import credits
from missionlog.domain.billing.ceiling import PlannedCall
from missionlog.domain.mission.outcomes import Done, Failed, OutOfCredits, Plan, Released, Result, Usage, Wait
from missionlog.domain.mission.rules import planning, tasks
from missionlog.domain.mission.spec import TaskSpec
from missionlog.domain.shared.errors import Conflict, Invalid, LeaseLost, Unaffordable
from tests.support.story import HOST_ADMIN, MODELS, Story, World

ONE_CREDIT = 5_000  # input tokens of the test's model


def metered(amount, *keys, **fields):
    world = World()
    world.grant(amount)
    return Story(world, **{"worker": "external", "tasks": [{"key": key} for key in keys], **fields})


def ledger(story):
    account = story.world.account
    return tuple(map(credits.written, (account.available, account.reserved, account.charged)))


def test_cached_tokens_have_their_own_prices_and_an_unknown_model_has_none():
    usage = Usage(input_tokens=10**6, output_tokens=10**6, cache_read_tokens=10**6, cache_write_tokens=10**6)
    assert credits.price_of(usage, "claude-sonnet-5-5", MODELS.prices) == 200 + 1000 + 10 + 250
    assert credits.price_of(usage, "mystery", MODELS.prices) is None


def test_an_unknown_price_makes_the_cost_unknown():
    def report(story):
        proof = story.claim("task")
        story.world.commit(
            lambda tx: story.world.jobs.report(tx, ReportOnJob(proof, usage=Usage(model="mystery", input_tokens=1)))
        )

    free = Story(tasks=[{"key": "a"}])
    report(free)
    assert (credits.total(free.mission), free.mission.tokens_used) == (None, 1)


def test_a_result_with_unpriced_usage_is_kept_and_billed_once_the_model_has_a_price():
    story = metered(10, "a", kind="batch")
    proof, usage = story.claim("task"), Usage(model="mystery", input_tokens=ONE_CREDIT)
    story.world.commit(
        lambda tx: story.world.jobs.finish(tx, FinishJob(proof, Done(result=Result(summary="kept")), usage))
    )
    assert (story.task("a").result.summary, story.status, ledger(story)[2]) == ("kept", ("paused", "credits"), "0")
    with pytest.raises(Conflict, match="'mystery', which has no price"):
        story.send(ResumeMission)
    prices = {"mystery": MODELS.prices[MODELS.default]}
    story.send(ResumeMission, prices=prices)
    assert (story.status, credits.total(story.mission), ledger(story)) == ("completed", 1, ("9", "0", "1"))


@pytest.mark.parametrize("worker", ["model", "external"])
def test_work_that_was_done_before_a_wait_is_billed_in_full_at_a_cancel(worker):
    story = metered(100, tasks=[{"key": "a", "worker": worker}])
    story.finish(story.claim("task"), Wait(reason="for ever", signal="never"), tokens=4 * ONE_CREDIT)
    story.cancel(cascade=True)
    assert ledger(story) == ("96", "0", "4")


def test_of_a_model_task_only_the_call_that_a_cancel_cut_short_is_halved():
    story = metered(100, tasks=[{"key": "a", "worker": "model"}])
    running = story.claim("task")
    story.report(running, tokens=4 * ONE_CREDIT)
    story.cancel(cascade=True)
    story.finish(running, Released(reason="interrupted"), tokens=2 * ONE_CREDIT)
    assert ledger(story) == ("95", "0", "5")


@given(st.randoms(use_true_random=False))
@settings(max_examples=30)
def test_calls_of_many_missions_at_once_spend_what_was_granted_and_no_more(random):
    world, call = World(), PlannedCall(MODELS.default, 2_000, 16_000)
    world.grant(100)
    stories = [Story(world, kind="batch", tasks=[{"key": "a"}, {"key": "b"}]) for _ in range(3)]
    jobs = {story.claim("task"): story for story in stories for _ in "ab"}
    under_way = {}
    for turn in range(5_000):
        if not jobs:
            break
        proof = random.choice(list(jobs)) if turn < 100 else list(jobs)[turn % len(jobs)]
        if proof in under_way:
            output = min(under_way.pop(proof).max_tokens, 10_000)
            usage = Usage(cache_write_tokens=2_000, output_tokens=output)
            world.commit(partial(world.jobs.report, command=ReportOnJob(proof, usage)))
        elif isinstance(allowed := jobs[proof].allow(proof, call), PlannedCall):
            under_way[proof] = allowed
        elif isinstance(allowed, OutOfCredits):
            assert not under_way or not world.account.held.for_calls, "it would fit once the other calls have ended"
            jobs.pop(proof).finish(proof, random.choice([allowed, Failed(error="no more", retry=False)]))
        assert world.account.spendable >= 0
    assert not jobs
    for story in stories:
        if not story.mission.ending:
            assert story.status == ("paused", "credits")
            story.cancel()
    assert 90 < world.account.charged <= 100
    assert (world.account.reserved, world.account.held.amount) == (0, 0)


def test_a_mission_that_ran_out_of_credits_is_resumed_only_once_it_can_pay_for_a_call():
    story, call = metered(10, tasks=[{"key": "a", "worker": "model"}]), PlannedCall(MODELS.default, 0, 16_000)
    proof = story.claim("task")
    assert story.allow(proof, call).max_tokens == 9_750
    story.report(proof, tokens=9 * ONE_CREDIT)
    story.finish(proof, story.allow(proof, call))
    assert (story.status, story.task("a").attempts) == (("paused", "credits"), 1)
    with pytest.raises(Unaffordable):
        story.send(ResumeMission)
    story.world.grant(5)
    story.send(ResumeMission)
    assert story.due == ["task"]


def test_a_launch_that_cannot_be_paid_for_gives_the_estimate_and_the_balance():
    with pytest.raises(Unaffordable) as refused:
        metered("0.6", "a", "b", "c")
    assert refused.value.figures == {"estimate": "0.75", "balance": "0.6"}


def test_a_failed_task_pays_the_floor_a_cancelled_one_half_and_the_rest_is_released():
    story = metered(10, "done", "failed", "cancelled", "never", evaluate_on="idle", max_parallel=1)
    assert ledger(story) == ("9", "1", "0")
    story.work(tokens=ONE_CREDIT // 10)
    story.fail(tokens=1)
    running = story.claim("task")
    story.report(running, tokens=ONE_CREDIT // 2)
    story.cancel(cascade=True)
    assert ledger(story) == ("9", "0.65", "0.35")  # its job has not ended
    story.finish(running, Released(reason="interrupted"))
    assert ledger(story) == ("9.4", "0", "0.6")
    assert credits.total(story.mission) == Decimal("0.6")


def test_planning_is_billed_to_the_mission_and_a_later_plan_that_cannot_be_covered_pauses_it():
    story = metered(1)
    story.finish(story.claim("plan"), Plan(tasks=[{"key": str(key)} for key in range(8)]), tokens=ONE_CREDIT)
    assert (story.status, story.due) == (("paused", "credits"), [])
    with pytest.raises(Unaffordable):
        story.send(ResumeMission)
    story.world.grant(5)
    story.resume()
    assert (story.due, ledger(story)) == (["task"], ("4", "2", "0"))
    story.cancel()
    assert (story.mission.spending.overhead, ledger(story)) == (1, ("5", "0", "1"))


def test_usage_that_comes_after_the_settlement_is_still_charged():
    story = metered(10, "a", kind="batch")
    late = story.claim("task", lease_s=1)
    story.wait(1)
    story.work()
    with pytest.raises(LeaseLost):
        story.work(late, tokens=ONE_CREDIT)
    assert ledger(story) == ("9", "0", "1")


def test_stopping_the_tasks_that_the_balance_cannot_cover_lets_the_mission_go_on():
    story = metered("0.6", "a")
    story.do(planning.add_task, TaskSpec(key="b"), HOST_ADMIN)
    story.do(planning.plan_tasks, [TaskSpec(key="c"), TaskSpec(key="d", depends_on=["c"])], added=True)
    assert story.status == ("paused", "credits")
    story.do(tasks.stop, "c", "")
    story.send(ResumeMission)
    assert (story.status, ledger(story)) == ("running", ("0.1", "0.5", "0"))


@pytest.mark.parametrize("launch", [[planning.launch], [planning.withdraw_plan, planning.plan_single_agent]])
def test_a_proposal_of_unknown_cost_cannot_become_metered(launch):
    story, mystery = Story(propose=True), Usage(model="mystery", input_tokens=1)
    proof = story.claim("plan")
    story.world.commit(lambda tx: story.world.jobs.finish(tx, FinishJob(proof, Plan(tasks=[{"key": "a"}]), mystery)))
    story.world.grant(100)
    rules = [*launch[:-1], partial(launch[-1], metered=True)]
    with pytest.raises(Invalid, match="no price"):
        story.world.commit(lambda tx: change(tx, story.stream, *rules, launches=True))
