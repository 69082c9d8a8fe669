"""Verdicts: holding the evaluator's word against the evidence, and what a final one brings about."""

from collections.abc import Mapping
from datetime import datetime

from missionlog.domain.mission import events as e
from missionlog.domain.mission.checks.base import Finding
from missionlog.domain.mission.outcomes import Grade, InformedJudgement, Judgement, Ruling
from missionlog.domain.mission.rules import amendments, evidence, lifecycle, proof, research, stalls
from missionlog.domain.mission.state.judging import Basis
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Invalid
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.wording import brief, counted


def take_judgement(mission: Mission, job: str, judgement: Judgement, now: datetime) -> list[Event]:
    assert mission.judging.basis
    try:
        amendment = amendments.read(mission, judgement)
    except Invalid as fault:
        raise Invalid(str(fault), [e.VerdictUnreadable(job=job, error=str(fault))]) from None
    verdict = _weigh(mission, mission.judging.basis, judgement, reviewed=mission.planning.has_model_task)
    if mission.pause:
        return [e.VerdictHeld(job=job, verdict=verdict, amendment=amendment)]
    return _take_effect(mission, verdict, amendment, now, job)


def release_held(mission: Mission, held: e.VerdictHeld, now: datetime) -> list[Event]:
    assert mission.judging.basis
    final = held.verdict.final and mission.judging.basis.revision == mission.judging.revision
    return _take_effect(mission, held.verdict.model_copy(update={"final": final}), held.amendment, now)


def judge_by_checks(mission: Mission, now: datetime) -> list[Event]:
    """When every criterion has a check and no evaluator is asked, the mission is satisfied unless demoted."""
    judging = mission.judging
    basis = Basis(judging.revision, judging.endings, True, judging.checked or (), judging.checked_files_at)
    verdict = _weigh(mission, basis, Judgement(verdict="satisfied", explanation="Every check passes."), reviewed=False)
    if verdict.demoted:
        failing = [f"Check {grade.id} fails: {_gist(grade)}" for grade in verdict.criteria if not grade.met]
        explanation = "; ".join(failing) or f"{verdict.demoted[0].upper()}{verdict.demoted[1:]}."
        verdict = verdict.model_copy(update={"explanation": explanation, "demoted": None})
    return _take_effect(mission, verdict, None, now)


def _gist(grade: e.Graded) -> str:
    if grade.tests and grade.tests.tally:
        return grade.tests.tally
    return brief((grade.output or "").strip().rpartition("\n")[2])


def _weigh(mission: Mission, basis: Basis, judgement: Judgement, *, reviewed: bool) -> e.Verdict:
    """The verdict that the platform stands behind."""
    findings = evidence.findings(mission, basis.checks)
    graded = _grade(mission, findings, judgement)
    faults = _faults(mission, graded, judgement) if judgement.verdict == "satisfied" else []
    if judgement.verdict == "satisfied" and not faults and basis.idle:
        faults = proof.doubts(mission, findings)
    texts = {criterion.id: criterion.text for criterion in mission.rubric}
    failing = [
        f"Check {grade.id} ({texts[grade.id]}) fails:\n{grade.output}"
        for grade in graded
        if not grade.met and grade.output is not None and basis.idle
    ]
    guidance = "\n\n".join(filter(None, [judgement.guidance, *failing]))
    demoted = "; ".join(faults) or None
    return e.Verdict(
        verdict=_ruling(mission, judgement, faults),
        final=basis.idle and basis.revision == mission.judging.revision,
        explanation=judgement.explanation,
        guidance=guidance or (f"Not yet shown: {demoted}." if demoted else ""),
        criteria=tuple(graded),
        demoted=demoted,
        files_at=basis.files_at,
        reviewed=reviewed,
        not_read=judgement.not_read if isinstance(judgement, InformedJudgement) else (),
    )


def _ruling(mission: Mission, judgement: Judgement, faults: list[str]) -> Ruling:
    if faults == [proof.NOTHING_CHANGED] and proof.NOTHING_CHANGED in mission.judging.guidance:
        return "blocked"  # the workers have been told once, so the rubric cannot tell whether anything is left to do
    if judgement.verdict == "failed" and mission.judging.checks_only:
        return "blocked"  # a review only withholds
    return "needs_revision" if faults else judgement.verdict


def _grade(mission: Mission, findings: Mapping[str, Finding], judgement: Judgement) -> list[e.Graded]:
    """A check overrules the evaluator. Without one, a criterion is met only on evidence that the platform can find."""
    grades = {grade.id: grade for grade in sorted(judgement.criteria, key=lambda grade: not grade.met)}
    pointers_of = judgement.pointers if isinstance(judgement, InformedJudgement) else {}
    graded = []
    for criterion in mission.rubric:
        name, pointers = criterion.id, pointers_of.get(criterion.id, ())
        if found := findings.get(name):
            graded.append(e.Graded(id=name, pointers=pointers, **found._asdict()))
        elif grade := grades.get(name):
            met = grade.met and (_is_backed(mission, grade) or any(pointer.confirmed for pointer in pointers))
            graded.append(e.Graded(id=name, met=met, evidence=grade.evidence, pointers=pointers))
        else:
            graded.append(e.Graded(id=name, met=False))
    return graded


def _is_backed(mission: Mission, grade: Grade) -> bool:
    graph = mission.graph
    if mission.spec.kind == "goal" or not graph.tasks:
        return True
    return any(key in graph.newest and graph.named(key).status == "completed" for key in grade.evidence)


def _faults(mission: Mission, graded: list[e.Graded], judgement: Judgement) -> list[str]:
    faults = ["no task completed"] if mission.graph.tasks and not mission.graph.completed else []
    for grade in graded:
        if grade.met:
            continue
        said = [answer.met for answer in judgement.criteria if answer.id == grade.id]
        if grade.output is not None:
            faults.append(f"check {grade.id} fails")
        elif not said:
            faults.append(f"criterion {grade.id} was not graded")
        else:
            faults.append(f"criterion {grade.id} {'cites no completed task' if all(said) else 'is unmet'}")
    return faults


def _take_effect(
    mission: Mission,
    verdict: e.Verdict,
    amendment: e.Amendment | None,
    now: datetime,
    job: str | None = None,
) -> list[Event]:
    revises = verdict.final and verdict.verdict == "needs_revision"
    fingerprint = stalls.fingerprint(mission, verdict.criteria) if revises else ""
    recorded = e.VerdictRecorded(**vars(verdict), iteration=mission.iteration, job=job, fingerprint=fingerprint)
    if not recorded.final:
        return [recorded]
    if recorded.verdict != "needs_revision":
        if amendment and recorded.verdict != "satisfied":
            return [recorded, *amendments.propose(mission, amendment)]
        return [
            recorded,
            *_without(job, lifecycle.end(mission, recorded.verdict, recorded.demoted or recorded.explanation, now)),
        ]
    if mission.iteration >= mission.lifecycle.max_iterations:
        reason = f"the rubric is still unmet after {counted(mission.iteration, 'iteration')}"
        return [recorded, *_without(job, lifecycle.end(mission, "max_iterations", reason, now))]
    if research.is_exhausted(mission):
        reason = f"the rubric is unmet, and {research.STOP_AFTER} experiments in a row brought no gain"
        return [recorded, *_without(job, lifecycle.end(mission, "blocked", reason, now))]
    return [
        recorded,
        e.IterationStarted(iteration=mission.iteration + 1),
        *stalls.of_iterations(mission, recorded),
    ]


def _without(job: str | None, ending: list[Event]) -> list[Event]:
    """The job that brought the verdict is over, so the ending has no need to interrupt it."""
    return [event for event in ending if not (isinstance(event, e.JobInterrupted) and event.job == job)]
