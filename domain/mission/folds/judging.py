"""Checks, verdicts and the rubric."""

from datetime import datetime

from missionlog.domain.mission import events as e
from missionlog.domain.mission.folds.registry import Folds
from missionlog.domain.mission.rubric import Criterion
from missionlog.domain.mission.state.judging import AcceptedAmendment, Basis, Judging
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.structs import replace

folds = Folds[Judging]()


def all_checked(rubric: tuple[Criterion, ...]) -> bool:
    return all(criterion.check for criterion in rubric)


@folds.on_each(e.IterationStarted, e.TasksPlanned)
def _revised(judging: Judging, event: Event, m: Mission, at: datetime) -> Judging:
    return replace(judging, revision=judging.revision + 1)


@folds.on(e.ObjectiveDeclared)
def _declared(judging: Judging, event: e.ObjectiveDeclared, m: Mission, at: datetime) -> Judging:
    return replace(judging, revision=judging.revision + 1, endings=judging.endings + 1)


@folds.on_each(e.TaskCompleted, e.TaskCancelled, e.TaskSkipped)
def _task_ended(judging: Judging, event: e.TaskEvent, m: Mission, at: datetime) -> Judging:
    return replace(judging, revision=judging.revision + 1, endings=judging.endings + 1, advances=judging.advances + 1)


@folds.on(e.TaskFailed)
def _task_failed(judging: Judging, event: e.TaskFailed, m: Mission, at: datetime) -> Judging:
    return judging if event.retry else _task_ended(judging, event, m, at)


@folds.on(e.MissionSteered)
def _steered(judging: Judging, event: e.MissionSteered, m: Mission, at: datetime) -> Judging:
    return replace(judging, revision=judging.revision + 1, advances=judging.advances + 1, same_iterations=0)


@folds.on(e.MissionResumed)
def _resumed(judging: Judging, event: e.MissionResumed, m: Mission, at: datetime) -> Judging:
    """The checks are run again, as a person may have changed the files meanwhile."""
    return replace(judging, unreadable=0, checked=None, advances=judging.advances + 1, same_iterations=0)


@folds.on(e.JobStarted)
def _job_started(judging: Judging, event: e.JobStarted, m: Mission, at: datetime) -> Judging:
    if event.kind == "checks":
        return replace(judging, checking=judging.revision, checked=None)
    if event.kind == "evaluation":
        checks = judging.checked if judging.checked and judging.checking == judging.revision else ()
        basis = Basis(
            judging.revision, judging.endings, m.is_idle, checks, judging.checked_files_at if checks else None
        )
        return replace(judging, basis=basis, evaluation_began_at=at)
    return judging


@folds.on(e.JobReleased)
def _released(judging: Judging, event: e.JobReleased, m: Mission, at: datetime) -> Judging:
    return replace(judging, evaluation_began_at=None) if m.leases[event.job].kind == "evaluation" else judging


@folds.on(e.ChecksFinished)
def _checked(judging: Judging, event: e.ChecksFinished, m: Mission, at: datetime) -> Judging:
    baselines = judging.baselines + event.baselines
    return replace(judging, checked=event.results, checked_files_at=event.files_at, baselines=baselines)


@folds.on(e.ChecksBaselined)
def _baselined(judging: Judging, event: e.ChecksBaselined, m: Mission, at: datetime) -> Judging:
    return replace(judging, baselines=judging.baselines + event.baselines, baseline_tried=True)


@folds.on(e.JobFailed)
def _job_failed(judging: Judging, event: e.JobFailed, m: Mission, at: datetime) -> Judging:
    return replace(judging, baseline_tried=True) if m.leases[event.job].kind == "baseline" else judging


@folds.on(e.VerdictHeld)
def _held(judging: Judging, event: e.VerdictHeld, m: Mission, at: datetime) -> Judging:
    return replace(judging, evaluations=judging.evaluations + 1, unreadable=0, held=event)


@folds.on(e.VerdictRecorded)
def _judged(judging: Judging, event: e.VerdictRecorded, m: Mission, at: datetime) -> Judging:
    judging = replace(
        judging,
        evaluations=judging.evaluations + 1,
        unreadable=0,
        verdict=event,
        verdict_at=at,
        verdict_version=m.version + 1,
        held=None,
        judged_endings=judging.basis.endings if judging.basis else judging.endings,
    )
    if event.final:
        earlier = judging.final_verdicts
        alike = judging.same_iterations + 1 if earlier and earlier[-1].fingerprint == event.fingerprint else 1
        return replace(judging, guidance=event.guidance, final_verdicts=(*earlier, event), same_iterations=alike)
    if event.guidance:  # the final one's has the failing checks' output, which this one lacks
        standing = judging.verdicts_on_rubric[-1].guidance if judging.verdicts_on_rubric else ""
        return replace(judging, guidance="\n\n".join(filter(None, dict.fromkeys([standing, event.guidance]))))
    return judging


@folds.on(e.VerdictUnreadable)
def _unreadable(judging: Judging, event: e.VerdictUnreadable, m: Mission, at: datetime) -> Judging:
    return replace(
        judging, evaluations=judging.evaluations + 1, unreadable=judging.unreadable + 1, evaluation_began_at=None
    )


@folds.on(e.RubricProposed)
def _rubric_proposed(judging: Judging, event: e.RubricProposed, m: Mission, at: datetime) -> Judging:
    return replace(judging, proposal=event)


@folds.on(e.RubricAccepted)
def _rubric_accepted(judging: Judging, event: e.RubricAccepted, m: Mission, at: datetime) -> Judging:
    """The last verdict goes: its grades and guidance are about the old criteria, whose ids the new ones reuse."""
    assert judging.proposal
    amendment = AcceptedAmendment(judging.rubric, judging.proposal, event.by, at, len(judging.final_verdicts))
    return replace(
        judging,
        rubric=event.rubric,
        checks_only=all_checked(event.rubric),
        amendments=(*judging.amendments, amendment),
        proposal=None,
        verdict=None,
        guidance="",
        revision=judging.revision + 1,
    )


@folds.on(e.RubricRejected)
def _rubric_rejected(judging: Judging, event: e.RubricRejected, m: Mission, at: datetime) -> Judging:
    return replace(judging, proposal=None)


@folds.on(e.MissionEnded)
def _ended(judging: Judging, event: e.MissionEnded, m: Mission, at: datetime) -> Judging:
    return replace(judging, held=None, proposal=None)


@folds.on(e.MissionForked)
def _forked(judging: Judging, event: e.MissionForked, m: Mission, at: datetime) -> Judging:
    last = event.verdicts[-1] if event.verdicts else None
    return replace(judging, verdict=last, final_verdicts=event.verdicts, guidance=last.guidance if last else "")
