"""Reading a session back, with its blobs."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import orjson

from missionlog.domain.mission.session import Entry, EntryRecorded
from missionlog.store.log import codec
from missionlog.store.log.database import Database
from missionlog.store.log.stored import StoredEvent
from missionlog.store.log.streams import session_stream


class RecordedEntry(NamedTuple):
    number: int
    job: str
    time: datetime
    entry: Entry  # its data is None once it has been purged


async def read_session(
    database: Database, mission: str, name: str, after: int = 0, limit: int | None = None
) -> list[RecordedEntry]:
    """`mission` is the mission's stream id."""
    stream = session_stream(mission, name)
    stored = await database.run(lambda: database.recorder.select_events(stream, gt=after, limit=limit))
    return await _with_blobs(database, mission, stored)


class NewEntries(NamedTuple):
    entries: list[tuple[str, RecordedEntry]]  # each with its session's name
    position: int
    is_all: bool


async def read_new_entries(database: Database, mission: str, name: str | None, after: int, limit: int) -> NewEntries:
    """Of one session or all, the next entries that were recorded after a position in the log."""
    prefix = session_stream(mission, "")
    start, end = (prefix + name, prefix + name + "!") if name else (prefix, prefix.removesuffix("/") + "0")
    changes = await database.run(database.recorder.select_changes_between, start, end, after, limit)
    following = await database.run(database.recorder.select_after, changes.before, limit) if changes.before else []
    stored = [each for each in following if each.originator_version <= changes.versions[str(each.originator_id)]]
    order = {stream: place for place, stream in enumerate(changes.versions)}
    stored.sort(key=lambda each: (order[str(each.originator_id)], each.originator_version))
    names = [str(each.originator_id).removeprefix(prefix) for each in stored]
    entries = await _with_blobs(database, mission, stored)
    return NewEntries(list(zip(names, entries, strict=True)), changes.position, changes.at_head)


async def _with_blobs(database: Database, mission: str, stored: Sequence[StoredEvent]) -> list[RecordedEntry]:
    records = [
        (record, record.event) for record in map(codec.decode, stored) if isinstance(record.event, EntryRecorded)
    ]
    blobs = await database.blobs(mission, [event.sha256 for _, event in records])
    return [
        RecordedEntry(
            record.version, event.job, record.time, Entry(event.kind, orjson.loads(blobs.get(event.sha256, b"null")))
        )
        for record, event in records
    ]


async def sessions_of(database: Database, mission: str) -> list[str]:
    """The names of a mission's sessions, in the order in which they began."""
    prefix = session_stream(mission, "")
    return [stream.removeprefix(prefix) for stream in await database.streams(prefix)]
