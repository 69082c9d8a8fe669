"""A transcript as it grows, and the images in it."""

from base64 import b64decode

from missionlog.contracts import models as m
from missionlog.domain.mission.session import session_of
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Conflict, NotFound
from missionlog.projections.queries.shown_entries import show_entry
from missionlog.store.log.database import Database
from missionlog.store.log.sessions import read_new_entries, read_session
from missionlog.store.log.streams import mission_stream


async def page(database: Database, mission: Mission, job: str | None, after: int, limit: int) -> m.EntryPage:
    """`limit` counts the entries of the job's session, which a goal's replies share."""
    session = session_of(mission, job) if job else None
    new = await read_new_entries(database, mission_stream(mission.workspace, mission.id), session, after, limit)
    items = [show_entry(mission, name, recorded) for name, recorded in new.entries if job in (None, recorded.job)]
    return m.EntryPage(items=items, position=new.position, next_cursor=None if new.is_all else str(new.position))


async def media(database: Database, mission: Mission, session: str, number: int, index: int) -> bytes:
    for recorded in await read_session(database, mission_stream(mission.workspace, mission.id), session, number - 1, 1):
        if recorded.entry.data is None:
            raise Conflict("the entry's content was purged")
        for each in recorded.entry.data.get("media", [])[index : index + 1]:
            return b64decode(each["data"])
    raise NotFound(f"entry {number} of session {session!r} has no image or document number {index}")
