"""Work grows in step with a mission's size, whatever its shape. It is counted in lines of Python, and never timed."""

import sys
from datetime import timedelta
from decimal import Decimal

import pytest

from missionlog.domain.mission.outcomes import NeedsApproval, ToolCall, Wait
from missionlog.domain.mission.rules import planning, steering, tasks, waits
from missionlog.domain.mission.spec import TaskSpec
from tests.support.story import HOST_ADMIN, Story, World

FEW, MANY = 60, 240


def planned(count, fields=lambda number: {}, world=None):
    story = Story(world, kind="batch", worker="external", max_parallel=count, tasks=[{"key": "first"}])
    story.do(planning.plan_tasks, [TaskSpec(key=f"t{n}", **fields(n)) for n in range(count - 1)], added=True)
    return story


def work_off(story):
    while "task" in story.due:
        story.work()
    assert story.mission.ending


def ask_approvals(story):
    while "task" in story.due:
        story.finish(story.claim("task"), NeedsApproval(calls=[ToolCall(id="call", tool="mail")]))
    return story


def fan(count):
    work_off(planned(count))


def chain(count):
    work_off(planned(count, lambda n: {"depends_on": [f"t{n - 1}"] if n else []}))


def metered(count):
    world = World()
    world.grant(Decimal(10_000))
    story = planned(count, world=world)
    while "task" in story.due:
        story.work(tokens=10)


def added_one_by_one(count):
    story = planned(2)
    for n in range(count):
        story.do(planning.add_task, TaskSpec(key=f"added{n}", depends_on=["first"]), HOST_ADMIN)
    work_off(story)


def a_signal_each(count):
    story = planned(count, lambda n: {"wait_for": f"signal{n}"})
    for n in range(count):
        story.do(waits.send_signal, f"signal{n}", None)
    work_off(story)


def a_time_each(count):
    story = planned(count)
    for n in range(1, count + 1):
        story.finish(story.claim("task"), Wait(reason="later", until=story.world.now + timedelta(seconds=n)))
    for _ in range(count):
        story.wait(1)
    work_off(story)


def an_approval_each(count):
    story = ask_approvals(planned(count))
    for approval in list(story.mission.people.open_approvals):
        story.do(waits.decide, approval, True, "me", "")
        story.work()
    assert story.mission.ending


def stopped_while_awaiting_approval(count):
    story = ask_approvals(planned(count))
    for task in story.mission.graph:
        story.do(tasks.stop, task.key, "")
    assert story.mission.ending


def half_of_the_leases_run_out(count):
    story = planned(count)
    for n in range(count):
        story.claim("task", lease_s=10 if n % 2 else 1000)
    story.wait(11)
    assert len(story.mission.leases) == count // 2


def paused_and_resumed(count):
    story = planned(2)
    for _ in range(count):
        story.pause()
        story.do(steering.steer, "Go on")
        story.resume()


def lines_run(shape, count):
    lines = 0

    def count_lines(frame, event, argument):
        nonlocal lines
        lines += 1
        return count_lines

    earlier = sys.gettrace()
    sys.settrace(count_lines)
    try:
        shape(count)
    finally:
        sys.settrace(earlier)
    return lines


@pytest.mark.parametrize(
    "shape",
    [
        fan,
        chain,
        metered,
        added_one_by_one,
        a_signal_each,
        a_time_each,
        an_approval_each,
        stopped_while_awaiting_approval,
        half_of_the_leases_run_out,
        paused_and_resumed,
    ],
)
def test_a_step_costs_no_more_in_a_larger_mission(shape):
    shape(FEW)  # what is done once, such as building validators, is not counted
    assert lines_run(shape, MANY) / MANY < 1.06 * lines_run(shape, FEW) / FEW
