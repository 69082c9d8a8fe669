"""A span of the log, ready to be sent as server-sent events to any number of subscribers."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

import orjson

from missionlog.domain.mission.events import MissionStarted
from missionlog.store.log.cloudevent import MAX_PAYLOAD_BYTES, PUBLIC_KINDS, to_message
from missionlog.store.log.stored import LoggedEvent
from missionlog.store.log.streams import conversation_stream, kind_of, restore_stream, workspace_of

CHUNK_BYTES = 256 * 1024

log = logging.getLogger(__name__)


class Selection(NamedTuple):
    """Empty sets select everything in the workspace."""

    workspace: str
    streams: frozenset[str] = frozenset()
    names: frozenset[str] = frozenset()


# How frames go on the wire. What it makes of one chunk after another must be a valid body.
Coding = Callable[[bytes], bytes]


class Chunk(NamedTuple):
    frames: bytes  # after their coding
    position: int  # nothing that was selected is left up to here


class OutgoingEvent:
    """An event that is encoded once, when the first subscriber wants it."""

    __slots__ = ("_content", "name", "position")

    def __init__(self, stored: LoggedEvent) -> None:
        self.position, self.name = stored.id, stored.topic
        self._content: LoggedEvent | bytes = stored
        if len(stored.state) > MAX_PAYLOAD_BYTES:
            self.frame()  # lets go of the payload

    def frame(self) -> bytes:
        if not isinstance(self._content, bytes):
            try:
                self._content = b"id: %d\ndata: %b\n\n" % (self.position, to_message(self._content))
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                log.error("the event at position %d is damaged, and is not streamed: %r", self.position, error)
                self._content = b""
        return self._content


class EventSpan:
    """The public events with `after < position <= end`."""

    def __init__(self, after: int, end: int, events: Sequence[LoggedEvent]) -> None:
        self.after, self.end, self.size = after, end, 1000
        self._by_workspace: defaultdict[str, list[OutgoingEvent]] = defaultdict(list)
        self._by_stream: defaultdict[str, list[OutgoingEvent]] = defaultdict(list)
        self._started_in: defaultdict[str, list[str]] = defaultdict(list)
        self._chunks: dict[tuple[Selection, int, Coding], Chunk] = {}
        self._chunks_size = 0
        for stored in events:
            stream = str(stored.originator_id)
            if kind_of(stream) in PUBLIC_KINDS:
                outgoing, workspace = OutgoingEvent(stored), workspace_of(stream)
                self._by_workspace[workspace].append(outgoing)
                self._by_stream[stream].append(outgoing)
                self.size += min(len(stored.state), MAX_PAYLOAD_BYTES)
                if stored.topic == MissionStarted.__name__ and (name := _conversation_of(stored)):
                    self._started_in[conversation_stream(workspace, name)].append(stream)

    def missions_started_in(self, conversation: str) -> Sequence[str]:
        return self._started_in.get(conversation, ())

    def chunk(self, selection: Selection, after: int, coding: Coding) -> Chunk:
        """Subscribers with one filter move in step, so they mostly ask for the same chunks."""
        key = (selection, after, coding)
        if (chunk := self._chunks.get(key)) is None:
            frames, position = self._join(selection, after)
            chunk = Chunk(frames and coding(frames), position)
            if self._chunks_size < 2 * self.size:
                self._chunks[key] = chunk
                self._chunks_size += len(chunk.frames) + 200
        return chunk

    def _join(self, selection: Selection, after: int) -> tuple[bytes, int]:
        if selection.streams:
            streams = (*selection.streams, restore_stream(selection.workspace))  # a restore concerns every stream
            events = [event for stream in streams for event in self._by_stream.get(stream, ())]
            events.sort(key=attrgetter("position"))
        else:
            events = self._by_workspace.get(selection.workspace, [])
        frames = bytearray()
        for event in events:
            if event.position > after and (not selection.names or event.name in selection.names):
                frames += event.frame()
                if len(frames) >= CHUNK_BYTES:
                    return bytes(frames), event.position
        return bytes(frames), self.end


def _conversation_of(started: LoggedEvent) -> str | None:
    try:
        name: str | None = orjson.loads(started.state)["data"]["conversation"]
    except (ValueError, KeyError, TypeError):
        return None  # `frame` reports the damage
    return name
