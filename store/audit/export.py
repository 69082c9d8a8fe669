"""One mission as a sealed file: its events, its sessions, and after each event the blobs that it names.

The content of a file follows only the first event that names it.
"""

import asyncio
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator, Collection, Iterator
from datetime import datetime
from typing import BinaryIO

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from missionlog.domain.mission.events import MissionErased
from missionlog.domain.mission.rules import blobs
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Erased
from missionlog.domain.shared.fields import within_calendar
from missionlog.store.audit.chain import Chain, apply
from missionlog.store.audit.sealed import Line, SealedReader, Sealer
from missionlog.store.blobs import contents
from missionlog.store.errors import Undecodable
from missionlog.store.log import codec
from missionlog.store.log.cloudevent import TYPE_PREFIX, to_unredacted_cloudevent
from missionlog.store.log.database import Database
from missionlog.store.log.stored import StoredEvent
from missionlog.store.log.streams import session_stream, subject_of, workspace_of

EVENTS_A_READ = 50
_OF_THE_FILE = ("stored", "line", "linehash")


async def write_export(database: Database, mission: str, key: Ed25519PrivateKey, now: datetime) -> AsyncIterator[bytes]:
    """`mission` is the mission's stream id."""
    sealer = Sealer(key, f"/missionlog/{workspace_of(mission)}/exports", subject_of(mission), now)
    written: dict[str, int] = {}
    seen: set[blobs.Content] = set()

    async def rest_of(stream: str) -> AsyncIterator[bytes]:
        select = database.recorder.select_events
        while page := await database.run(lambda: select(stream, gt=written.get(stream, 0), limit=EVENTS_A_READ)):
            for stored in page:
                if codec.is_replacement(stored.state) or stored.topic == MissionErased.__name__:
                    raise Erased("the mission was erased during its export")  # so the file gets no seal
                yield sealer.line(to_unredacted_cloudevent(stored) | {"stored": b64encode(stored.state).decode()})
                event = codec.decode(stored).event
                for sha in blobs.named_by(event):
                    yield await _blob_line(sealer, sha, (await database.blobs(mission, [sha])).get(sha))
                async for sha, piece in contents.each_piece(database, mission, blobs.new_contents(event, seen)):
                    yield await _blob_line(sealer, sha, piece)
            written[stream] = page[-1].originator_version

    yield sealer.first("ExportBegan", stream=mission)
    # The mission again at the end, so that a purge which overtakes the export is in it.
    for stream in (mission, *await database.streams(session_stream(mission, "")), mission):
        async for line in rest_of(stream):
            yield line

    yield sealer.last()


async def _blob_line(sealer: Sealer, sha: str, content: bytes | None) -> bytes:
    if content is None:
        return sealer.own("BlobAbsent", sha256=sha)

    def line() -> bytes:
        encoded = b64encode(content).decode()
        return sealer.own("Blob", sha256=sha, datacontenttype="application/octet-stream", data_base64=encoded)

    return await asyncio.to_thread(line)


class ExportReader:
    """Iterating gives the mission's own events, and raises `Broken` at the first fault."""

    def __init__(self, file: BinaryIO, trusted: Collection[str]) -> None:
        self.file = SealedReader(file, "ExportBegan", "an export", trusted)
        self.mission: Mission | None = None
        self.events = self.blobs = self.purged = 0
        self._unexplained: tuple[int, str] | None = None  # the first absent blob, until a purge accounts for it

    def __iter__(self) -> Iterator[codec.DecodedEvent]:
        lines = iter(self.file)
        seen: set[blobs.Content] = set()
        with self.file.understanding():
            own = session = Chain(self.file.header["stream"])
            for line in lines:
                stored = _stored_event(line)
                record = _with_sound_envelope(codec.decode(stored))
                if record.stream == own.stream:
                    own.extend(stored)
                    self.mission = apply(self.mission, record)
                    yield record
                elif record.stream.startswith(session_stream(own.stream, "")):
                    session = session if session.stream == record.stream else Chain(record.stream)
                    session.extend(stored)
                else:
                    raise Undecodable(f"event {record.id} is not of this mission")
                self.events += 1
                for sha in blobs.named_by(record.event):
                    self._take_blob(sha, next(lines, {}))
                for content in blobs.new_contents(record.event, seen):
                    self._take_content(content, lines)
            if not isinstance(self.mission, Mission):
                raise Undecodable("the export holds no mission")
        if self._unexplained and not self.mission.lifecycle.purged:
            number, sha = self._unexplained
            raise self.file.broken(_removed(sha), number)

    def _take_content(self, content: blobs.Content, lines: Iterator[Line]) -> None:
        whole = contents.WholeContent(content)
        for piece in content.pieces:
            whole.add(self._take_blob(piece, next(lines, {})))
        if whole.fault:
            raise Undecodable(whole.fault)

    def _take_blob(self, sha: str, line: Line) -> bytes | None:
        if line.get("sha256") != sha or self.mission is None:
            raise Undecodable(f"blob {sha} belongs here, and was removed")
        if line["type"] != TYPE_PREFIX + "BlobAbsent":
            if codec.hash_of(content := b64decode(line["data_base64"])) != sha:
                raise Undecodable(f"blob {sha} was edited")
            self.blobs += 1
            return content
        if sha == self.mission.start.baseline:
            raise Undecodable(_removed(sha))
        if not blobs.is_purged(self.mission, sha):
            self._unexplained = self._unexplained or (self.file.number, sha)
        self.purged += 1
        return None


def _removed(sha: str) -> str:
    return f"blob {sha} was removed from the store: it is absent, and no purge accounts for that"


def _with_sound_envelope(record: codec.DecodedEvent) -> codec.DecodedEvent:
    """`codec.decode` takes these on trust, as the store holds only what the writer gave it."""
    if not (isinstance(record.actor, str) and isinstance(record.cause, str | None) and record.time.tzinfo):
        raise Undecodable(f"event {record.id} is damaged: its actor, cause or time is of the wrong type")
    if not all(isinstance(part, str) for part in record.token or ()):
        raise Undecodable(f"event {record.id} is damaged: its token's id or name is not text")
    within_calendar(record.time)
    return record


def _stored_event(line: Line) -> StoredEvent:
    stream, _, version = line["id"].rpartition("/")
    version = version.partition("@")[0]
    stored = StoredEvent(stream, int(version), line["type"].removeprefix(TYPE_PREFIX), b64decode(line["stored"]))
    if codec.is_replacement(stored.state):
        raise Undecodable(f"event {line['id']} was replaced, and an erased mission has no export")
    for name in _OF_THE_FILE:
        del line[name]
    if line != to_unredacted_cloudevent(stored):
        raise Undecodable(f"event {line['id']} was edited: the line and the stored bytes in it disagree")
    return stored
