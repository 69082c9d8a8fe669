"""Reading a session back, with its blobs."""

from datetime import datetime
from typing import NamedTuple

import orjson

from missionlog.domain.mission.session import Entry, EntryRecorded
from missionlog.store.log import codec
from missionlog.store.log.database import Database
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
