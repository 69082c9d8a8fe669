"""Plans: what makes one valid, who may give commands, nudges, and proposals."""

from collections.abc import Sequence
from datetime import datetime
from graphlib import CycleError, TopologicalSorter

from missionlog.domain.mission import events as e
from missionlog.domain.mission.outcomes import Plan
from missionlog.domain.mission.rules import lifecycle
from missionlog.domain.mission.spec import TaskSpec, Worker
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.access import Actor
from missionlog.domain.shared.errors import Conflict, Forbidden, Invalid, Refusal
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.fields import MAX_MISSION_TASKS

MAX_NUDGES = 3
REPLY_KEY = "reply"


def plan_tasks(
    mission: Mission,
    tasks: Sequence[TaskSpec],
    *,
    by_host_admin: bool = False,
    may_run: bool = False,  # whoever gives them may give commands to a confined mission
    job: str | None = None,
    added: bool = False,
    reply: str = "",
) -> list[Event]:
    """Take the plan whole, or refuse it whole and name the culprit."""
    if len(mission.graph.tasks) + len(tasks) > MAX_MISSION_TASKS:
        raise Invalid(f"a mission is limited to {MAX_MISSION_TASKS:,} tasks")
    by_key: dict[str, TaskSpec] = {}
    for task in tasks:
        if task.key in by_key:
            raise Invalid(f"duplicate task key {task.key!r}")
        by_key[task.key] = task
        _check_task(mission, task, by_host_admin or (may_run and mission.start.confined and not task.env))
    layers = _layers(mission, by_key)
    planned = e.TasksPlanned(
        tasks=tuple(tasks),
        layers=tuple([layers[key] for key in by_key]),
        job=job,
        added=added,
        by_host_admin=by_host_admin and any(task.run or task.env for task in tasks),
        reply=reply,
    )
    return [planned, *_doomed(mission, by_key, layers)]


def _check_task(mission: Mission, task: TaskSpec, may_be_new: bool) -> None:
    if task.key in mission.graph.newest and mission.graph.named(task.key).is_open:
        raise Invalid(f"duplicate task key {task.key!r}: a task of that name has not ended")
    check_worker(mission, task)
    if may_be_new or not (task.run or task.env):
        return
    if not {(task.run, name) for name in (None, *task.env)} <= mission.planning.host_commands:
        raise Forbidden(
            f"task {task.key!r}: only the host admin may give a `run` command or `env`; "
            "a plan may reuse the ones that the mission was given, exactly as they are"
        )


def check_worker(mission: Mission, task: TaskSpec) -> None:
    worker = mission.spec.worker_of(task)
    if (worker == "shell") != (task.run is not None):
        raise Invalid(f"task {task.key!r}: a `run` command and the shell worker go together")
    if worker == "external" and mission.spec.research:
        raise Invalid(f"task {task.key!r}: an experiment runs in a worktree here, so it cannot be external")


def _layers(mission: Mission, tasks: dict[str, TaskSpec]) -> dict[str, int]:
    """Each task's layer, in an order where every task follows those that it depends on."""
    layers: dict[str, int] = {}
    try:
        order = list(tasks) if _is_ordered(tasks) else _sorted(tasks)
    except CycleError as error:
        cycle = error.args[1]
        shown = " -> ".join(cycle[:20]) + (" -> …" if len(cycle) > 20 else "")
        raise Invalid(f"the tasks depend on each other in a cycle: {shown}") from None
    for key in order:
        layer = 0
        for need in tasks[key].depends_on:
            if need not in tasks and need not in mission.graph.newest:
                raise Invalid(f"task {key!r} depends on unknown task {need!r}")
            layer = max(layer, 1 + (layers[need] if need in tasks else mission.graph.named(need).layer))
        layers[key] = layer
    return layers


def _is_ordered(tasks: dict[str, TaskSpec]) -> bool:
    """Most plans list a task after its dependencies, which rules out a cycle at a tenth of a sort's cost."""
    to_come = set(tasks)
    for key, task in tasks.items():
        if not to_come.isdisjoint(task.depends_on):
            return False
        to_come.remove(key)
    return True


def _sorted(tasks: dict[str, TaskSpec]) -> list[str]:
    sorter = TopologicalSorter({key: task.depends_on for key, task in tasks.items()})
    return [key for key in sorter.static_order() if key in tasks]


def _doomed(mission: Mission, tasks: dict[str, TaskSpec], order: dict[str, int]) -> list[Event]:
    """Skip the new tasks that depend on an earlier one which ended without completing."""
    graph = mission.graph
    if graph.open + graph.completed == len(graph.tasks):
        return []
    causes: dict[str, str] = {}
    for key in order:
        for need in tasks[key].depends_on:
            if need in causes:
                causes[key] = causes[need]
            elif need not in tasks and graph.named(need).status in ("failed", "cancelled", "skipped"):
                causes[key] = need
    numbered = enumerate(tasks, len(graph.tasks) + 1)
    return [e.TaskSkipped(task=number, key=key, cause=causes[key]) for number, key in numbered if key in causes]


def take_plan(mission: Mission, job: str, plan: Plan, by_host_admin: bool, now: datetime) -> list[Event]:
    try:
        if plan.tasks and plan.complete:
            raise Invalid("a plan has either tasks or `complete`, not both")
        if plan.tasks:
            return plan_tasks(mission, plan.tasks, by_host_admin=by_host_admin, job=job, reply=plan.reply)
        if not plan.complete:
            raise Invalid("the plan has no tasks, and does not declare the objective complete")
        if mission.spec.kind == "batch":
            raise Invalid("a batch is judged by its tasks, so its plan needs some")
        return [e.ObjectiveDeclared(job=job, reply=plan.reply)]
    except Refusal as refusal:
        refusal.recorded = nudge(mission, str(refusal), now, job)
        raise


def nudge(mission: Mission, reason: str, now: datetime, job: str | None = None) -> list[Event]:
    if mission.planning.nudges < MAX_NUDGES:
        return [e.PlannerNudged(reason=reason, job=job)]
    ending = lifecycle.end(mission, "blocked", f"the planner gave no plan after {MAX_NUDGES} nudges: {reason}", now)
    return [*ending, e.JobReleased(job=job, reason=reason)] if job else ending


def repeat_plan(mission: Mission, now: datetime) -> list[Event]:
    """The `repeat` planner needs no job: its plan is the given tasks again, or a goal's next reply."""
    given = mission.planning.to_repeat
    if not given and mission.spec.kind != "goal":
        return lifecycle.end(mission, "blocked", "none of the given tasks is left to repeat", now)
    tasks = given or [TaskSpec(key=REPLY_KEY, title="Reply", prompt=mission.spec.goal)]
    graph = mission.graph  # a person may have added one of them again already
    tasks = [task for task in tasks if not (task.key in graph.newest and graph.named(task.key).is_open)]
    try:
        return plan_tasks(mission, tasks, by_host_admin=not mission.start.confined, may_run=True)
    except Invalid as fault:
        return lifecycle.end(mission, "blocked", f"the given tasks cannot be planned again: {fault}", now)


def add_task(mission: Mission, task: TaskSpec, actor: Actor) -> list[Event]:
    mission.must_be_active()
    _must_have_a_graph(mission)
    if task.env or (task.run and not (actor.may_run and mission.start.confined)):
        actor.must_be_host_admin("give a `run` command or `env`")
    return plan_tasks(mission, [task], by_host_admin=actor.is_host_admin, may_run=actor.may_run, added=True)


def launch(mission: Mission, metered: bool = False) -> list[Event]:
    _must_be_proposed(mission)
    return [_launched(mission, metered, single_agent=False)]


def _launched(mission: Mission, metered: bool, *, single_agent: bool) -> e.MissionLaunched:
    if metered and mission.spending.unpriced:
        raise Invalid("it was planned by a model with no price, so a metered workspace cannot launch it; fork it")
    return e.MissionLaunched(single_agent=single_agent, metered=metered)


def withdraw_plan(mission: Mission) -> list[Event]:
    """The first half of an edit, or of a launch as a single agent."""
    _must_be_proposed(mission)
    if any(task.inherited for task in mission.graph):
        raise Conflict("the fork holds finished tasks, which a new plan would drop; add or stop tasks, and launch it")
    return [e.PlanWithdrawn()]


def edit_plan(mission: Mission, tasks: Sequence[TaskSpec], actor: Actor) -> list[Event]:
    _must_have_a_graph(mission)
    if not tasks:
        raise Invalid("a plan needs at least one task; to drop the proposal, cancel it")
    return plan_tasks(mission, tasks, by_host_admin=actor.is_host_admin, may_run=actor.may_run)


def plan_single_agent(mission: Mission, metered: bool = False) -> list[Event]:
    worker: Worker = "external" if mission.spec.worker == "external" else "model"
    task = TaskSpec(key="agent", prompt=mission.spec.goal, worker=worker)
    return [*plan_tasks(mission, [task]), _launched(mission, metered, single_agent=True)]


def _must_have_a_graph(mission: Mission) -> None:
    if mission.spec.kind == "goal":
        raise Conflict("a goal has no task graph; steer it with a message instead")


def _must_be_proposed(mission: Mission) -> None:
    if mission.status != "proposed":
        raise Conflict(f"the mission is {mission.status}, and only a proposed one can be launched or replanned")
