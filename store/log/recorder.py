"""What missionlog adds to the `eventsourcing` recorders. Both databases keep this one contract."""

import asyncio
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from typing import NamedTuple

from eventsourcing.persistence import ApplicationRecorder, Notification, StoredEvent
from sqlalchemy import Connection, Engine

from missionlog.store.tables.schema import EVENTS

EventRow = tuple[str, int, str, bytes]  # stream, version, event name, stored bytes
Blobs = Mapping[tuple[str, str], bytes | None]  # (owner, hash) -> content, or None to delete it

READ_BYTES = 16 * 2**20  # a read of more than one event stays within this
NO_LIMIT = 2**62

CHANGES_AFTER = (
    "SELECT originator_id, max(originator_version), max(place), count(*), sum(size) FROM (SELECT originator_id, "
    f"originator_version, {{position}} AS place, length(state) AS size FROM {EVENTS} WHERE {{position}} > {{value}} "
    "ORDER BY {position} LIMIT {value}) AS stretch GROUP BY 1 ORDER BY 3"
)
# The sum keeps the database from walking the whole log by position, in place of these streams by their ids.
CHANGES_BETWEEN = (
    "SELECT originator_id, max(originator_version), max(place), count(*), 0 FROM (SELECT originator_id, "
    f"originator_version, {{position}} + 0 AS place FROM {EVENTS} WHERE originator_id >= {{value}} AND originator_id < "
    "{value} AND {position} + 0 > {value} ORDER BY place LIMIT {value}) AS stretch GROUP BY 1 ORDER BY min(place)"
)
STREAMS_BETWEEN = (
    f"SELECT originator_id FROM {EVENTS} WHERE originator_id >= {{value}} AND originator_id < {{value}} "
    "AND originator_version = 1 ORDER BY {position}"
)


class AppendOutcome(NamedTuple):
    stale: Sequence[str]  # if there are any, nothing was written
    head: int  # the position of the last event written, or 0


class LogChanges(NamedTuple):
    versions: dict[str, int]  # each stream's newest version in a stretch of the log
    before: dict[str, int]  # and its version before that stretch
    position: int  # the end of the stretch
    at_head: bool
    size: int  # in stored bytes


class LogPage(NamedTuple):
    events: Sequence[Notification]
    end: int  # it leaves out nothing that was asked for up to this position


class Recorder(ApplicationRecorder):
    engine: Engine  # for every table but the events

    @abstractmethod
    def append(
        self, read: Mapping[str, int], rows: Sequence[EventRow], blobs: Blobs, first_position: int = 0
    ) -> AppendOutcome:
        """Write all or nothing, and only if every stream in `read` is still at that version.

        Positions rise in commit order, so a reader that asks for `> last` never skips an event. They leap to
        `first_position`, if that is given.
        """

    async def append_from_loop(
        self, thread: Executor, read: Mapping[str, int], rows: Sequence[EventRow], blobs: Blobs
    ) -> AppendOutcome:
        """As `append`, with all that blocks done on `thread`."""
        return await asyncio.get_running_loop().run_in_executor(thread, self.append, read, rows, blobs)

    @abstractmethod
    def append_in(self, connection: Connection, read: Mapping[str, int], rows: Sequence[EventRow]) -> AppendOutcome:
        """As `append`, in a transaction of `engine` that has written already. Other appends wait until it ends."""

    @abstractmethod
    def identity(self) -> str:
        """A text that stays the same through restarts and crashes, and that differs in a copy of the database."""

    @abstractmethod
    def select_after(self, versions: Mapping[str, int], limit: int = NO_LIMIT) -> list[StoredEvent]:
        """The next `limit` events of each stream, each stream's in order."""

    @abstractmethod
    def select_changes(self, after: int, limit: int) -> LogChanges:
        """Which streams the next `limit` events belong to."""

    @abstractmethod
    def select_changes_between(self, start: str, end: str, after: int, limit: int) -> LogChanges:
        """The same, of the streams from `start` up to but not including `end`. It gives no size."""

    @abstractmethod
    def select_streams(self, start: str, end: str) -> list[str]:
        """The ids from `start` up to but not including `end`, in the order in which the streams began."""

    @abstractmethod
    def changing_schema(self) -> AbstractContextManager[object]:
        """A lock, so that two first starts do not collide."""

    def has_running_server(self) -> bool:
        """Whether a process is known to follow the log."""
        return False

    @abstractmethod
    def create_table(self) -> None: ...

    @abstractmethod
    async def listen(self, on_commit: Callable[[], None]) -> None:
        """Call back, for ever, whenever another process may have appended."""

    @abstractmethod
    def close(self) -> None: ...


def changes_from(rows: Sequence[tuple[str, int, int, int, int]], after: int, limit: int) -> LogChanges:
    """`rows` hold a stream, its newest version and position, and the number and size of its events."""
    position = max((row[2] for row in rows), default=after)
    versions, before = {row[0]: row[1] for row in rows}, {row[0]: row[1] - row[3] for row in rows}
    return LogChanges(versions, before, position, sum(row[3] for row in rows) < limit, sum(row[4] for row in rows))


def lower_limit(limit: int, size: int) -> int | None:
    """A lower limit to try, if the events within this one are too large to be read at once."""
    return max(1, min(limit // 2, limit * READ_BYTES // size)) if limit > 1 and size > READ_BYTES else None
