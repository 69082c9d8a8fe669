"""One question to a model, which may look at records and files first. Asked again, it goes on from its checkpoint."""

import json
import re
from functools import cache
from typing import Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from missionlog.agents.providers.errors import Overflow, Rejected
from missionlog.agents.providers.provider import Block
from missionlog.agents.providers.storable import storable
from missionlog.agents.roles.chat import Chat, opening, reply_entry, result_entry
from missionlog.agents.roles.eyes import Eyes
from missionlog.agents.roles.records import OpenRecord, Records
from missionlog.agents.roles.replies import CUT_OFF, refusal_of, text_of
from missionlog.agents.roles.text import paragraphs, prompt, section
from missionlog.agents.tools.definitions import ToolError
from missionlog.domain.mission.session import Entry
from missionlog.domain.mission.spec import ModelRole
from missionlog.domain.shared.explaining import explain

Answer = TypeVar("Answer", bound=BaseModel)
READING_TURNS = 20
MAX_TURNS = READING_TURNS + 2
_ENUMS = ("verdict", "size", "workflow")
_FENCED = re.compile(r"^```(?:json)?[ \t\r]*\n(.*)```", re.DOTALL | re.MULTILINE | re.IGNORECASE)


class NoAnswer(Exception):
    """The model replied, but not with what it was asked for."""


@cache
def schema_of(shape: type[BaseModel]) -> Block:
    """Every property is required: a model that skips an optional one cannot go back to it. Reading stays lenient."""
    schema = shape.model_json_schema()
    for part in (schema, *schema.get("$defs", {}).values()):
        part["required"] = list(part["properties"])
    return schema


@cache
def system_for(role: str, shape: type[BaseModel]) -> str:
    """The schema is in the prompt too, as some servers ignore the output format."""
    return paragraphs(prompt(role), prompt("answer_format"), section("schema", json.dumps(schema_of(shape))))


class Asker(Protocol):
    """Puts a role's question to whoever has the role. `ask` is the one for a model."""

    async def __call__(
        self, chat: Chat, role: ModelRole, question: str, records: Records, shape: type[Answer], eyes: Eyes, /
    ) -> Answer: ...


async def ask(
    chat: Chat, role: str, question: str, records: Records, shape: type[Answer], eyes: Eyes | None = None
) -> Answer:
    reply = await converse(chat, system_for(role, shape), question, records, schema_of(shape), eyes)
    return read(final_text(reply), shape)


async def converse(
    chat: Chat, system: str, question: str, records: Records, schema: Block | None = None, eyes: Eyes | None = None
) -> Block:
    """Gives the last reply."""
    text = chat.gateway.storable(paragraphs(records.shown(), question))
    if not chat.context or chat.context[0].data["text"] != text:  # what was recorded answers another question
        await chat.add(opening(text, system, records.tools() + (eyes.tools() if eyes else [])))
    while True:
        if chat.replies:
            last = chat.replies[-1]
            goes_on = chat.unanswered() or chat.results() or last["stop_reason"] == "pause_turn"
            if last["stop_reason"] in CUT_OFF or not goes_on:
                return last
            if len(chat.replies) >= MAX_TURNS:
                raise NoAnswer(f"no answer came in {MAX_TURNS} turns")
        for call in chat.unanswered():
            await chat.add(await _answered(chat, records, eyes, call))
        try:
            reply = await chat.call(schema)
        except (Overflow, Rejected):
            if not chat.replies:
                raise
            # Were the job to fail or wait instead, it would go on with this same conversation for ever.
            raise NoAnswer("the provider took no more of the conversation, so read less before you answer") from None
        await chat.add(reply_entry(reply), usage=reply.usage)


async def _answered(chat: Chat, records: Records, eyes: Eyes | None, call: Block) -> Entry:
    try:
        if chat.is_full or len(chat.replies) >= READING_TURNS:
            raise ToolError("There is no room to read more. Answer now, and say what you could not read.")
        if call["name"] == OpenRecord.tool_name():
            return result_entry(call, records.open(call["input"]), opened=call["input"])
        if eyes is None:
            raise ToolError("There is no such tool.")
        content, more = await eyes.use(call)
        return result_entry(call, content, **more)
    except ToolError as error:
        return result_entry(call, str(error), is_error=True)


def final_text(reply: Block) -> str:
    reason = reply["stop_reason"]
    if reason == "refusal":
        raise NoAnswer(refusal_of(reply))
    if reason in CUT_OFF:
        raise NoAnswer(f"the answer was cut off ({reason}), so it must be shorter, or MISSIONLOG_MAX_TOKENS higher")
    if not (text := text_of(reply).strip()):
        raise NoAnswer(f"the reply holds no answer ({reason})")
    return text


def _lowered(fields: Block) -> Block:
    """The API does not promise the letter case of an enum's value."""
    return fields | {name: fields[name].lower() for name in _ENUMS if isinstance(fields.get(name), str)}


def read(text: str, shape: type[Answer]) -> Answer:
    fenced = None if text.startswith("{") else _FENCED.search(text)
    try:
        return shape.model_validate(storable(json.loads(fenced[1] if fenced else text, object_hook=_lowered)))
    except ValidationError as error:
        raise NoAnswer(f"the answer does not fit its schema: {explain(error.errors())}") from None
    except (ValueError, RecursionError) as error:
        raise NoAnswer(f"the answer is not one JSON object: {error}") from None
