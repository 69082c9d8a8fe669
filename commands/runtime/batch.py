"""Commands decided in order on tentative state, to be appended in one commit."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, TypeVar

from missionlog.domain.shared.access import PLATFORM
from missionlog.domain.shared.errors import Invalid, Refusal
from missionlog.domain.shared.event import Event
from missionlog.domain.workspace.settings import NO_LIMITS, WorkspaceLimits
from missionlog.store.log import codec
from missionlog.store.log.codec import TokenUsed
from missionlog.store.log.recorder import EventRow
from missionlog.store.log.streams import EVOLVE, Stream, kind_of

T = TypeVar("T")

MAX_COMMAND_BYTES = 512 * 2**20  # PostgreSQL hangs up on a statement of 1 GB


class NotLoaded(Exception):
    """The command needs a stream that is not in memory. It is decided again once that has been loaded."""

    def __init__(self, stream: str) -> None:
        self.stream = stream


class RefusalWithEvents(Exception):
    """Wraps a refusal whose command has written events that must be kept."""

    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


class Batch:
    def __init__(
        self,
        committed: Callable[[str], Stream | None],
        now: datetime,
        generation: int = 0,
        default_limits: WorkspaceLimits = NO_LIMITS,
    ) -> None:
        self.committed, self.default_limits = committed, default_limits
        self.now, self.generation = now, generation
        self.time = now.isoformat()
        self.read: dict[str, Stream] = {}  # as committed; the append checks that each still is
        self.changed: dict[str, Stream] = {}
        self.rows: list[EventRow] = []
        self.blobs: dict[tuple[str, str], bytes | None] = {}
        self.size = 0  # in bytes

    def decide(
        self, command: Callable[["Tx"], T], actor: str = PLATFORM, correlation: str = "", token: TokenUsed | None = None
    ) -> T:
        """Run one command. If it raises, the batch is as it was."""
        tx = Tx(self, actor, correlation, token)
        try:
            answer = command(tx)
        except RefusalWithEvents as recorded:
            self._take(tx)
            raise recorded.refusal from None
        self._take(tx)
        return answer

    def _take(self, tx: "Tx") -> None:
        if tx.size > MAX_COMMAND_BYTES:
            raise Invalid(f"what one command stores is limited to {MAX_COMMAND_BYTES // 2**20} MiB")
        self.size += tx.size
        self.changed |= tx.changed
        self.rows += tx.rows
        self.blobs |= tx.blobs


class Tx:
    """One command's view of the streams. A command may be decided several times, so it has no side effects."""

    def __init__(self, batch: Batch, actor: str, correlation: str, token: TokenUsed | None) -> None:
        self._batch = batch
        self.now = batch.now
        self.default_limits = batch.default_limits  # the host's, for workspaces that have none of their own
        self.actor, self.token = actor, token
        self.correlation = correlation  # if empty, that of the first stream written to goes on
        self.cause: str | None = None
        self.changed: dict[str, Stream] = {}
        self.rows: list[EventRow] = []
        self.blobs: dict[tuple[str, str], bytes | None] = {}
        self.size = 0

    def stream(self, stream_id: str, *, probably_new: bool = False) -> Stream:
        """With `probably_new`, one that is not in memory is taken to be empty, and the append checks the guess."""
        if stream_id in self.changed:
            return self.changed[stream_id]
        batch = self._batch
        if stream_id in batch.changed:
            return batch.changed[stream_id]
        if stream_id not in batch.read:
            stream = batch.committed(stream_id) or (Stream(stream_id) if probably_new else None)
            if stream is None:
                raise NotLoaded(stream_id)
            batch.read[stream_id] = stream
        return batch.read[stream_id]

    def emit(self, stream_id: str, events: Sequence[Event], actor: str | None = None) -> Any:
        """Append events, each caused by the one before, and give the state after them."""
        stream = self.stream(stream_id)
        if not events:
            return stream.state
        state, version, head, size = stream.state, stream.version, stream.head, stream.size
        token = None if actor else self.token  # what the platform adds to a request is not the token's doing
        evolve, now, time, actor = EVOLVE[kind_of(stream_id)], self.now, self._batch.time, actor or self.actor
        correlation = self.correlation = self.correlation or stream.correlation
        generation, generations = self._batch.generation, stream.generations
        if generation:  # the store has been restored
            self._complete_cause()
        if (generation or generations) and generation != stream.generation:
            generations += ((version + 1, generation),)
        for event in events:
            version += 1
            place = codec.event_id(stream_id, version)
            stored = codec.encode(event, place, time, actor, self.cause, correlation, head, token, generation)
            state, head, size = evolve(state, event, now), codec.hash_of(stored), size + len(stored)
            self.cause = codec.event_id(stream_id, version, generation) if generation else place
            self.rows.append((stream_id, version, type(event).__name__, stored))
        self.changed[stream_id] = Stream(stream_id, version, state, head, correlation, size, generations)
        self.size += size - stream.size
        return state

    def _complete_cause(self) -> None:
        """A command names a cause by its stream and version. In a restored store, its id may have a generation too."""
        if self.cause and (place := codec.place_of(self.cause)):
            stream, version = place
            self.cause = codec.event_id(stream, version, self.stream(stream).generation_at(version))

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """If the block is refused, the command goes on as though the block had not run."""
        changed, rows, blobs, cause = dict(self.changed), len(self.rows), dict(self.blobs), self.cause
        try:
            yield
        except Refusal:
            self.changed, self.blobs, self.cause = changed, blobs, cause
            del self.rows[rows:]
            raise

    def save_blob(self, owner: str, content: bytes) -> str:
        sha = codec.hash_of(content)
        self.blobs[owner, sha] = content
        self.size += len(content)
        return sha

    def delete_blob(self, owner: str, sha: str) -> None:
        self.blobs[owner, sha] = None
