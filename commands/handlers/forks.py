"""Forking a mission: what is read and copied first, and the one commit that makes the fork."""

import shutil
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from missionlog.commands.handlers.consequences import begin
from missionlog.commands.handlers.missions import Missions, StartingPoint, new_mission_id
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.domain.mission import events as e
from missionlog.domain.mission.rules import blobs, forks, lifecycle
from missionlog.domain.mission.session import EntryRecorded, session_of
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Conflict, Refusal
from missionlog.domain.shared.event import Event
from missionlog.store.errors import Unavailable
from missionlog.store.log import codec
from missionlog.store.log.streams import Stream, mission_stream, session_stream
from missionlog.store.tables import endpoints

Copy = Callable[[Path, Path, Path], None]  # from, to, and the data directory, which is left out
Holds = Callable[[e.Directory], bool]  # whether this process can see the directory
InPool = Callable[..., Awaitable[Any]]  # runs slow file work on a thread; takes its owner, the function and arguments


class Inheritance(NamedTuple):
    """What the finished tasks left beside the log."""

    sessions: dict[str, list[Event]]
    blobs: dict[str, bytes]
    purged: set[str]


class Forks:
    def __init__(self, missions: Missions, home: Path, volume: str, holds: Holds, copy: Copy, in_pool: InPool) -> None:
        self._missions, self._writer, self._home, self._volume = missions, missions.writer, home, volume
        self._holds, self._copy, self._in_pool = holds, copy, in_pool

    async def fork(self, request: Request, now: Mission, then: Stream, changes: Mapping[str, Any]) -> Mission:
        """`now` is the parent as it is, and `then` as it was at the version to go on from."""
        try:
            return await self._fork(request, now, then, changes)
        except Refusal as refusal:
            return await self._missions.answer(request, partial(_refuse, refusal))  # unless a first try went through

    async def _fork(self, request: Request, now: Mission, then: Stream, changes: Mapping[str, Any]) -> Mission:
        actor, parent = request.actor, then.state
        forks.must_be_allowed(now, actor)
        spec = forks.spec_of(parent, changes)
        lifecycle.must_be_allowed(spec, actor)
        if spec.notify:
            await endpoints.must_exist(self._writer.database, actor.workspace, spec.notify)
        inherited = await self._inheritance(then)
        fork_id = new_mission_id(self._writer.clock())
        stream, copy = mission_stream(actor.workspace, fork_id), self._home / "work" / fork_id
        # Files that a model wrote later are in the copy too, so the sandbox goes by the parent as it is now.
        forked = forks.take_over(parent, then.head, spec, now.planning.has_model_task, inherited.purged)
        if spec.workdir:
            spec = spec.model_copy(update={"workdir": str(copy)})

        def command(tx: Tx) -> Mission:
            starting_point = StartingPoint(directory, inherited.blobs.get(parent.start.baseline))
            started = self._missions.admit(tx, actor, fork_id, spec, starting_point)
            tx.cause = codec.event_id(then.id, then.version)
            fork = begin(tx, stream, started, lambda _: [forked], lambda fork: forks.go_on(fork, parent, actor))
            for content in inherited.blobs.values():
                tx.save_blob(stream, content)
            for name, entries in inherited.sessions.items():
                tx.stream(session_stream(stream, name), probably_new=True)
                tx.emit(session_stream(stream, name), entries)
            return fork

        try:
            directory = await self._in_pool(now.id, self._directory, now, copy)
            fork = await self._missions.answer(request, command)
        except (Refusal, Unavailable):  # nothing was written
            await self._in_pool(now.id, shutil.rmtree, copy, ignore_errors=True)
            raise
        if fork.id != fork_id:  # a retry, whose first try made the fork
            await self._in_pool(now.id, shutil.rmtree, copy, ignore_errors=True)
        return fork

    async def _inheritance(self, then: Stream) -> Inheritance:
        parent, database = then.state, self._writer.database
        finished = forks.finished(parent)
        jobs = {task.job for task in finished}
        names = {session_stream(then.id, name): name for name in (session_of(parent, job) for job in sorted(jobs))}
        sessions: dict[str, list[Event]] = {}
        artifacts = blobs.artifacts_of(task.result for task in finished)
        wanted = [*artifacts, *filter(None, [parent.start.baseline])]
        for stored in await database.run(database.recorder.select_after, dict.fromkeys(names, 0)):
            record = codec.decode(stored)
            if isinstance(record.event, EntryRecorded) and record.event.job in jobs:
                sessions.setdefault(names[record.stream], []).append(record.event)
                wanted.append(record.event.sha256)
        found = await database.blobs(then.id, wanted)
        now = (await self._writer.repository.get(then.id)).state  # read last, as a purge may have come meanwhile
        for sha in wanted:
            if sha not in found and not blobs.is_purged(now, sha):
                raise Conflict(f"blob {sha} of the mission is missing from the store; run `missionlog verify --store`")
        if now.lifecycle.purged:
            sessions, found = {}, {sha: found[sha] for sha in found if sha == parent.start.baseline}
        return Inheritance(sessions, found, set(artifacts).difference(found))

    def _directory(self, parent: Mission, copy: Path) -> e.Directory | None:
        if parent.directory is None or parent.spec.research:  # research works in worktrees, and on a branch, of its own
            return parent.directory
        source = Path(parent.directory.path)
        if not self._holds(parent.directory):
            raise Conflict(
                f"the mission's directory is on volume {parent.directory.volume!r}, and this server is on "
                f"{self._volume!r}; ask a server there to fork it"
            )
        if parent.spec.workdir and not source.is_dir():
            raise Conflict(f"the mission's directory {source} is gone, so it cannot be copied")
        try:
            if source.exists():
                self._copy(source, copy, self._home)
        except (OSError, RecursionError) as error:
            raise Conflict(f"the mission's directory cannot be copied: {error}") from None
        return e.Directory(volume=self._volume, path=str(copy))


def _refuse(refusal: Refusal, tx: Tx) -> NoReturn:
    raise refusal
