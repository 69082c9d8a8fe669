"""Checks, verdicts and the rubric."""

from datetime import datetime

from missionlog.domain.mission import events as e
from missionlog.domain.mission.evolve.changes import Changes, all_checked, folds, freed
from missionlog.domain.mission.state.mission import AcceptedAmendment, Mission


@folds(e.ChecksFinished)
def _checked(m: Mission, event: e.ChecksFinished, at: datetime) -> Changes:
    return {"checked": event.results, "job_failures": 0, **freed(m, event.job)}


def _evaluated(m: Mission, job: str | None) -> Changes:
    return {**freed(m, job), "evaluations": m.evaluations + 1, "unreadable": 0, "job_failures": 0}


@folds(e.VerdictHeld)
def _held(m: Mission, event: e.VerdictHeld, at: datetime) -> Changes:
    return {**_evaluated(m, event.job), "held": event}


@folds(e.VerdictRecorded)
def _judged(m: Mission, event: e.VerdictRecorded, at: datetime) -> Changes:
    changes = _evaluated(m, event.job)
    changes.update(verdict=event, held=None, judged_endings=m.basis.endings if m.basis else m.endings)
    if event.guidance and not event.final:  # the final one's has the failing checks' output, which this one lacks
        standing = m.verdicts_on_rubric[-1].guidance if m.verdicts_on_rubric else ""
        changes["guidance"] = "\n\n".join(filter(None, dict.fromkeys([standing, event.guidance])))
    if event.final:
        changes["guidance"] = event.guidance
        alike = m.final_verdicts and m.final_verdicts[-1].fingerprint == event.fingerprint
        changes.update(final_verdicts=(*m.final_verdicts, event), same_iterations=m.same_iterations + 1 if alike else 1)
    return changes


@folds(e.VerdictUnreadable)
def _unreadable(m: Mission, event: e.VerdictUnreadable, at: datetime) -> Changes:
    return {**_evaluated(m, event.job), "unreadable": m.unreadable + 1, "evaluation_began_at": None}


@folds(e.RubricProposed)
def _rubric_proposed(m: Mission, event: e.RubricProposed, at: datetime) -> Changes:
    return {"rubric_proposal": event}


@folds(e.RubricAccepted)
def _rubric_accepted(m: Mission, event: e.RubricAccepted, at: datetime) -> Changes:
    assert m.rubric_proposal
    return {
        "rubric": event.rubric,
        "checks_only": all_checked(event.rubric),
        "amendments": (
            *m.amendments,
            AcceptedAmendment(m.rubric, m.rubric_proposal, event.by, at, len(m.final_verdicts)),
        ),
        "rubric_proposal": None,
        "verdict": None,  # its grades and guidance are about the old criteria, whose ids the new ones reuse
        "guidance": "",
        "revision": m.revision + 1,
    }


@folds(e.RubricRejected)
def _rubric_rejected(m: Mission, event: e.RubricRejected, at: datetime) -> Changes:
    return {"rubric_proposal": None}
