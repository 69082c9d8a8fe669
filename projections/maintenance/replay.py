"""The whole log folded afresh, a range of stream ids at a time. Rebuilding and verifying the views both rest on it."""

from collections.abc import AsyncIterator, Callable, Sequence
from itertools import groupby
from typing import NamedTuple

import sqlalchemy as sql

from missionlog.store.errors import Undecodable
from missionlog.store.log import walk
from missionlog.store.log.database import Database
from missionlog.store.log.stored import StoredEvent
from missionlog.store.log.streams import Stream

Fold = Callable[[Stream, Sequence[StoredEvent]], Stream]
Progress = Callable[[int, int], None]  # the events done, and their total


class ReplayedRange(NamedTuple):
    """Every stream whose id is at least `start`, and below `end`. Stretches leave no id out."""

    start: str
    end: str | None
    streams: dict[str, Stream]
    faults: dict[str, Undecodable]
    position: int  # the streams hold every event up to here, and maybe later ones

    def holds(self, stream_id: str) -> bool:
        return self.start <= stream_id and (self.end is None or stream_id < self.end)

    def rows_in(self, table: sql.Table) -> sql.ColumnElement[bool]:
        """Those of a damaged stream are left out: nothing better than them can be made."""
        within = sql.true() if self.end is None else table.c.stream < self.end
        return (table.c.stream >= self.start) & within & table.c.stream.not_in(self.faults)


async def ranges(
    database: Database, fold: Fold, progress: Progress, end: str | None = None
) -> AsyncIterator[ReplayedRange]:
    done, total = 0, await walk.count(database, end)
    part = ReplayedRange("", None, {}, {}, await database.head())
    before_page = part.position
    async for page in walk.pages(database, end):
        _, _, streams, faults, _ = part
        for name, events in groupby(page, lambda stored: str(stored.originator_id)):
            if name not in faults:
                try:
                    streams[name] = fold(streams.pop(name, Stream(name)), list(events))
                except Undecodable as fault:
                    faults[name] = fault
        if name != part.start:  # the page's last stream may go on, so it begins the next stretch
            following = ReplayedRange(name, None, {}, {}, before_page)
            if name in faults:
                following.faults[name] = faults.pop(name)
            else:
                following.streams[name] = streams.pop(name)
            yield part._replace(end=name)
            part = following
        done += len(page)
        progress(done, max(done, total))
        before_page = await database.head()
    yield part
