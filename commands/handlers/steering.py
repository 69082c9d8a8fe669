"""What each steering command does to its mission, whether it came over HTTP or in a chat message."""

from functools import partial, singledispatch
from typing import NamedTuple

from missionlog.commands.handlers.consequences import Rule, change, read_mission
from missionlog.commands.handlers.metering import is_metered, must_be_priced
from missionlog.commands.messages import steering as m
from missionlog.commands.messages.base import MissionCommand
from missionlog.commands.runtime.batch import Tx
from missionlog.domain.billing import ceiling, credits
from missionlog.domain.mission.rules import (
    amendments,
    budget,
    edits,
    lifecycle,
    network,
    planning,
    steering,
    tasks,
    waits,
)
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.access import Actor
from missionlog.domain.shared.event import Event
from missionlog.store.log.streams import account_stream, mission_stream


class Target(NamedTuple):
    """The mission that a command is about, in the commit that is being decided."""

    tx: Tx
    stream: str
    actor: Actor
    prices: credits.Prices

    def change(self, *rules: Rule, launches: bool = False) -> Mission:
        return change(self.tx, self.stream, *rules, launches=launches)


def handle(tx: Tx, actor: Actor, command: MissionCommand, prices: credits.Prices) -> Mission:
    return _handle(command, Target(tx, mission_stream(actor.workspace, command.mission), actor, prices))


@singledispatch
def _handle(command: MissionCommand, target: Target) -> Mission:
    raise NotImplementedError(f"{type(command).__name__} has no handler")


@_handle.register
def _pause(command: m.PauseMission, target: Target) -> Mission:
    return target.change(lambda mission: lifecycle.pause(mission, command.reason))


@_handle.register
def _resume(command: m.ResumeMission, target: Target) -> Mission:
    """A pause for credits is answered like a launch: it is refused while the balance falls short."""
    paused = read_mission(target.tx, target.stream)
    paused.must_be_active()
    for_credits = paused.pause is not None and paused.pause.reason == "credits"
    if for_credits:
        ceiling.must_afford_to_resume(target.tx.stream(account_stream(paused.workspace)).state, paused)
    return target.change(
        lambda mission: credits.price_waiting_usage(mission, target.prices),
        lambda mission: lifecycle.resume(mission, command.reason),
        launches=for_credits,
    )


@_handle.register
def _cancel(command: m.CancelMission, target: Target) -> Mission:
    return target.change(lambda mission: lifecycle.cancel(mission, command.reason, command.cascade, target.tx.now))


@_handle.register
def _change_limits(command: m.ChangeLimits, target: Target) -> Mission:
    def change_limits(mission: Mission) -> list[Event]:
        if command.budget is not ...:
            edits.must_be_as_seen(mission, "budget", command.based_on)
        if command.max_iterations:
            edits.must_be_as_seen(mission, "max_iterations", command.based_on)
        if isinstance(command.budget, str) and mission.expects_model_work:
            must_be_priced(mission.profile, target.prices)
        return budget.change_limits(mission, command.budget, command.max_iterations)

    return target.change(change_limits)


@_handle.register
def _steer(command: m.SteerMission, target: Target) -> Mission:
    return target.change(lambda mission: steering.steer(mission, command.text))


@_handle.register
def _send_signal(command: m.SendSignal, target: Target) -> Mission:
    return target.change(lambda mission: waits.send_signal(mission, command.name, command.data))


@_handle.register
def _allow_host(command: m.AllowHost, target: Target) -> Mission:
    return target.change(lambda mission: network.allow(mission, target.actor, command.host))


@_handle.register
def _accept_rubric(command: m.AcceptRubric, target: Target) -> Mission:
    return target.change(lambda mission: amendments.accept(mission, target.actor, command.proposal))


@_handle.register
def _reject_rubric(command: m.RejectRubric, target: Target) -> Mission:
    return target.change(lambda mission: amendments.reject(mission, command.reason, command.proposal, target.tx.now))


@_handle.register
def _add_task(command: m.AddTask, target: Target) -> Mission:
    return target.change(lambda mission: planning.add_task(mission, command.task, target.actor))


@_handle.register
def _redirect_task(command: m.RedirectTask, target: Target) -> Mission:
    edits.must_mean_task(read_mission(target.tx, target.stream), command.key, command.number)
    return target.change(lambda mission: steering.redirect(mission, command.key, command.directive))


@_handle.register
def _stop_task(command: m.StopTask, target: Target) -> Mission:
    edits.must_mean_task(read_mission(target.tx, target.stream), command.key, command.number)
    return target.change(lambda mission: tasks.stop(mission, command.key, command.reason))


@_handle.register
def _decide_approval(command: m.DecideApproval, target: Target) -> Mission:
    by = target.actor.name
    return target.change(lambda mission: waits.decide(mission, command.approval, command.approved, by, command.reason))


@_handle.register
def _replace_plan(command: m.ReplacePlan, target: Target) -> Mission:
    edits.must_be_as_seen(read_mission(target.tx, target.stream), "plan", command.based_on)
    return target.change(
        planning.withdraw_plan, lambda mission: planning.edit_plan(mission, command.tasks, target.actor)
    )


@_handle.register
def _launch(command: m.LaunchMission, target: Target) -> Mission:
    target.actor.must_be_named()
    mission = read_mission(target.tx, target.stream)
    edits.must_be_as_seen(mission, "plan", command.based_on)
    metered = is_metered(target.tx, mission.workspace, mission.spec, mission.profile, target.prices)
    if command.single_agent:
        return target.change(
            planning.withdraw_plan, partial(planning.plan_single_agent, metered=metered), launches=True
        )
    return target.change(partial(planning.launch, metered=metered), launches=True)
