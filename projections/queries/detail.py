"""One mission in full. It is read from the aggregate, so it is never behind."""

from collections import Counter
from decimal import Decimal

from missionlog.contracts import models as m
from missionlog.domain.billing import credits
from missionlog.domain.mission.rules import budget, due, tasks
from missionlog.domain.mission.rules.assurance import assurance_of
from missionlog.domain.mission.rules.lifecycle import result_of
from missionlog.domain.mission.rules.research import branch_of
from missionlog.domain.mission.rules.undo import standing_undos
from missionlog.domain.mission.spec import GUEST_ROLES
from missionlog.domain.mission.state.graph import Task
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.wording import brief

EVERY, NEWEST = slice(None), slice(-1, None)


def show(mission: Mission, messages: slice = EVERY) -> m.MissionView:
    """`messages` chooses among the steering messages, and among each task's directives."""
    spec, start = mission.spec, mission.start
    cost = credits.total(mission)
    shown_tasks = [show_task(mission, task, messages) for task in mission.graph.current()]
    return m.MissionView(
        id=mission.id,
        version=mission.version,
        workspace=mission.workspace,
        kind=spec.kind,
        title=mission.title,
        goal=spec.goal,
        rubric=mission.rubric,
        status=mission.status,
        pause_reason=mission.pause.reason if mission.pause else None,
        pause_detail=_pause_detail(mission),
        waiting_for=due.waits_for(mission, mission.updated_at),
        iteration=mission.iteration,
        max_iterations=mission.lifecycle.max_iterations,
        max_parallel=due.parallel_limit(mission),
        budget=mission.spending.token_budget,
        budget_credits=mission.spending.credits_budget,
        strict_budget=spec.strict_budget,
        budget_is_spent=mission.budget_is_spent,
        tokens_used=mission.tokens_used,
        credits=cost,
        known_credits=credits.known_total(mission) if cost is None else cost,
        tasks_running=mission.graph.running,
        planning_credits=credits.overhead(mission),
        guests={role: guest.program for role in GUEST_ROLES if (guest := mission.profile.guest_for(role))},
        reported=_reported(mission),
        estimate=mission.spending.estimate,
        proposal=_proposal(mission) if mission.lifecycle.proposed else None,
        verdict=mission.verdict,
        verdict_version=mission.judging.verdict_version if mission.verdict else None,
        evidence_tasks=_evidence_tasks(mission),
        verdicts=mission.judging.final_verdicts,
        rubric_proposal=mission.judging.proposal,
        amendments=[
            m.AmendmentView(
                verdicts_before=done.verdicts_before,
                before=done.before,
                rubric=done.proposal.rubric,
                evidence=done.proposal.evidence,
                by=done.by,
                at=done.at,
            )
            for done in mission.judging.amendments
        ],
        steering=[message.text for message in mission.people.steering[messages]],
        steering_count=len(mission.people.steering),
        open_approvals=sorted(mission.people.open_approvals),
        refused_hosts=tuple(host for host in mission.people.refused_hosts if host not in mission.allowed_hosts),
        jobs_running=sorted(mission.leases),
        tasks=shown_tasks,
        research=_research(mission),
        result=_result(mission, cost, shown_tasks),
        settled=mission.settled,
        purged=mission.lifecycle.purged,
        undone=tuple(
            m.UndoneView(task=each.key, version=each.version, time=each.at) for each in standing_undos(mission)
        ),
        files_version=max(mission.files.job_changed_at, mission.files.directory_changed_at),
        continues=start.continues.id if start.continues else None,
        forked_from=m.ForkView(id=mission.lifecycle.fork.parent, version=mission.lifecycle.fork.parent_version)
        if mission.lifecycle.fork
        else None,
        owner=start.owner,
        agent=spec.agent,
        conversation=start.conversation,
        priority=spec.priority,
        queue=spec.queue,
        notify=spec.notify,
        workdir=mission.directory.path if mission.directory else None,
        metadata=spec.metadata,
        created_at=mission.created_at,
        updated_at=mission.updated_at,
        ended_at=mission.lifecycle.ended_at,
    )


def show_task(mission: Mission, task: Task, messages: slice = EVERY) -> m.TaskView:
    spec, bill = task.spec, credits.bill(task, mission.terms)
    return m.TaskView(
        number=task.number,
        key=spec.key,
        title=spec.title or spec.key,
        prompt=spec.prompt,
        run=spec.run,
        worker=task.worker,
        workflow=tasks.workflow_of(mission, task),
        iteration=task.iteration,
        status=task.status,
        waiting_for=task.waits_for if task.status == "blocked" else None,
        waiting_until=task.until if task.status == "blocked" else None,
        depends_on=spec.depends_on,
        needs=task.needs,
        layer=task.layer,
        attempts=task.attempts,
        progress=task.progress,
        directives=[directive.text for directive in task.directives[messages]],
        quality=task.quality,
        degraded=task.degraded,
        tokens=task.tokens,
        credits=None if task.unpriced else bill,
        known_credits=bill,
        result=task.result,
        unverified_citations=task.unverified_citations,
        error=task.error,
        started_at=task.started_at,
        ended_at=task.ended_at,
    )


def _reported(mission: Mission) -> m.ReportedSpend | None:
    if not any(guest.sign_in for guest in mission.profile.guests):
        return None
    return m.ReportedSpend(tokens=mission.spending.reported_tokens, credits=mission.spending.reported_cost)


def _pause_detail(mission: Mission) -> str | None:
    """The budget may have been changed since the pause."""
    if mission.pause is None:
        return None
    return budget.describe(mission) if mission.pause.reason == "budget" else mission.pause.detail


def _evidence_tasks(mission: Mission) -> dict[str, int]:
    """A key meant the last task with it that had ended by the verdict, or failing that, the first with it."""
    verdict, at = mission.verdict, mission.judging.verdict_at
    cited = {key for grade in verdict.criteria for key in grade.evidence} if verdict else set()
    meant: dict[str, int] = {}
    for task in mission.graph if cited else ():
        had_ended = task.ended_at is not None and (at is None or task.ended_at <= at)
        if task.key in cited and (had_ended or task.key not in meant):
            meant[task.key] = task.number
    return meant


def _proposal(mission: Mission) -> m.Proposal:
    to_run = [task.spec for task in mission.graph if task.is_open]
    return m.Proposal(
        agents=len(to_run),
        most_at_once=min(mission.graph.chains(), due.parallel_limit(mission), len(to_run)),
        credits=mission.spending.standing_estimate,
        tasks=to_run,
    )


def _result(mission: Mission, cost: Decimal | None, shown_tasks: list[m.TaskView]) -> m.ResultView | None:
    if not mission.ending or not mission.lifecycle.ended_at:
        return None
    result = result_of(mission, mission.lifecycle.ended_at)  # tasks that were running at a cancel have reported since
    return m.ResultView(
        reason=mission.ending.reason,
        duration_s=result.duration_s,
        summary=mission.lifecycle.synthesis or result.summary,
        artifacts=result.artifacts,
        tokens=result.tokens,
        credits=cost,
        quality=result.quality,
        assurance=assurance_of(mission),
        tasks=[
            m.TaskResultView(
                key=task.key,
                status=task.status,
                duration_s=(task.ended_at - task.started_at).total_seconds()
                if task.ended_at and task.started_at
                else None,
                summary=brief(task.result.summary) if task.result else task.error or "",
                artifacts=Counter(artifact.type for artifact in task.result.artifacts) if task.result else {},
                tokens=task.tokens,
                credits=task.credits,
                quality=task.quality,
            )
            for task in shown_tasks
        ],
    )


def _research(mission: Mission) -> m.ResearchView | None:
    if not mission.spec.research:
        return None
    return m.ResearchView(
        **vars(mission.spec.research),
        branch=branch_of(mission),
        baseline=mission.findings.baseline,
        best=mission.findings.best,
        experiments=mission.findings.experiments,
    )
