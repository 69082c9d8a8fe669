"""When a worker's conversation is full or refused, it is summed up into notes that a new one starts from."""

from itertools import takewhile

from missionlog.agents.providers import web
from missionlog.agents.providers.errors import Overflow
from missionlog.agents.providers.provider import ModelReply, ModelRequest
from missionlog.agents.roles.chat import Chat, reply_entry
from missionlog.agents.roles.replies import calls_in, text_of
from missionlog.agents.roles.text import as_data, clipped, paragraphs, prompt, quoted, section
from missionlog.domain.mission.session import Entry

SHORTEST_CHARS = 2_000
_NO_NOTES = "No notes could be written. Look at the files to see how far you have come."


async def notes_on(chat: Chat, task: str) -> str:
    since_reply = takewhile(lambda entry: entry.kind != "reply", reversed(chat.entries))
    notes = next((entry.data["handover"] for entry in since_reply if "handover" in entry.data), None)
    if notes is None:
        reply = await _ask_for_notes(chat, task)
        notes = text_of(reply_entry(reply).data) or _NO_NOTES
        said = {
            "text": "The conversation can go no further, so it is summed up and a new one begins.",
            "handover": notes,
        }
        await chat.add(Entry("note", said), usage=reply.usage)
    return clipped(notes, chat.gateway.config.page_chars)


async def _ask_for_notes(chat: Chat, task: str) -> ModelReply:
    """It is a call of its own, on a copy that is cut to fit, so it works even when the context has overflowed."""
    gateway = await chat.answering_gateway()
    config = gateway.config
    recorded = await Chat.of(chat.job, chat.gateway)  # with the results that the worker's own has dropped
    log = "\n".join(filter(None, map(_told, recorded.context[1:])))
    room = min(len(log), config.prompt_tokens * 2)
    while True:
        question = paragraphs(
            task,
            quoted("earlier_notes", chat.context[0].data.get("notes")),
            section("log", clipped(log, room)),
            f"Write the notes, in at most {config.page_chars // 10} words.",
        )
        messages = [{"role": "user", "content": chat.gateway.storable(question)}]
        try:
            return await gateway.call(chat.job, ModelRequest(prompt("handover"), messages))
        except Overflow:
            if room < SHORTEST_CHARS:
                raise
            room //= 2


def _told(entry: Entry) -> str:
    data = entry.data
    match entry.kind:
        case "prompt":
            return as_data({"platform": data["text"]})
        case "reply":
            calls = [{call["name"]: call["input"]} for call in calls_in(data)]
            read = web.texts_read(data["content"])
            return as_data({"worker": text_of(data), "calls": calls} | ({"read_on_the_web": read} if read else {}))
        case "tool_result":
            return as_data({"tool": data["name"], "error" if data["is_error"] else "result": data["content"]})
    return ""
