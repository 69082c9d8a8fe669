"""Streams folded into state, with a cache that only ever holds what has been committed."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import groupby, takewhile
from typing import NamedTuple

from missionlog.domain.conversation.conversation import MessagesErased
from missionlog.store.audit import chain
from missionlog.store.errors import Undecodable
from missionlog.store.log import codec
from missionlog.store.log.cache import StreamCache
from missionlog.store.log.database import Database
from missionlog.store.log.recorder import NO_LIMIT
from missionlog.store.log.snapshots import Snapshots
from missionlog.store.log.stored import StoredEvent
from missionlog.store.log.streams import Stream

STREAMS_A_QUERY = 500
UNKNOWN_VERSION = 2**62  # for `at_least`, when only the database can tell


class LoadedStreams(NamedTuple):
    streams: dict[str, Stream]
    faults: dict[str, Undecodable]  # one bad stream does not keep the others from loading


def fold(stream: Stream, events: Iterable[StoredEvent]) -> Stream:
    state, version, size = stream.state, stream.version, stream.size
    stored, generations, generation = None, stream.generations, stream.generation
    for stored in events:
        record = codec.decode(stored)
        version, size = version + 1, size + len(stored.state)
        if record.version != version:
            raise Undecodable(f"event {codec.event_id(stream.id, version)} is missing")
        state = chain.apply(state, record)
        if record.generation != generation:
            generation = record.generation
            generations += ((version, generation),)
    if stored is None:
        return stream
    return Stream(stream.id, version, state, codec.hash_in_chain(stored.state), record.correlation, size, generations)


def fold_on(database: Database, stream: Stream, events: Sequence[StoredEvent]) -> Stream:
    """As `fold`, for a state that was made earlier, and so may hold text that has been erased since. This blocks."""
    if stream.version and any(stored.topic == MessagesErased.__name__ for stored in events):
        return fold(Stream(stream.id), database.recorder.select_events(stream.id))
    return fold(stream, events)


class Repository:
    def __init__(self, database: Database, snapshots: Snapshots | None = None) -> None:
        """Without `snapshots`, every stream is replayed from its first event, as a check or a rebuild needs."""
        self.database, self._snapshots = database, snapshots
        self._first_read = snapshots.every if snapshots else NO_LIMIT
        self.cache = StreamCache()
        self.cached = self.cache.get

    def keep(self, stream: Stream) -> Stream:
        known = self.cached(stream.id)
        if known and known.version >= stream.version:
            return known
        self.cache.put(stream)
        if self._snapshots:
            self._snapshots.save_if_due(stream)
        return stream

    async def get(self, stream_id: str) -> Stream:
        """The stream with every event committed so far, by any process."""
        loaded = await self.refresh([stream_id])
        if loaded.faults:
            raise loaded.faults[stream_id]
        return loaded.streams[stream_id]

    async def refresh(self, stream_ids: Sequence[str]) -> LoadedStreams:
        loaded = LoadedStreams({}, {})
        for start in range(0, len(stream_ids), STREAMS_A_QUERY):
            known = {name: self.cached(name) or Stream(name) for name in stream_ids[start : start + STREAMS_A_QUERY]}
            streams, faults = await self.database.run(self._catch_up, known)
            loaded.streams.update({name: self.keep(stream) for name, stream in streams.items()})
            loaded.faults.update(faults)
        return loaded

    async def at_least(self, versions: Mapping[str, int]) -> LoadedStreams:
        """Each stream at that version or a later one, with no query for those that the cache has."""
        fresh = {name: known for name in versions if (known := self.cached(name)) and known.version >= versions[name]}
        loaded = await self.refresh([name for name in versions if name not in fresh])
        return LoadedStreams(fresh | loaded.streams, loaded.faults)

    def _catch_up(self, known: dict[str, Stream]) -> LoadedStreams:
        versions = {name: stream.version for name, stream in known.items()}
        later = self.database.recorder.select_after(versions, self._first_read)
        loaded = LoadedStreams(dict(known), {})
        for name, events in groupby(later, lambda stored: str(stored.originator_id)):
            try:
                loaded.streams[name] = self._brought_up(known[name], list(events))
            except Undecodable as fault:
                loaded.faults[name] = fault
                del loaded.streams[name]
        return loaded

    def _brought_up(self, stream: Stream, events: Sequence[StoredEvent]) -> Stream:
        """`events` are those of the first read. Only a stream that fills it costs further queries."""
        if not self._snapshots or len(events) < self._first_read:
            return fold_on(self.database, stream, events)
        stream = self._snapshots.later_than(stream) or fold_on(self.database, stream, events)
        return fold_on(self.database, stream, self.database.recorder.select_events(stream.id, gt=stream.version))

    async def stored(self, stream_id: str, after: int = 0, limit: int | None = None) -> Sequence[StoredEvent]:
        return await self.database.run(lambda: self.database.recorder.select_events(stream_id, gt=after, limit=limit))

    async def last_event(self, stream_id: str) -> codec.DecodedEvent:
        """Of a stream that has one."""
        [stored] = await self.database.run(lambda: self.database.recorder.select_events(stream_id, desc=True, limit=1))
        return codec.decode(stored)

    async def as_of(self, stream_id: str, moment: int | datetime) -> Stream:
        """The stream as it was at a version or a time."""

        def replay() -> Stream:
            if isinstance(moment, int):
                return fold(Stream(stream_id), self.database.recorder.select_events(stream_id, lte=moment))
            events = self.database.recorder.select_events(stream_id)
            return fold(Stream(stream_id), takewhile(lambda stored: codec.decode(stored).time <= moment, events))

        return await self.database.run(replay)
