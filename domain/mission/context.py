"""What a job is told. The same JSON goes to a model's prompt, a shell task's file and an external worker."""

from collections.abc import Callable
from typing import cast

from missionlog.domain.mission.checks.base import Finding
from missionlog.domain.mission.context_types import (
    Context,
    ToldAssignment,
    ToldBaseline,
    ToldCheck,
    ToldMission,
    ToldResearch,
    ToldResult,
    ToldTask,
    ToldVerdict,
)
from missionlog.domain.mission.events import VerdictRecorded
from missionlog.domain.mission.outcomes import Artifact, Result
from missionlog.domain.mission.rules import amendments, evidence, tasks, waits
from missionlog.domain.mission.state.graph import Task
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.work import Lease
from missionlog.domain.shared.wording import brief

ContentOf = Callable[[Artifact], str | None]


def job_context(mission: Mission, lease: Lease, content_of: ContentOf) -> Context:
    """`content_of` gives the content of each artifact in `artifacts_shown`."""
    context: Context = {
        "goal": mission.spec.goal,
        "kind": mission.spec.kind,
        "rubric": [
            {
                "id": criterion.id,
                "text": criterion.text,
                "check": criterion.check.model_dump() if criterion.check else None,
            }
            for criterion in mission.rubric
        ],
        "iteration": mission.iteration,
        "max_iterations": mission.lifecycle.max_iterations,
        "guidance": mission.judging.guidance,
        "steering": [message.text for message in mission.people.steering],
        "instructions": mission.profile.instructions,
        "metadata": mission.spec.metadata,
        "reply": _last_reply(mission),
    }
    if research := _research(mission):
        context["research"] = research
    if baselines := _baselines(mission):
        context["baselines"] = baselines
    if earlier := mission.start.continues:
        context["continues"] = cast(ToldMission, earlier.model_dump(mode="json"))
    if messages := mission.start.earlier_messages:
        context["earlier_messages"] = [{"author": each.author, "text": each.text} for each in messages]
    if lease.task:
        return _for_task(context, mission, mission.graph.tasks[lease.task], content_of)
    context["tasks"] = [_task(task, content_of) for task in mission.graph.current()]
    context["earlier_guidance"] = [verdict.guidance for verdict in mission.judging.final_verdicts]
    return _for_evaluation(context, mission) if lease.kind == "evaluation" else _for_plan(context, mission)


def artifacts_shown(mission: Mission, lease: Lease) -> list[Artifact]:
    graph = mission.graph
    shown = [graph.tasks[need] for need in graph.tasks[lease.task].needs] if lease.task else graph.current()
    return [artifact for task in shown if task.result for artifact in task.result.artifacts]


def directives(mission: Mission, lease: Lease) -> list[str]:
    """All that people have said to this job, oldest first. The list only grows."""
    own = mission.graph.tasks[lease.task].directives if lease.task else ()
    return [directive.text for directive in sorted((*mission.people.steering, *own))]


def _research(mission: Mission) -> ToldResearch | None:
    findings, research = mission.findings, mission.spec.research
    if not (findings.best and findings.baseline and research):
        return None
    return {
        "direction": research.direction,
        "score_command": research.score,
        "baseline": findings.baseline.score,
        "best": findings.best.score,
        "experiments": [
            {"key": tried.key, "score": tried.measurement.score, "kept": tried.kept, "reason": tried.reason}
            for tried in findings.experiments
        ],
    }


def _baselines(mission: Mission) -> list[ToldBaseline]:
    if not mission.judging.baselines:
        return []
    found = {each.id: mission.judging.baseline_of(each.check) for each in mission.rubric if each.check}
    return [{"id": name, "outcome": each.outcome, "output": each.text} for name, each in found.items() if each]


def _result_of(task: Task, content_of: ContentOf) -> ToldResult | None:
    told = told_result(task.result, content_of) if task.result else None
    if told and task.unverified_citations:
        told["unverified_citations"] = list(task.unverified_citations)
    return told


def told_result(result: Result, content_of: ContentOf) -> ToldResult:
    told = cast(ToldResult, result.model_dump(mode="json"))
    for shown, artifact in zip(told["artifacts"], result.artifacts, strict=True):
        shown["content"] = content_of(artifact)
    return told


def _task(task: Task, content_of: ContentOf) -> ToldTask:
    return {
        "key": task.key,
        "title": task.spec.title,
        "prompt": task.spec.prompt,
        "run": task.spec.run,
        "depends_on": list(task.spec.depends_on),
        "iteration": task.iteration,
        "status": task.status,
        "error": task.error,
        "result": _result_of(task, content_of),
    }


def _for_task(context: Context, mission: Mission, task: Task, content_of: ContentOf) -> Context:
    graph = mission.graph
    recent, needs = [graph.tasks[number] for number in graph.recent], [graph.tasks[number] for number in task.needs]
    assignment = cast(ToldAssignment, task.spec.model_dump(mode="json"))
    assignment["workflow"] = tasks.workflow_of(mission, task)
    return context | {
        "task": assignment,
        "attempt": task.attempts,
        "last_error": task.error,
        "directives": [directive.text for directive in task.directives],
        "done_count": graph.completed,
        "done": [{"key": done.key, "summary": brief(done.result.summary)} for done in recent if done.result],
        "done_omitted": graph.completed - len(recent),
        "dependencies": {need.key: _result_of(need, content_of) for need in needs},
        "signals": dict(mission.people.signals.items()),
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
    return mission.planning.reply


def _verdict(verdict: VerdictRecorded) -> ToldVerdict:
    return {
        "verdict": verdict.verdict,
        "final": verdict.final,
        "explanation": verdict.explanation,
        "guidance": verdict.guidance,
        "criteria": [
            {"id": grade.id, "met": grade.met, "evidence": list(grade.evidence), "output": grade.output}
            for grade in verdict.criteria
        ],
        "demoted": verdict.demoted,
        "iteration": verdict.iteration,
        "job": verdict.job,
        "fingerprint": verdict.fingerprint,
    }


def _check(name: str, found: Finding) -> ToldCheck:
    told: ToldCheck = {"id": name, "met": found.met, "output": found.output}
    if found.tests:
        told["met_at_start"], told["measure_changed"] = found.tests.met_at_start, list(found.tests.measure_changed)
    return told


def _for_plan(context: Context, mission: Mission) -> Context:
    planning = mission.planning
    return context | {
        "verdict": _verdict(mission.verdict) if mission.verdict else None,
        "nudges": planning.nudges,
        "nudge": planning.nudge_reason if planning.nudges else None,
        "max_parallel": mission.spec.max_parallel,
        "allowed_commands": sorted({run for run, _ in planning.host_commands if run}),
    }


def _for_evaluation(context: Context, mission: Mission) -> Context:
    basis = mission.judging.basis
    assert basis
    findings = evidence.findings(mission, basis.checks)
    return context | {
        "checks": [_check(name, found) for name, found in findings.items()],
        "final": basis.idle,
        "may_propose_rubric": basis.idle and amendments.may_propose(mission),
    }
