"""A guest as the worker. Each step is chosen from the session alone, so it goes on alike after a wait or a crash."""

from itertools import takewhile

from missionlog.agents.environment.base import Environment
from missionlog.agents.environment.host import Host
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.guests.permissions import still_asked
from missionlog.agents.guests.prompter import GuestPrompter
from missionlog.agents.guests.results import result_in
from missionlog.agents.guests.turns import TurnEnd
from missionlog.agents.guests.visit import Visit
from missionlog.agents.job import Job
from missionlog.agents.providers.gateway import Gateway
from missionlog.agents.roles.chat import Chat
from missionlog.agents.roles.verifier import verified
from missionlog.domain.mission.outcomes import Done, Failed, Outcome
from missionlog.domain.mission.session import Entry

_SHORT_OF_A_RESULT = {
    "refusal": "the guest's model declined to go on",
    "max_tokens": "the guest's reply was cut off at its limit",
    "max_turn_requests": "the guest reached its own limit on model calls",
    "cancelled": "the guest cancelled its own turn",
}


async def work(job: Job, gateway: Gateway, host: Host, environment: Environment) -> Outcome:
    guest, chat, context = job.mission.profile.guest_for("worker"), await Chat.of(job, gateway), await job.context()
    assert guest
    prompter = GuestPrompter(chat, context, environment)
    while True:
        visit = Visit(guest, chat, environment, host.config.home)
        if (words := _handed_in(chat, prompter)) is None:
            if waiting := still_asked(job):  # it was stopped while it waited, and could only ask again
                return waiting
            end = await _take_turns(visit, prompter)
            if why := _SHORT_OF_A_RESULT.get(end.stop_reason):
                return Failed(error=why, retry=end.stop_reason != "refusal")
            words = gateway.storable(end.words)
            await chat.add(Entry("note", {"text": "The guest has ended its work.", "result": words, **prompter.stamp}))
        result = await for_jobs.run(job.mission.id, result_in, words, environment, visit.mask)
        if isinstance(result, Failed):
            await chat.add(Entry("note", {"text": f"Its result is not taken, as {result.error}", "result": None}))
            return result
        # A guest that signs in by itself may be the only model that its user has.
        done = Done(result=result) if guest.sign_in else await verified(chat, context, result, environment)
        job.mission = await job.latest()
        if not prompter.unheard():
            return done


def _handed_in(chat: Chat, prompter: GuestPrompter) -> str | None:
    """Its last words, if they ended the work. That outlives a crash, but not a rejection, a conflict or a directive."""
    if prompter.unheard() or prompter.conflicts():
        return None
    for entry in takewhile(lambda entry: entry.kind != "prompt", reversed(chat.entries)):
        if "result" in entry.data:
            stamp = (entry.data.get("job"), entry.data.get("rejections"))
            return entry.data["result"] if stamp == (chat.job.id, chat.job.task.rejections) else None
    return None


async def _take_turns(visit: Visit, prompter: GuestPrompter) -> TurnEnd:
    async with visit.open(prompter.records) as turns:
        news = [turns.running.notice]
        while True:
            text = await prompter.tell(turns.conversation.id, visit.records_folder, news)
            end = await turns.take(text, prompter.has_new_directive)
            # Some guests end their turn when a call is refused, though they could do without it.
            news = turns.permissions.refusals()
            if end and not news and not prompter.unheard():
                return end
