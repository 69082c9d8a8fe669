"""The verifier: a small model that scores a result without having seen how it was made."""

from pydantic import BaseModel, Field

from missionlog.agents.environment import facts
from missionlog.agents.environment.base import Environment
from missionlog.agents.providers.errors import Overflow
from missionlog.agents.roles import briefs
from missionlog.agents.roles.ask import NoAnswer, ask
from missionlog.agents.roles.chat import Chat
from missionlog.agents.roles.records import Records
from missionlog.agents.roles.text import paragraphs, section
from missionlog.domain.mission.context import told_result
from missionlog.domain.mission.context_types import Context
from missionlog.domain.mission.outcomes import Done, Result
from missionlog.domain.mission.rules import tasks
from missionlog.domain.mission.session import Entry

TRIES = 2


class ScoreAnswer(BaseModel):
    shortfall: str = Field(default="", description="What is missing or wrong, and what would mend it")
    score: float = Field(ge=0, le=1)


async def verified(worker: Chat, context: Context, result: Result, environment: Environment) -> Done:
    job = worker.job
    workflow = tasks.workflow_of(job.mission, job.task)
    if workflow is None or tasks.broken_contract(workflow, result):
        return Done(result=result)
    gateway = await worker.gateway.for_role(job.mission.profile, "verifier")
    records = Records(gateway.config)
    records.add("result", briefs.result_shown(told_result(result, lambda artifact: artifact.content)))
    question = paragraphs(
        briefs.project(context, worker.gateway.config, facts.last_told(job) or await environment.facts()),
        section("goal", context["goal"]),
        briefs.assignment(context),
        briefs.directives(job.directives()),
        f"The task's workflow is {workflow}. Score its result.",
    )
    conflicts = sum("conflicts" in entry.data for entry in worker.entries)  # each was followed by a new result
    for number in range(1, TRIES + 1):
        chat = worker.aside(f"verifier-{job.task.rejections + conflicts + 1}.{number}", gateway)
        try:
            answer = await ask(chat, "verifier", question, records, ScoreAnswer)
            return Done(result=result, quality=answer.score, shortfall=answer.shortfall)
        except (NoAnswer, Overflow) as fault:
            last_fault = fault
    # The verifier's fault is not the worker's, so it costs no attempt. Nor does it earn a score.
    await worker.add(Entry("note", {"text": f"The result has no score, as the verifier gave none: {last_fault}"}))
    return Done(result=result)
