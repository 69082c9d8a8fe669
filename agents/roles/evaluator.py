"""The evaluator: it grades the evidence against the rubric."""

from pydantic import BaseModel, Field, ValidationError

from missionlog.agents.job import Job
from missionlog.agents.providers.gateway import Gateway
from missionlog.agents.providers.provider import Block
from missionlog.agents.roles import briefs
from missionlog.agents.roles.ask import NoAnswer, ask
from missionlog.agents.roles.chat import Chat
from missionlog.agents.roles.text import paragraphs, prompt
from missionlog.domain.mission.context_types import Context
from missionlog.domain.mission.outcomes import Judgement, Ruling
from missionlog.domain.shared.errors import explain


class GradedCriterion(BaseModel):
    id: str
    evidence: list[str] = Field(default_factory=list, description="Names of the completed tasks' records that show it")
    met: bool


class ProposedCriterion(BaseModel):
    text: str
    keep_check_of: str | None = Field(default=None, description="The id of a present criterion whose check it keeps")


class VerdictAnswer(BaseModel):
    explanation: str = Field(description="What the evidence shows and what it does not, for the mission's owner")
    criteria: list[GradedCriterion] = Field(description="One for each criterion of the rubric")
    verdict: Ruling
    guidance: str | None = Field(default=None, description="What the next pass should do differently")
    proposed_rubric: list[ProposedCriterion] | None = None
    proposal_evidence: str | None = None


async def evaluate(job: Job, gateway: Gateway) -> Judgement:
    context = await job.context()
    chat = await Chat.of(job, gateway)
    question = paragraphs(_question(context), prompt("evaluator_again") if job.mission.judging.unreadable else None)
    answer = await ask(chat, "evaluator", question, briefs.records_of(context, gateway.config), VerdictAnswer)
    proposes = context["may_propose_rubric"] and answer.verdict in ("blocked", "failed")
    rubric = [_criterion(context, proposed) for proposed in answer.proposed_rubric or ()] if proposes else []
    try:
        return Judgement.model_validate(answer.model_dump() | {"proposed_rubric": rubric})
    except ValidationError as error:
        raise NoAnswer(f"the verdict is not valid: {explain(error.errors())}") from None


def _question(context: Context) -> str:
    return paragraphs(
        briefs.objective(context),
        briefs.directives(context["steering"]),
        briefs.progress(context),
        prompt("evaluator_goal") if context["kind"] == "goal" else None,
        None if context["final"] else prompt("evaluator_interim"),
        prompt("evaluator_proposal") if context["may_propose_rubric"] else "Leave proposed_rubric empty.",
        "Give your verdict.",
    )


def _criterion(context: Context, proposed: ProposedCriterion) -> Block:
    """The model names a check and never writes one, so it cannot slip a command in."""
    checks = {criterion["id"]: criterion["check"] for criterion in context["rubric"]}
    if proposed.keep_check_of and proposed.keep_check_of not in checks:
        raise NoAnswer(f"the proposed rubric keeps the check of {proposed.keep_check_of!r}, which is no criterion")
    return {"text": proposed.text, "check": checks.get(proposed.keep_check_of or "")}
