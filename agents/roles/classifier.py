"""The classifier: how much work a plain chat message asks for."""

import asyncio

from pydantic import BaseModel

from missionlog.agents.environment.host import Host
from missionlog.agents.job import Classification
from missionlog.agents.providers.errors import Stop
from missionlog.agents.providers.gate import charge_with_outcome
from missionlog.agents.providers.gateway import Gateway
from missionlog.agents.providers.provider import ModelRequest
from missionlog.agents.roles import briefs
from missionlog.agents.roles.ask import NoAnswer, final_text, read, schema_of, system_for
from missionlog.agents.roles.chat import reply_entry
from missionlog.agents.roles.text import clipped, paragraphs, section
from missionlog.domain.mission.outcomes import Classified, Failed, Size, Wait
from missionlog.domain.shared.wording import brief

EARLIER_MESSAGES = 4  # enough to size a follow-up such as "now do that for the other three"
TIME_TO_FINISH_S = 3  # it ends itself this long before its deadline, so that its usage is billed with its outcome


class SizeAnswer(BaseModel):
    size: Size


async def classify(job: Classification, gateway: Gateway, host: Host) -> Classified | Failed:
    """It has no session: a classification that is lost is not asked for again."""
    earlier = [{"author": each.author, "text": brief(each.text, 500)} for each in job.earlier_messages]
    message = paragraphs(
        briefs.environment(await host.facts_for_message(job)),
        briefs.earlier_messages(earlier[-EARLIER_MESSAGES:]),
        section("message", clipped(job.request.text, gateway.config.page_chars)),
    )
    request = ModelRequest(
        system_for("classifier", SizeAnswer),
        [{"role": "user", "content": gateway.storable(f"{message}\n\nGive its size.")}],
        schema=schema_of(SizeAnswer),
    )
    try:
        async with asyncio.timeout((job.lease.deadline - job.now()).total_seconds() - TIME_TO_FINISH_S):
            reply = await gateway.call(job, request)
        charge_with_outcome(job, reply.usage)
        return Classified(size=read(final_text(reply_entry(reply).data), SizeAnswer).size)
    except NoAnswer as fault:
        return Failed(error=str(fault))
    except TimeoutError:
        return Failed(error="the classifier did not answer in time")
    except Stop as stop:
        if isinstance(stop.outcome, Wait):  # a person is waiting for the answer
            return Failed(error=f"it would have had to wait for {stop.outcome.reason}")
        raise
