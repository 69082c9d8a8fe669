"""When the rubric is the fault: the evaluator proposes another, and a person answers."""

from datetime import datetime

from missionlog.domain.mission import events as e
from missionlog.domain.mission.outcomes import Judgement
from missionlog.domain.mission.rules import lifecycle
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.access import Actor
from missionlog.domain.shared.errors import Conflict, Invalid
from missionlog.domain.shared.event import Event

MAX_ACCEPTED = 2


def may_propose(mission: Mission) -> bool:
    return mission.spec.kind == "mission" and len(mission.judging.amendments) < MAX_ACCEPTED


def read(mission: Mission, judgement: Judgement) -> e.Amendment | None:
    """The proposal in an evaluator's answer, if it is one."""
    rubric = judgement.proposed_rubric
    if judgement.verdict not in ("blocked", "failed") or not may_propose(mission):
        return None
    if not rubric or rubric == mission.rubric:
        return None
    present = [criterion.check.without_allowances() for criterion in mission.rubric if criterion.check]
    for criterion in rubric:
        # A new `unchanged` check would have no record of the files at the start to compare with.
        if criterion.check and criterion.reads_files and criterion.check.without_allowances() not in present:
            raise Invalid(
                f"proposed_rubric {criterion.id}: a proposal cannot add or alter a run or unchanged check, "
                "apart from its may_change"
            )
    return e.Amendment(rubric=rubric, evidence=judgement.proposal_evidence or judgement.explanation)


def propose(mission: Mission, amendment: e.Amendment) -> list[Event]:
    proposal_id = f"r{len(mission.judging.final_verdicts) + 1}"
    return [
        e.RubricProposed(rubric=amendment.rubric, evidence=amendment.evidence, proposal_id=proposal_id),
        e.MissionPaused(reason="rubric_proposal", detail="the evaluator proposes another rubric"),
    ]


def accept(mission: Mission, actor: Actor, proposal_id: str | None) -> list[Event]:
    actor.must_own(mission.start.owner, "accept a rubric")
    proposal = _waiting(mission, proposal_id)
    return [e.RubricAccepted(rubric=proposal.rubric, by=actor.name), e.MissionResumed()]


def reject(mission: Mission, reason: str, proposal_id: str | None, now: datetime) -> list[Event]:
    _waiting(mission, proposal_id)
    held = mission.verdict
    assert held and held.verdict != "needs_revision"
    why = f"{held.explanation} The proposed rubric was rejected" + (f": {reason}" if reason else ".")
    return [e.RubricRejected(reason=reason), *lifecycle.end(mission, held.verdict, why.strip(), now)]


def _waiting(mission: Mission, proposal_id: str | None) -> e.RubricProposed:
    proposal = mission.judging.proposal
    if proposal is None:
        raise Conflict("no rubric proposal is waiting")
    if proposal_id not in (None, proposal.proposal_id):
        raise Conflict(f"proposal {proposal_id} is not the one that is waiting; read {proposal.proposal_id} first")
    return proposal
