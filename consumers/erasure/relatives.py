"""The missions that hold another's text or use its directory."""

import asyncio
import re
from collections.abc import Iterator
from typing import Any

import orjson
import sqlalchemy as sql

from missionlog.commands.handlers.missions import MISSION_ID
from missionlog.domain.conversation.ownership import runs_that_may_quote
from missionlog.domain.mission import events as e
from missionlog.domain.mission.state.mission import Mission
from missionlog.store.log import codec
from missionlog.store.log.database import Database
from missionlog.store.log.repository import Repository
from missionlog.store.log.streams import conversation_stream, mission_stream, subject_of
from missionlog.store.log.walk import events, place_in_state, under

_NAME_THEIR_SOURCE = [e.MissionStarted.__name__, e.MissionForked.__name__, e.MissionErased.__name__]


def made_from(mission: Mission) -> str | None:
    """A fork of a continuation has a parent, and its parent's `continues` too."""
    fork, continues = mission.lifecycle.fork, mission.start.continues
    return fork.parent if fork else continues.id if continues else None


async def copies_of(repository: Repository, workspace: str, mission_id: str) -> list[Mission]:
    """The runs that were told its chat lines, and all forks and continuations, also beyond one that is erased."""
    found = dict.fromkeys(await _quoting_runs(repository, workspace, mission_id))
    sources = [mission_id, *found]
    while sources:
        source = sources.pop()
        for name, data in await _mentions(repository.database, workspace, source):
            named = (data.get("parent"), data.get("made_from"), (data.get("continues") or {}).get("id"))
            if source in named and name not in found:
                found[name] = None
                sources.append(name)
    streams = [await repository.get(mission_stream(workspace, name)) for name in reversed(found)]
    return [stream.state for stream in streams if stream.state]


async def _quoting_runs(repository: Repository, workspace: str, mission_id: str) -> list[str]:
    mission: Mission | None = (await repository.get(mission_stream(workspace, mission_id))).state
    if not mission or not mission.start.conversation:
        return []
    stored = await repository.stored(conversation_stream(workspace, mission.start.conversation))
    lines = await asyncio.to_thread(lambda: [codec.decode(each).event for each in stored])
    quoting = []
    for name, quotable in runs_that_may_quote(mission_id, lines).items():
        run: Mission | None = (await repository.get(mission_stream(workspace, name))).state
        if run and not quotable.isdisjoint(run.start.earlier_messages):
            quoting.append(name)
    return quoting


async def directories_to_remove(repository: Repository, mission: Mission) -> list[str]:
    """The names under `work/` that no mission needs once this one is erased.

    A directory that is not in the log is shared with continuations, and goes with the last mission that uses it.
    """
    if mission.has_directory_in_log:
        return [mission.id]
    assert mission.directory
    names = []
    for name in {mission.id, *re.findall(f"/work/({MISSION_ID})", mission.directory.path)}:
        maker = await repository.get(mission_stream(mission.workspace, name))
        users = {
            user
            for user, data in await _mentions(repository.database, mission.workspace, name)
            if f"/work/{name}" in (data.get("directory") or {}).get("path", "")
        }
        if users <= {mission.id} and (name == mission.id or maker.is_erased):
            names.append(name)
    return sorted(names)


async def _mentions(database: Database, workspace: str, mission_id: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each mission that has the id in such an event, with the event's data."""
    query = sql.select(events.c.originator_id, events.c.state).where(
        under(events.c.originator_id, f"mission/{workspace}"),
        events.c.topic.in_(_NAME_THEIR_SOURCE),
        place_in_state(database, mission_id.encode()) > 0,
    )
    return ((subject_of(stream), orjson.loads(state)["data"]) for stream, state in await database.query(query))
