"""A guest as the planner or the evaluator. It works on a copy of the files that is thrown away."""

import json
import re

from missionlog.agents.environment.host import Host
from missionlog.agents.files.contents import FilesError
from missionlog.agents.guests.visit import Visit
from missionlog.agents.providers.errors import Stop
from missionlog.agents.roles.ask import Answer, NoAnswer, read, system_for
from missionlog.agents.roles.chat import Chat, opening
from missionlog.agents.roles.records import Records
from missionlog.agents.roles.text import paragraphs, prompt
from missionlog.domain.mission.outcomes import Failed
from missionlog.domain.mission.rules import stalls
from missionlog.domain.mission.session import Entry
from missionlog.domain.mission.spec import ModelRole

TRIES = 3  # in one conversation, for an answer that can be read
_OBJECT = re.compile(r"^\{", re.MULTILINE)


async def ask(host: Host, chat: Chat, role: ModelRole, question: str, records: Records, shape: type[Answer]) -> Answer:
    guest = chat.job.mission.profile.guest_for(role)
    assert guest
    try:
        async with host.throwaway(chat.job) as environment:
            visit = Visit(guest, chat, environment, host.config.home)
            return await _answer_of(visit, chat, system_for(role, shape), question, records, shape)
    except FilesError as error:
        raise Stop(Failed(error=f"the guest cannot be given the mission's files: {error}")) from None


async def _answer_of(
    visit: Visit, chat: Chat, role: str, question: str, records: Records, shape: type[Answer]
) -> Answer:
    async with visit.open(records) as turns:
        asked = {
            "question": stalls.digest(paragraphs(records.shown(), question)),
            "conversation": turns.conversation.id,
        }
        was_heard = any(entry.kind != "prompt" for entry in chat.context) and not records.tools()
        if was_heard and asked.items() <= chat.context[0].data.items():
            entry = Entry("prompt", {"text": prompt("guest_answer_now")})
        else:
            text = paragraphs(role, prompt("guest_asked"), records.shown(visit.records_folder), question)
            entry = opening(text, "", (), **asked)
        for _ in range(TRIES):
            await chat.add(entry)
            end = await turns.take(chat.context[-1].data["text"])
            assert end
            try:
                return read(_json_in(chat.gateway.storable(end.words.strip())), shape)
            except NoAnswer as error:
                fault = error
            text = paragraphs(*turns.permissions.refusals(), f"That could not be read, as {fault}.")
            entry = Entry("prompt", {"text": paragraphs(text, prompt("guest_answer_now"))})
        raise fault


def _json_in(words: str) -> str:
    """Coding agents tend to put a sentence around it. The last object that begins a line is the answer."""
    for start in reversed([found.start() for found in _OBJECT.finditer(words)][-20:]):
        try:
            end = json.JSONDecoder().raw_decode(words, start)[1]
        except (ValueError, RecursionError):
            continue
        if not words[end:].lstrip().startswith((",", "]")):  # or it is an item of the answer
            return words[start:end]
    return words
