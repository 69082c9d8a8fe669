"""Which events an erasure replaces, and with what."""

from typing import NamedTuple

import sqlalchemy as sql

from missionlog.domain.billing.account import CreditsCharged
from missionlog.domain.conversation import conversation, ownership
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.workspace.audit import FileDownloaded
from missionlog.domain.workspace.workspace import WorkspaceDeleted
from missionlog.store.erasure.replacements import Replacements
from missionlog.store.log import codec, streams, walk
from missionlog.store.log.database import Database
from missionlog.store.log.repository import Repository
from missionlog.store.log.stored import StoredEvent
from missionlog.store.log.streams import Stream

# A conversation counts these, so they keep their types.
_BLANKED_IN_CHAT: dict[str, dict[str, object]] = {
    conversation.ClassificationRequested.__name__: {"text": "", "sender": "", "profile": {}},
    conversation.MessageClassified.__name__: {"fallback": None},
}


class ErasurePlan(NamedTuple):
    replacements: Replacements
    read: dict[str, Stream]  # it holds while these stay as they are


async def for_mission(repository: Repository, own: Stream) -> ErasurePlan:
    """A settled mission gains no session entry and no charge without an event of its own."""
    database, plan = repository.database, ErasurePlan(Replacements(own.id, own.version + 1), {own.id: own})
    mission: Mission = own.state
    await _erase_stream(database, plan, own.id)
    await _erase_under(database, plan, streams.session_stream(own.id, "").removesuffix("/"))
    await _blank_charges(database, plan, mission)

    trail = streams.audit_stream(mission.workspace, mission.id)
    plan.read[trail] = await repository.get(trail)
    for stored in await repository.stored(trail):
        if stored.topic == FileDownloaded.__name__:
            plan.replacements.blank(stored, {"name": ""}, keeps_actor=True)

    if mission.start.conversation:
        chat = streams.conversation_stream(mission.workspace, mission.start.conversation)
        plan.read[chat] = await repository.get(chat)
        await database.run(_erase_lines, database, plan, chat, mission.id)
    return plan


async def for_workspace(repository: Repository, own: Stream) -> ErasurePlan:
    """What is left once its missions have been erased."""
    database, plan = repository.database, ErasurePlan(Replacements(own.id, own.version + 1), {own.id: own})
    name = streams.workspace_of(own.id)
    for stored in await repository.stored(own.id):
        if stored.topic != WorkspaceDeleted.__name__:
            plan.replacements.erase(stored)
    for stream in (streams.schedule_stream(name), streams.audit_stream(name)):
        plan.read[stream] = await repository.get(stream)
        await _erase_stream(database, plan, stream)
    for trail in await database.streams(streams.audit_stream(name) + "/"):
        for stored in await repository.stored(trail):
            plan.replacements.erase_again(stored)
    for chat in await database.streams(streams.conversation_stream(name, "")):
        plan.read[chat] = await repository.get(chat)
        for stored in await repository.stored(chat):
            _erase_line(plan, stored)
    return plan


async def _erase_stream(database: Database, plan: ErasurePlan, stream: str) -> None:
    await _erase_between(database, plan, stream, stream + " ")  # no name holds a space, or anything below it


async def _erase_under(database: Database, plan: ErasurePlan, prefix: str) -> None:
    await _erase_between(database, plan, prefix + "/", prefix + "0")  # "0" follows "/"


async def _erase_between(database: Database, plan: ErasurePlan, start: str, end: str) -> None:
    async for page in walk.pages(database, end, start):
        for stored in page:
            plan.replacements.erase(stored)


async def _blank_charges(database: Database, plan: ErasurePlan, mission: Mission) -> None:
    """A task's key is the only text that an account holds."""
    if mission.spending.metered:
        events = walk.events
        query = sql.select(events).where(
            events.c.originator_id == streams.account_stream(mission.workspace),
            events.c.topic == CreditsCharged.__name__,
            walk.place_in_state(database, b'"mission":"%s"' % mission.id.encode()) > 0,
        )
        for row in await database.query(query):
            plan.replacements.blank(StoredEvent(*row), {"key": None})


def _erase_lines(database: Database, plan: ErasurePlan, chat: str, mission_id: str) -> None:
    lines = database.recorder.select_events(chat)
    for version in ownership.versions_about(mission_id, (codec.decode(stored).event for stored in lines)):
        _erase_line(plan, lines[version - 1])


def _erase_line(plan: ErasurePlan, stored: StoredEvent) -> None:
    if stored.topic in _BLANKED_IN_CHAT:
        plan.replacements.blank(stored, _BLANKED_IN_CHAT[stored.topic])
    else:
        plan.replacements.erase(stored)
