"""What a job is told. The same JSON goes to a model's prompt, a shell task's file and an external worker."""

from collections.abc import Callable
from typing import Any

from missionlog.domain.mission.checks import evidence
from missionlog.domain.mission.outcomes import Artifact
from missionlog.domain.mission.rules import amendments, tasks, waits
from missionlog.domain.mission.state.graph import Task
from missionlog.domain.mission.state.mission import Lease, Mission
from missionlog.domain.shared.wording import brief

Context = dict[str, Any]


def job_context(mission: Mission, lease: Lease, content_of: Callable[[Artifact], str | None]) -> Context:
    """`content_of` gives the text of each artifact in `artifacts_shown`."""
    context: Context = {
        "goal": mission.spec.goal,
        "kind": mission.spec.kind,
        "rubric": [criterion.model_dump() for criterion in mission.rubric],
        "iteration": mission.iteration,
        "max_iterations": mission.max_iterations,
        "guidance": mission.guidance,
        "steering": [message.text for message in mission.steering],
        "instructions": mission.profile.instructions,
        "metadata": mission.spec.metadata,
    }
    if mission.best and mission.baseline and mission.spec.research:
        context["research"] = {
            "direction": mission.spec.research.direction,
            "score_command": mission.spec.research.score,
            "baseline": mission.baseline.score,
            "best": mission.best.score,
            "experiments": [
                {
                    "key": tried.key,
                    "score": tried.measurement.score,
                    "kept": tried.kept,
                    "reason": tried.reason,
                }
                for tried in mission.experiments
            ],
        }
    if lease.task:
        return context | _for_task(mission, mission.graph.tasks[lease.task], content_of)
    context["tasks"] = [_outcome(task, content_of) for task in mission.graph.current()]
    context["reply"] = _last_reply(mission)
    context["earlier_guidance"] = [verdict.guidance for verdict in mission.final_verdicts]
    return context | (_for_evaluation(mission) if lease.kind == "evaluation" else _for_plan(mission))


def artifacts_shown(mission: Mission, lease: Lease) -> list[Artifact]:
    graph = mission.graph
    shown = [graph.tasks[need] for need in graph.tasks[lease.task].needs] if lease.task else graph.current()
    return [artifact for task in shown if task.result for artifact in task.result.artifacts]


def directives(mission: Mission, lease: Lease) -> list[str]:
    """All that people have said to this job, oldest first. The list only grows."""
    own = mission.graph.tasks[lease.task].directives if lease.task else ()
    return [directive.text for directive in sorted((*mission.steering, *own))]


def _outcome(task: Task, content_of: Callable[[Artifact], str | None]) -> Context:
    result = None
    if task.result:
        result = task.result.model_dump(mode="json")
        for shown, artifact in zip(result["artifacts"], task.result.artifacts, strict=True):
            shown["content"] = content_of(artifact)
    return {
        "key": task.key,
        "title": task.spec.title,
        "prompt": task.spec.prompt,
        "run": task.spec.run,
        "depends_on": list(task.spec.depends_on),
        "iteration": task.iteration,
        "status": task.status,
        "error": task.error,
        "result": result,
    }


def _for_task(mission: Mission, task: Task, content_of: Callable[[Artifact], str | None]) -> Context:
    graph = mission.graph
    recent = [graph.tasks[number] for number in graph.recent]
    return {
        "task": task.spec.model_dump(mode="json") | {"workflow": tasks.workflow_of(mission, task)},
        "attempt": task.attempts,
        "last_error": task.error,
        "directives": [directive.text for directive in task.directives],
        "done_count": graph.completed,
        "done": [{"key": done.key, "summary": brief(done.result.summary)} for done in recent if done.result],
        "done_omitted": graph.completed - len(recent),
        "dependencies": {
            need.key: _outcome(need, content_of)["result"] for need in map(graph.tasks.__getitem__, task.needs)
        },
        "reply": _last_reply(mission),
        "signals": dict(mission.signals.items()),
        "approvals": [
            {
                "id": approval.request.approval,
                "tool": approval.request.tool,
                "payload": approval.request.payload,
                "status": approval.status,
                "reason": approval.decision.reason if approval.decision else None,
            }
            for approval in waits.approvals_of(mission, task.job).values()
        ],
    }


def _last_reply(mission: Mission) -> str:
    if mission.spec.kind == "goal" and mission.graph.recent:
        result = mission.graph.tasks[mission.graph.recent[-1]].result
        return result.summary if result else ""
    return mission.reply


def _for_plan(mission: Mission) -> Context:
    commands = sorted({run for run, _ in mission.host_commands if run})
    return {
        "verdict": mission.verdict.model_dump(mode="json") if mission.verdict else None,
        "nudges": mission.nudges,
        "nudge": mission.nudge_reason if mission.nudges else None,
        "max_parallel": mission.spec.max_parallel,
        "allowed_commands": commands,
    }


def _for_evaluation(mission: Mission) -> Context:
    assert mission.basis
    checks = evidence.check_results(mission, mission.basis.checks, evidence.reported_metrics(mission))
    return {
        "checks": [check.model_dump() for check in checks.values()],
        "final": mission.basis.idle,
        "may_propose_rubric": mission.basis.idle and amendments.may_propose(mission),
    }
