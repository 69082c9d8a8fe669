"""The summariser: it tells the owner of an ended mission what came of it."""

from missionlog.agents.environment import facts
from missionlog.agents.environment.host import Host
from missionlog.agents.job import Job
from missionlog.agents.providers.errors import Stop
from missionlog.agents.providers.gateway import Gateway
from missionlog.agents.roles import briefs
from missionlog.agents.roles.ask import NoAnswer, converse, final_text
from missionlog.agents.roles.chat import Chat
from missionlog.agents.roles.text import paragraphs, prompt, quoted
from missionlog.domain.mission.outcomes import Failed, Released, Summary, Wait

WORTH_WAITING_S = 900  # after the mission's end; it is not settled or billed until its summary is written or given up


async def summarise(job: Job, gateway: Gateway, host: Host) -> Summary | Failed:
    """When it fails, the mission keeps its tasks' summaries, joined."""
    context, ending = await job.context(), job.mission.ending
    assert ending
    question = paragraphs(
        briefs.project(context, gateway.config, facts.last_told(job) or await host.facts(job)),
        briefs.objective(context),
        briefs.directives(context["steering"]),
        quoted("ending", ending.reason or ending.status, status=ending.status),
        "Write the summary.",
    )
    chat = await Chat.of(job, gateway)
    try:
        reply = await converse(chat, prompt("summariser"), question, briefs.records_of(context, gateway.config))
        return Summary(text=final_text(reply))
    except NoAnswer as fault:
        return Failed(error=str(fault))
    except Stop as stop:
        if isinstance(stop.outcome, Released):  # nobody can raise the budget of a mission that has ended
            return Failed(error=stop.outcome.reason)
        waited_s = (job.now() - (job.mission.lifecycle.ended_at or job.now())).total_seconds()
        if isinstance(stop.outcome, Wait) and waited_s > WORTH_WAITING_S:
            return Failed(error=f"it waited too long for {stop.outcome.reason}")
        raise
