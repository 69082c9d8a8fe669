"""Starting, launching, steering, pausing and ending a mission."""

from collections import Counter
from datetime import datetime
from statistics import fmean
from typing import Any

from missionlog.domain.billing import credits
from missionlog.domain.mission import events as e
from missionlog.domain.mission.rubric import Criterion
from missionlog.domain.mission.rules import budget
from missionlog.domain.mission.spec import MissionSpec, ModelRole, Profile
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.access import Actor
from missionlog.domain.shared.errors import Conflict, Forbidden, Invalid
from missionlog.domain.shared.event import Event

GOAL_RUBRIC = (
    Criterion(id="c1", text="The last reply delivers the finished work, not a plan, a promise or a question."),
)


def must_be_allowed(spec: MissionSpec, actor: Actor) -> None:
    actor.must("operate")
    actor.must_be_named()
    if not actor.is_host_admin and (powers := spec.host_powers(may_run=actor.may_run)):
        needs_only_run = not spec.host_powers(may_run=True)
        actor.must_be_host_admin(
            f"give {powers[0]}" + (", unless the workspace has `allow_run`" if needs_only_run else "")
        )


def admit(spec: MissionSpec, profile: Profile, actor: Actor) -> MissionSpec:
    """The spec as the mission will keep it: allowed, consistent, and with its agent's defaults."""
    must_be_allowed(spec, actor)
    if not profile.missions_enabled and spec.kind in ("mission", "research"):
        raise Forbidden(f"missions are not enabled for agent {profile.name!r}")
    presets = profile.defaults.model_dump(exclude_defaults=True) if profile.defaults.model_fields_set else {}
    filled: dict[str, Any] = {name: value for name, value in presets.items() if name not in spec.model_fields_set}
    if spec.kind == "goal":
        filled.update(rubric=spec.rubric or GOAL_RUBRIC, planner="repeat", evaluate_on="idle", eval_interval_s=0)
    spec = spec.model_copy(update=filled) if filled else spec
    if fault := _inconsistency(spec):
        raise Invalid(fault)
    budget.must_be_countable(spec.budget, profile)
    return spec


def _inconsistency(spec: MissionSpec) -> str | None:
    if spec.kind in ("mission", "research") and not spec.rubric:
        return f"a {spec.kind} needs a rubric; give one, or use kind: goal"
    if spec.kind == "batch" and spec.rubric:
        return "a batch has no rubric; remove it, or use kind: mission"
    if spec.kind == "goal" and (spec.tasks or spec.worker == "shell"):
        return "a goal is one agent's continuing reply, and has no tasks; use kind: mission"
    if spec.kind != "goal" and spec.planner == "repeat" and not spec.tasks:
        return "planner: repeat needs tasks to repeat"
    if (spec.kind == "research") != (spec.research is not None):
        return "kind: research and the field `research` ({repo, score, direction}) go together"
    if spec.setup and not spec.may_need_sandbox:
        return "`setup` installs into a sandbox, and this mission would have none; run that command yourself first"
    if spec.research and spec.workdir:
        return "a research mission works in worktrees of its `repo`, and takes no `workdir`"
    if spec.research and spec.files:
        return "a research mission starts from what is committed in its `repo`, and takes no `files`"
    return None


def roles_needed(spec: MissionSpec) -> list[ModelRole]:
    """Those that the mission is sure to have a model or a guest for."""
    plans = spec.planner == "model" and (spec.kind != "batch" or not spec.tasks)
    workers = [spec.worker_of(task) for task in spec.tasks] or [spec.worker]
    is_needed: dict[ModelRole, bool] = {
        "planner": plans and (not spec.tasks or spec.max_iterations > 1),
        "worker": "model" in workers,
        "evaluator": spec.evaluator == "model" and not all(criterion.check for criterion in spec.rubric),
    }
    return [role for role in is_needed if is_needed[role]]


def needs_model(spec: MissionSpec, profile: Profile | None = None) -> bool:
    """Whether the mission is sure to call the model that the platform itself talks to."""
    return any(not (profile and profile.pays_its_own_way(role)) for role in roles_needed(spec))


def pause(mission: Mission, reason: str) -> list[Event]:
    mission.must_be_active()
    if mission.lifecycle.proposed:
        raise Conflict("the mission is only proposed, so nothing runs; launch or cancel it")
    return [] if mission.pause else [e.MissionPaused(reason="user", detail=reason)]


def resume(mission: Mission, reason: str) -> list[Event]:
    """Answer the reason that was shown. If another cause remains, `advance` pauses again for that."""
    mission.must_be_active()
    if not mission.pause:
        return []
    if mission.pause.reason == "budget" and mission.budget_is_spent:
        raise Conflict(f"the budget is spent ({budget.describe(mission)}); raise or remove it, then resume")
    resumed = e.MissionResumed(reason=reason)
    if mission.pause.reason != "rubric_proposal":
        return [resumed]
    if mission.iteration >= mission.lifecycle.max_iterations:
        raise Conflict(
            f"all {mission.lifecycle.max_iterations} iterations are used; raise max_iterations to go on with the "
            "present rubric, or accept or reject the proposal"
        )
    declined = e.RubricRejected(reason=reason or "declined by resuming")
    return [declined, resumed, e.IterationStarted(iteration=mission.iteration + 1)]


def cancel(mission: Mission, reason: str, cascade: bool, now: datetime) -> list[Event]:
    events: list[Event] = []
    if mission.status != "cancelled":
        mission.must_be_active()
        events = end(mission, "cancelled", reason or "cancelled by a person", now)
    if cascade:
        for task in mission.graph:
            if task.status == "running":
                stopped = e.TaskCancelled(task=task.number, key=task.key, reason="the mission was cancelled")
                events += [stopped, e.JobInterrupted(job=task.job)]
    return events


def end(mission: Mission, status: e.Ending, reason: str, now: datetime) -> list[Event]:
    """Running tasks may finish, but no plan or verdict is of use any more."""
    worked_by_model = mission.planning.has_model_task and mission.tokens_used > 0 and mission.spec.kind != "goal"
    summary_owed = worked_by_model and mission.graph.completed > 1 and status != "cancelled"
    ended = e.MissionEnded(status=status, reason=reason, result=result_of(mission, now), summary_owed=summary_owed)
    useless = sorted(job for job, lease in mission.leases.items() if not lease.task)
    return [ended, *(e.JobInterrupted(job=job) for job in useless)]


def result_of(mission: Mission, ended_at: datetime) -> e.MissionResult:
    done = [(task, task.result) for task in mission.graph.current() if task.result]
    scores = [task.quality for task, _ in done if task.quality is not None]
    if len(done) == 1:
        summary = done[0][1].summary
    else:
        most = mission.terms.summary_chars
        lines = [f"{task.key}: {result.summary[:most]}" for task, result in done if result.summary]
        summary = "\n".join(lines) or mission.planning.reply
        if len(summary) > most:
            summary = summary[:most] + "\n[cut here: each task's result has its whole summary]"
    return e.MissionResult(
        duration_s=(ended_at - mission.created_at).total_seconds(),
        summary=summary,
        artifacts=Counter([artifact.type for _, result in done for artifact in result.artifacts]),
        tokens=mission.tokens_used,
        credits=credits.total(mission),
        quality=fmean(scores) if scores else None,
    )


def end_batch(mission: Mission, now: datetime) -> list[Event]:
    tasks = mission.graph.current()
    completed = sum(task.status == "completed" for task in tasks)
    status: e.Ending = "failed" if not completed else "completed" if completed == len(tasks) else "partially_failed"
    return end(mission, status, f"{completed} of {len(tasks)} tasks completed", now)
