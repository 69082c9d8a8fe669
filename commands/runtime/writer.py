"""Group commit: one writer a process decides all waiting commands, and appends their events at once."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

from missionlog.commands.runtime.batch import Batch, NotLoaded, Tx
from missionlog.domain.shared.access import PLATFORM
from missionlog.domain.workspace.settings import NO_LIMITS
from missionlog.store.errors import Unavailable, Uncertain
from missionlog.store.log.codec import TokenUsed
from missionlog.store.log.database import Database
from missionlog.store.log.follower import Follower
from missionlog.store.log.recorder import AppendOutcome
from missionlog.store.log.repository import Repository
from missionlog.store.log.streams import STORE_STREAM, Stream

T = TypeVar("T")
Clock = Callable[[], datetime]

MAX_COMMANDS = 256
MAX_BATCH_BYTES = 16 * 2**20  # a batch takes no more commands once it holds this much
RETRY_S = 0.2
OUTAGE_LASTS_S = 2  # after the last failure; with nothing left to write, no success would end it

log = logging.getLogger(__name__)


class Claimer(Protocol):
    """Claims jobs in the very commit that makes them due, which saves a round trip for each."""

    def claim(self, batch: Batch) -> Callable[[], None]:
        """Add claims to the batch, and give what is to be called if it commits."""


class QueuedCommand(NamedTuple):
    decide: Callable[[Tx], Any]
    actor: str
    correlation: str
    token: TokenUsed | None
    answer: asyncio.Future[Any]
    releases: list[Callable[[], None]]  # of the streams that were loaded for it

    def settle(self, value: Any, error: Exception | None = None) -> None:
        while self.releases:
            self.releases.pop()()
        if self.answer.cancelled():
            return
        if error:
            self.answer.set_exception(error)
        else:
            self.answer.set_result(value)


class Writer:
    def __init__(self, database: Database, repository: Repository, follower: Follower, clock: Clock) -> None:
        self.database, self.repository, self.clock = database, repository, clock
        self.follower = follower
        self.default_limits = NO_LIMITS
        self.claimer: Claimer | None = None
        # Each is shown the committed state of every stream that a batch read, however the batch ended.
        self.listeners: list[Callable[[Stream], None]] = []
        self.on_commit: list[Callable[[Batch], None]] = []  # each is shown every batch that wrote events
        self._queue: deque[QueuedCommand] = deque()
        self._work = asyncio.Event()
        self._behind: set[str] = set()
        self._restores = Stream(STORE_STREAM)  # each commit checks that there has been no other
        self._loads: set[asyncio.Task[None]] = set()
        self._outage, self._outage_until = "", 0.0

    def submit(
        self, decide: Callable[[Tx], T], actor: str = PLATFORM, correlation: str = "", token: TokenUsed | None = None
    ) -> asyncio.Future[T]:
        """The answer comes after the commit. So does a refusal, which may have rested on stale state."""
        answer = asyncio.get_running_loop().create_future()
        self._queue.append(QueuedCommand(decide, actor, correlation, token, answer, []))
        self._work.set()
        return answer

    def poke(self) -> None:
        """Give the claimer a turn, though no command waits."""
        self._work.set()

    async def run(self) -> None:
        try:
            while True:
                if not self._queue:
                    await self._work.wait()
                self._work.clear()
                await self._write_one_batch()
        except asyncio.CancelledError:
            for load in self._loads:
                load.cancel()
            raise

    async def _write_one_batch(self) -> None:
        batch = Batch(self._committed, self.clock(), self._restores.generation, self.default_limits)
        decided = self._decide(batch)
        try:
            start_jobs = self.claimer.claim(batch) if self.claimer else None
            appended = await self._append(batch)
        except Exception as error:  # whatever it is, no command is left without an answer
            if isinstance(error, Unavailable):
                self._report_outage(error)
            else:
                log.exception("a commit broke")
            for command, _, _ in decided:
                command.settle(None, error)
            await asyncio.sleep(RETRY_S)
            return self._tell(batch.read.values())
        if appended.stale:
            self._queue.extendleft(command for command, _, _ in reversed(decided))
            stale_at = {name: batch.read[name].version for name in appended.stale if name != STORE_STREAM}
            self.load(stale_at, stale_at=stale_at)
            await asyncio.sleep(0)
            return self._tell(batch.read.values())
        for stream in batch.changed.values():
            self.repository.keep(stream)
        if appended.head:
            self._outage_until = 0
            self.follower.wrote(len(batch.rows), appended.head)
        for command, value, refusal in decided:
            command.settle(value, refusal)
        if start_jobs:
            start_jobs()
        for observer in self.on_commit if batch.rows else ():
            observer(batch)
        return self._tell((batch.read | batch.changed).values())

    @property
    def outage(self) -> str | None:
        """Why events cannot be written at present. It may name hosts."""
        return self._outage if time.monotonic() < self._outage_until else None

    def _report_outage(self, error: Unavailable) -> None:
        """Jobs try again in silence, so otherwise a mission would stand still with nothing to say why."""
        if str(error) != self.outage:
            log.warning("%s", error)
        self._outage, self._outage_until = str(error), time.monotonic() + OUTAGE_LASTS_S

    def _committed(self, stream_id: str) -> Stream | None:
        if stream_id in self._behind:
            raise NotLoaded(stream_id)
        return self.repository.cached(stream_id)

    def _decide(self, batch: Batch) -> list[tuple[QueuedCommand, Any, Exception | None]]:
        decided: list[tuple[QueuedCommand, Any, Exception | None]] = []
        waiting: dict[str, list[QueuedCommand]] = {}
        while self._queue and len(decided) < MAX_COMMANDS and batch.size < MAX_BATCH_BYTES:
            command = self._queue.popleft()
            try:
                answer = batch.decide(command.decide, command.actor, command.correlation, command.token)
                decided.append((command, answer, None))
            except NotLoaded as missing:
                self.repository.cache.hold(missing.stream)
                command.releases.append(partial(self.repository.cache.release, missing.stream))
                waiting.setdefault(missing.stream, []).append(command)
            except Exception as error:  # a refusal, or a fault: either way it is this command's alone
                decided.append((command, None, error))
        if waiting:
            self.load(waiting, waiting=waiting)
        return decided

    async def _append(self, batch: Batch) -> AppendOutcome:
        if not batch.read:
            return AppendOutcome((), 0)
        read = {name: stream.version for name, stream in batch.read.items()}
        read[STORE_STREAM] = self._restores.version
        try:
            appended = await self.database.append(read, batch.rows, batch.blobs)
        except Uncertain:
            appended = await self._find_out(batch, read)
        if STORE_STREAM in appended.stale:
            self.repository.cache.forget_all()  # it may hold events that are lost
            self._restores = await self.repository.get(STORE_STREAM)
        return appended

    async def _find_out(self, batch: Batch, read: dict[str, int]) -> AppendOutcome:
        """Append again until the database answers. If the first try landed, that shows as our own event."""
        while True:
            try:
                appended = await self.database.append(read, batch.rows, batch.blobs)
                if appended.stale and batch.rows:
                    stream, version, _, ours = batch.rows[0]
                    if [stored.state for stored in await self.repository.stored(stream, version - 1, 1)] == [ours]:
                        return AppendOutcome((), 0)  # where it landed is left for the follower to find
                return appended
            except Unavailable as error:
                self._report_outage(error)
                if not isinstance(error, Uncertain):
                    while self._queue:  # these have not been tried, so they can be told at once
                        self._queue.popleft().settle(None, error)
                await asyncio.sleep(RETRY_S)

    def _tell(self, streams: Iterable[Stream]) -> None:
        for stream in streams:
            for listener in self.listeners:
                listener(stream)

    def load(
        self,
        stream_ids: Iterable[str],
        waiting: dict[str, list[QueuedCommand]] | None = None,
        stale_at: dict[str, int] | None = None,
    ) -> None:
        """Bring streams up to date beside the writer, so that a cold replay holds up no other command."""
        self._behind.update(stale_at or ())
        task = asyncio.create_task(self._load(list(stream_ids), waiting or {}, stale_at or {}))
        self._loads.add(task)
        task.add_done_callback(self._loads.discard)

    async def _load(
        self, stream_ids: list[str], waiting: dict[str, list[QueuedCommand]], stale_at: dict[str, int]
    ) -> None:
        while True:
            try:
                loaded = await self.repository.refresh(stream_ids)
                break
            except Exception as error:
                while waiting:
                    for command in waiting.popitem()[1]:
                        command.settle(None, error)
                if not isinstance(error, Unavailable):
                    log.exception("loading streams broke")
                    return  # the next command for one of them tries again
                await asyncio.sleep(RETRY_S)
        for name, version in stale_at.items():
            # Stale with nothing newer: the database has lost events that we cached, as after a restore.
            if name in loaded.streams and loaded.streams[name].version == version:
                self.repository.cache.forget(name)
        self._behind.difference_update(loaded.streams)
        for name, commands in waiting.items():
            if name in loaded.faults:
                for command in commands:
                    command.settle(None, loaded.faults[name])
            else:
                self._queue.extend(commands)
        self._tell(loaded.streams.values())
        self._work.set()
