"""Finding events across missions, and the causes behind one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from missionlog.store.log import codec, search_index
from missionlog.store.log.cloudevent import PUBLIC_KINDS, event_names, to_cloudevent
from missionlog.store.log.database import Database
from missionlog.store.log.filters import RoughMatches
from missionlog.store.log.repository import Repository
from missionlog.store.log.streams import kind_of, workspace_of

SCANNED_A_PAGE = 1_000_000

CloudEvent = dict[str, Any]


class Found(NamedTuple):
    items: list[CloudEvent]
    next_cursor: str | None


@dataclass(frozen=True)
class EventFilter:
    types: Sequence[str] = ()
    actor: str | None = None  # the person named, or the token's name
    since: datetime | None = None
    until: datetime | None = None

    def takes(self, event: CloudEvent) -> bool:
        time = datetime.fromisoformat(event["time"])
        is_theirs = self.actor in (None, event["actor"], event.get("tokenname"))
        return is_theirs and (self.since or time) <= time <= (self.until or time)


def _is_shown(stream: str, workspace: str) -> bool:
    return kind_of(stream) in PUBLIC_KINDS and workspace_of(stream) == workspace


async def page(database: Database, workspace: str, wanted: EventFilter, after: int, limit: int) -> Found:
    """Oldest first. A page looks at a fixed stretch of the log, so it can be short or empty and not be the last."""
    names, head = list(event_names(wanted.types)), await database.head()
    matches = RoughMatches(
        database, [f"{kind}/{workspace}" for kind in PUBLIC_KINDS], names, wanted.actor, wanted.since, wanted.until
    )
    after = await database.skip_gap(after)
    stop, items = min(after + SCANNED_A_PAGE, head), list[CloudEvent]()
    terms = search_index.terms_for(workspace, names, wanted.actor)
    while after < stop:
        stretches, reach = await search_index.stretches(database, terms, after, stop)
        some = await matches.within(stretches, after, reach, limit + 1) if stretches else []
        for stored in some:
            if _is_shown(str(stored.originator_id), workspace) and wanted.takes(event := to_cloudevent(stored)):
                if len(items) == limit:
                    return Found(items, str(after))
                items.append(event)
            after = stored.id
        if len(some) <= limit:
            after = reach
    return Found(items, str(stop) if stop < head else None)


async def causes(repository: Repository, workspace: str, event_id: str | None, limit: int) -> Found:
    """The event, then its cause, and so on back to a request. The cursor is the id of the next."""
    items: list[CloudEvent] = []
    while event_id and len(items) < limit:
        place = codec.place_of(event_id)
        stored = await repository.stored(place[0], place[1] - 1, 1) if place and _is_shown(place[0], workspace) else ()
        if not stored:
            return Found(items, None)
        items.append(to_cloudevent(stored[0]))
        event_id = items[-1].get("causationid")
    return Found(items, event_id)
