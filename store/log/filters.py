"""Narrowing the log down inside the database, which reads an event's bytes far faster than Python parses them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

import sqlalchemy as sql

from missionlog.store.log import codec
from missionlog.store.log.database import Database
from missionlog.store.log.stored import LoggedEvent
from missionlog.store.log.walk import events, place_in_state, position_in

_TIME = b'"time":"'
_ACTOR_FIELDS = (b'"actor":', b'"token_name":')
_SECONDS = len("2030-01-31T12:00:00")


class Stretch(NamedTuple):
    after: int
    stop: int


class RoughMatches:
    """Every event that matches a search, and a few that only nearly do."""

    def __init__(
        self,
        database: Database,
        prefixes: Sequence[str],
        names: Sequence[str],
        actor: str | None,
        since: datetime | None,
        until: datetime | None,
    ) -> None:
        self._database = database
        self._position = position_in(database)

        place_of = partial(place_in_state, database)
        # Times are stored in UTC, where their text sorts as they do.
        time = sql.func.substr(events.c.state, place_of(_TIME) + len(_TIME), _SECONDS, type_=sql.LargeBinary)
        wanted = [sql.or_(*(sql.func.substr(events.c.originator_id, 1, len(start)) == start for start in prefixes))]
        wanted += [events.c.topic.in_(names)] if names else []
        if actor is not None:
            wanted += [sql.or_(*(place_of(field + codec.dumps(actor)) > 0 for field in _ACTOR_FIELDS))]
        wanted += [time >= _written(since)] if since else []
        wanted += [time <= _written(until)] if until else []
        self._query = sql.select(events, self._position).where(*wanted).order_by(self._position)

    async def within(self, stretches: Sequence[Stretch], after: int, stop: int, limit: int) -> list[LoggedEvent]:
        position = self._position
        is_within = sql.or_(*(position.between(max(each.after, after) + 1, min(each.stop, stop)) for each in stretches))
        query = self._query.where(is_within).limit(limit)
        return [LoggedEvent(*row) for row in await self._database.query(query)]


def _written(moment: datetime) -> bytes:
    within_calendar = min(max(moment, datetime(1970, 1, 1, tzinfo=UTC)), datetime(9000, 1, 1, tzinfo=UTC))
    return within_calendar.astimezone(UTC).isoformat()[:_SECONDS].encode()
