"""The evaluator: it grades the evidence against the rubric."""

from pydantic import BaseModel, Field, ValidationError

from missionlog.agents.environment.host import Host
from missionlog.agents.files.kept_changes import kept_changes
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.job import Job
from missionlog.agents.providers.gateway import Gateway
from missionlog.agents.providers.provider import Block
from missionlog.agents.roles import briefs
from missionlog.agents.roles.ask import Asker, NoAnswer
from missionlog.agents.roles.chat import Chat
from missionlog.agents.roles.eyes import Eyes
from missionlog.agents.roles.pointers import GivenPointer, PointerCheck
from missionlog.agents.roles.records import Records
from missionlog.agents.roles.text import paragraphs, prompt
from missionlog.domain.mission.context_types import Context
from missionlog.domain.mission.outcomes import InformedJudgement, Judgement, Ruling
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.explaining import explain

MAX_NOT_READ = 20  # that are named


class GradedCriterion(BaseModel):
    id: str
    evidence: list[str] = Field(default_factory=list, description="Names of the completed tasks' records that show it")
    pointers: list[GivenPointer] = Field(default_factory=list, description="Where a person can see it for themselves")
    met: bool


class ProposedCriterion(BaseModel):
    text: str
    keep_check_of: str | None = Field(default=None, description="The id of a present criterion whose check it keeps")
    may_change: list[str] = Field(default_factory=list, description="Files of that check's measure that may change")


class VerdictAnswer(BaseModel):
    explanation: str = Field(description="What the evidence shows and what it does not, for the mission's owner")
    criteria: list[GradedCriterion] = Field(description="One for each criterion of the rubric")
    verdict: Ruling
    guidance: str | None = Field(default=None, description="What the next pass should do differently")
    proposed_rubric: list[ProposedCriterion] | None = None
    proposal_evidence: str | None = None


async def evaluate(job: Job, gateway: Gateway, host: Host, ask: Asker) -> Judgement:
    context = await job.context()
    if job.mission.spec.research:
        context["changes"] = await for_jobs.run(job.mission.id, kept_changes, job.mission)
    chat = await Chat.of(job, gateway)
    again = prompt("evaluator_again") if job.mission.judging.unreadable else None
    async with Eyes(job, host, gateway.config, may_run=True) as eyes:
        context["changes"] = eyes.mask.json(context["changes"])
        records = briefs.records_of(context, gateway.config)
        project = briefs.project(context, gateway.config, await host.facts(job))
        question = paragraphs(project, _question(job.mission, context), again)
        answer = await ask(chat, "evaluator", question, records, VerdictAnswer, eyes)
        check = PointerCheck(chat, eyes)
        names = {criterion.id for criterion in job.mission.rubric}
        grades = {grade.id: grade for grade in answer.criteria if grade.id in names}
        pointers = {name: await check.of(grade.pointers) for name, grade in grades.items()}
    proposes = context["may_propose_rubric"] and answer.verdict in ("blocked", "failed")
    rubric = [_criterion(context, proposed) for proposed in answer.proposed_rubric or ()] if proposes else []
    found = {"proposed_rubric": rubric, "pointers": pointers, "not_read": _not_read(context, chat, records)}
    try:
        return InformedJudgement.model_validate(
            answer.model_dump(exclude={"criteria": {"__all__": {"pointers"}}}) | found
        )
    except ValidationError as error:
        raise NoAnswer(f"the verdict is not valid: {explain(error.errors())}") from None


def _not_read(context: Context, chat: Chat, records: Records) -> list[str]:
    """The changed files whose diff was not before it in full."""
    unseen = set(records.not_seen_whole(entry.data["opened"] for entry in chat.context if "opened" in entry.data))
    paths = [
        each["path"] for each in context["changes"] if each["diff"] is None or briefs.DIFF + each["path"] in unseen
    ]
    more = len(paths[MAX_NOT_READ:]) + context["changes_omitted"]
    return paths[:MAX_NOT_READ] + ([f"{more:,} more"] if more else [])


def _question(mission: Mission, context: Context) -> str:
    is_review = context["final"] and mission.planning.has_model_task
    return paragraphs(
        briefs.objective(context),
        briefs.directives(context["steering"]),
        briefs.progress(context),
        prompt("evaluator_goal") if context["kind"] == "goal" else None,
        prompt("evaluator_review") if is_review and mission.spec.review else None,
        None if context["final"] else prompt("evaluator_interim"),
        prompt("evaluator_proposal") if context["may_propose_rubric"] else "Leave proposed_rubric empty.",
        "Give your verdict.",
    )


def _criterion(context: Context, proposed: ProposedCriterion) -> Block:
    """The model names a check and never writes one, so it cannot slip a command in."""
    checks = {criterion["id"]: criterion["check"] for criterion in context["rubric"]}
    if proposed.keep_check_of and proposed.keep_check_of not in checks:
        raise NoAnswer(f"the proposed rubric keeps the check of {proposed.keep_check_of!r}, which is no criterion")
    check = checks.get(proposed.keep_check_of or "")
    if check and "run" in check and proposed.may_change:
        check = {**check, "may_change": list(dict.fromkeys([*check.get("may_change", ()), *proposed.may_change]))}
    return {"text": proposed.text, "check": check}
