"""Checking the whole store: every chain, every blob, and the views against a fresh replay."""

from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import sqlalchemy as sql

from missionlog.domain.mission.events import MissionErased
from missionlog.domain.mission.rules import blobs
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.erasure import Erasure, EventErased
from missionlog.domain.shared.event import Event
from missionlog.domain.workspace import server_arguments
from missionlog.domain.workspace.workspace import Workspace, WorkspaceErased
from missionlog.projections.maintenance import projector, replay
from missionlog.store.audit.chain import Chain, apply
from missionlog.store.blobs import contents
from missionlog.store.erasure.proof import ErasureProof
from missionlog.store.erasure.signers import TrustedSigners
from missionlog.store.log import codec, walk
from missionlog.store.log.database import Database
from missionlog.store.log.repository import Repository
from missionlog.store.log.stored import StoredEvent
from missionlog.store.log.streams import Stream, mission_stream, subject_of, workspace_of, workspace_stream

BLOBS_A_READ = 16


class StoreCheck:
    def __init__(self, database: Database, signers: TrustedSigners | None = None) -> None:
        self._database, self._repository = database, Repository(database)
        self._proof = ErasureProof(database, signers or TrustedSigners(database))
        self.events = self.streams = self.blobs = self.erasures = 0
        self._named: dict[tuple[str, str], list[str]] = {}  # by stream and owner, the blobs that are to be checked
        self._contents: defaultdict[str, set[blobs.Content]] = defaultdict(set)  # likewise, by mission, of its files

    async def faults(self, progress: replay.Progress = lambda done, total: None) -> AsyncIterator[str]:
        projector.set_up(self._database)
        shown = await projector.Projector(self._database, self._repository).catch_up()
        async for part in replay.ranges(self._database, self._fold, progress):
            self.streams += len(part.streams)
            for fault in part.faults.values():
                yield str(fault)
            while self._named:
                (stream, owner), named = self._named.popitem()
                async for lost in self._blob_faults(stream, owner, named):
                    yield lost
            while self._contents:
                async for damaged in self._content_faults(*self._contents.popitem()):
                    yield damaged
            if differing := await self._database.transaction(partial(_differing, part)):
                # Beside a running server, the rows of a stream that is being written to may be older or newer.
                moving = await self._database.run(walk.changed_since, self._database, shown)
                for table, name in differing:
                    if name not in moving:
                        why = "its events give other rows" if name in part.streams else "the log has no such stream"
                        yield f"the view {table} differs from a replay for {name}: {why}"

    def _fold(self, stream: Stream, events: Sequence[StoredEvent]) -> Stream:
        chain, state = Chain(stream.id, stream.version, stream.head), stream.state
        for stored in events:
            record = codec.decode(stored)
            chain.extend(stored)
            self._check_erasing(stored, record.event)
            state = apply(state, record)
            if named := blobs.named_by(record.event):
                owner = mission_stream(workspace_of(stream.id), subject_of(stream.id))
                self._named.setdefault((stream.id, owner), []).extend(named)
            if named_contents := blobs.new_contents(record.event, set()):
                self._contents[stream.id].update(named_contents)
            if named := server_arguments.named_by(record.event):
                self._named.setdefault((stream.id, workspace_stream(workspace_of(stream.id))), []).extend(named)
        self.events += len(events)
        return Stream(stream.id, chain.version, state, chain.head)

    def _check_erasing(self, stored: StoredEvent, event: Event) -> None:
        if codec.is_replacement(stored.state) or type(event) is EventErased:
            self._proof.check_replacement(stored)
        if type(event) in (MissionErased, WorkspaceErased):  # `isinstance` is slow on pydantic's classes
            assert isinstance(event, Erasure)
            self._proof.check_erasure(stored, event)
            self.erasures += 1

    async def _blob_faults(self, stream: str, owner: str, named: list[str]) -> AsyncIterator[str]:
        for start in range(0, len(named), BLOBS_A_READ):
            some = named[start : start + BLOBS_A_READ]
            found = await self._database.blobs(owner, some)
            self.blobs += len(found)
            for sha, content in found.items():
                if codec.hash_of(content) != sha:
                    yield f"blob {sha}, which {stream} names, was edited"
            async for fault in self._absence_faults(stream, owner, set(some).difference(found)):
                yield fault

    async def _content_faults(self, stream: str, named: set[blobs.Content]) -> AsyncIterator[str]:
        ordered, absent = sorted(named), set()
        pieces = contents.each_piece(self._database, stream, ordered)
        for content in ordered:
            whole = contents.WholeContent(content)
            for _ in content.pieces:
                sha, piece = await anext(pieces)
                whole.add(piece)
                if piece is None:
                    absent.add(sha)
                    continue
                self.blobs += 1
                if codec.hash_of(piece) != sha:
                    yield f"blob {sha}, which {stream} names, was edited"
            if whole.fault:
                yield f"in {stream}, {whole.fault}"
        async for fault in self._absence_faults(stream, stream, absent):
            yield fault

    async def _absence_faults(self, stream: str, owner: str, absent: set[str]) -> AsyncIterator[str]:
        if absent:
            now = (await self._repository.refresh([owner])).streams.get(owner, Stream(owner))
            if now.is_erased or (isinstance(now.state, Workspace) and now.state.is_erased):
                return  # since its events were read
            for sha in sorted(absent):
                if not isinstance(now.state, Mission) or not blobs.is_purged(now.state, sha):
                    yield f"blob {sha}, which {stream} names, was removed: no purge accounts for that"


def _differing(part: replay.ReplayedRange, connection: sql.Connection) -> list[tuple[str, str]]:
    """Each view and stream whose stored rows are not those that the replay gives."""
    differing = []
    for table, rows_of, _ in projector.VIEWS:
        names = table.c.keys()
        stored: set[tuple[Any, ...]] = set(map(tuple, connection.execute(table.select().where(part.rows_in(table)))))
        replayed = {itemgetter(*names)(row) for stream in part.streams.values() for row in rows_of(stream, 0)}
        differing += sorted({(table.name, row[0]) for row in stored ^ replayed})
    return differing
