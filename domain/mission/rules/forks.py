"""Forks: a new mission that goes on from what another had come to at one version."""

from collections.abc import Collection, Mapping
from typing import Any

from pydantic import ValidationError

from missionlog.domain.mission import events as e
from missionlog.domain.mission.rules import lifecycle, planning, web
from missionlog.domain.mission.spec import MissionSpec
from missionlog.domain.mission.state.graph import Task
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.access import Actor
from missionlog.domain.shared.errors import Invalid
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.explaining import explain
from missionlog.domain.shared.fields import MAX_ITERATIONS

_UNMET_ENDINGS = ("max_iterations", "blocked", "failed")


def must_be_allowed(parent: Mission, actor: Actor) -> None:
    """`parent` is as it is now: what a command left in its directory may be copied, whichever version is forked."""
    lifecycle.must_be_allowed(parent.spec, actor)
    if parent.planning.host_commands and not (actor.may_run and parent.start.confined):
        actor.must_be_host_admin("give a `run` command or `env`")


def spec_of(parent: Mission, changes: Mapping[str, Any]) -> MissionSpec:
    """The settings that held at that version, with the changes."""
    settings: dict[str, Any] = vars(parent.spec) | {
        "rubric": parent.rubric,
        "budget": parent.spending.budget,
        "max_iterations": parent.lifecycle.max_iterations,
        "propose": parent.lifecycle.awaits_launch,
        "files": {},  # it takes them from the parent's record, as the uploads may be gone
    }
    if changes.get("rubric", parent.rubric) == parent.rubric:
        if parent.status == "max_iterations":  # or it could not go on
            settings["max_iterations"] = min(parent.iteration + parent.spec.max_iterations, MAX_ITERATIONS)
    elif parent.spec.kind == "batch":
        settings["kind"] = "mission"
    try:
        spec = MissionSpec.model_validate(settings | {**changes, "web": web.passed_on(parent, changes.get("web"))})
    except ValidationError as error:
        raise Invalid(explain(error.errors())) from None
    if spec.max_iterations < parent.iteration:
        raise Invalid(f"max_iterations: the mission was in iteration {parent.iteration} at that version")
    guarded = [criterion.check for criterion in parent.spec.rubric]
    for criterion in spec.rubric:
        if criterion.check and criterion.compares_with_start and criterion.check not in guarded:
            raise Invalid(
                f"{criterion.check.describe()}: the files that it compares were not recorded when the mission started, "
                f"so a fork has nothing to compare them with; keep to the mission's own `{criterion.check.key}` checks"
            )
    return spec


def finished(parent: Mission) -> list[Task]:
    return [task for task in parent.graph if _is_finished(parent, task)]


def _is_finished(parent: Mission, task: Task) -> bool:
    return task.status == "completed" or not (task.is_open or task.number in parent.lifecycle.cut_short)


def take_over(
    parent: Mission, parent_hash: str, spec: MissionSpec, has_model_task: bool, purged: Collection[str]
) -> e.MissionForked:
    return e.MissionForked(
        parent=parent.id,
        parent_version=parent.version,
        parent_hash=parent_hash,
        iteration=parent.iteration,
        tasks=tuple(_kept(parent, task) for task in parent.graph),
        first_plan=parent.planning.to_repeat,
        host_commands=tuple(sorted(parent.planning.host_commands, key=repr)),
        has_model_task=has_model_task,
        reply=parent.planning.reply,
        steering=parent.people.steering,
        signals=dict(sorted(parent.people.signals.items())),
        verdicts=parent.judging.verdicts_on_rubric if spec.rubric == parent.rubric else (),
        baseline=parent.findings.baseline,
        experiments=parent.findings.experiments,
        purged=tuple(sorted(purged)),
    )


def _kept(parent: Mission, task: Task) -> e.KeptTask:
    names = (
        e.KeptTask.model_fields if _is_finished(parent, task) else ("spec", "iteration", "layer", "needs", "directives")
    )
    return e.KeptTask(**{name: getattr(task, name) for name in names})


def go_on(fork: Mission, parent: Mission, actor: Actor) -> list[Event]:
    """What the fork does first, where that is not simply its open tasks or a verdict."""
    for task in fork.graph:
        if task.is_open:
            planning.check_worker(fork, task.spec)
    if not parent.graph.tasks and not parent.judging.endings and parent.iteration <= 1:  # nothing had been planned
        given = fork.spec.tasks and planning.plan_tasks(
            fork, fork.spec.tasks, by_host_admin=actor.is_host_admin, may_run=actor.may_run
        )
        return [e.IterationStarted(iteration=1), *given]
    events = _stranded(fork)
    if fork.rubric != parent.rubric:  # the evidence is judged anew before more is planned
        return events
    if parent.planning.owed or parent.lifecycle.plan_cut_short:
        return [*events, e.IterationStarted(iteration=fork.iteration)]
    if (
        parent.status in _UNMET_ENDINGS
        and fork.rubric
        and fork.is_idle
        and fork.iteration < fork.lifecycle.max_iterations
    ):
        return [*events, e.IterationStarted(iteration=fork.iteration + 1)]
    return events


def _stranded(fork: Mission) -> list[Event]:
    """A version can lie between a task's failure and the skipping of those that need it."""
    skipped: dict[int, Event] = {
        follower.number: e.TaskSkipped(task=follower.number, key=follower.key, cause=task.key)
        for task in fork.graph
        if not task.is_open and task.status != "completed"
        for follower in fork.graph.downstream(task)
    }
    return list(skipped.values())
