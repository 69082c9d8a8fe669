"""Forking a mission: what is read and copied first, and the one commit that makes the fork."""

from functools import partial
from typing import NamedTuple

from missionlog.commands.handlers.consequences import begin, read_mission
from missionlog.commands.handlers.directories import (
    Directories,
    NewMission,
    Start,
    TakenOver,
    copy_contents,
    start_once_ready,
)
from missionlog.commands.handlers.instructions import inherited_from
from missionlog.commands.handlers.missions import Missions, StartingPoint
from missionlog.commands.messages.missions import ForkMission
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.domain.mission.rules import blobs, forks, lifecycle
from missionlog.domain.mission.session import EntryRecorded, session_of
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.access import Actor
from missionlog.domain.shared.errors import Conflict, Invalid
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.moments import moment_of
from missionlog.store.blobs import contents
from missionlog.store.log import codec
from missionlog.store.log.streams import Stream, mission_stream, session_stream
from missionlog.store.tables import endpoints


class Inheritance(NamedTuple):
    """What the finished tasks left beside the log."""

    sessions: dict[str, list[Event]]
    baseline: bytes | None
    purged: set[str]


class Forks:
    def __init__(self, missions: Missions, directories: Directories) -> None:
        self._missions, self._writer, self._directories = missions, missions.writer, directories

    async def fork(self, request: Request, command: ForkMission) -> Mission:
        now = await self._missions.read(request.actor, command.mission)
        moment = now.version if command.at is None else moment_of(str(command.at), now.version)
        then = await self._writer.repository.as_of(mission_stream(now.workspace, now.id), moment)
        if then.state is None:
            raise Invalid(f"at: the mission had not started at {command.at}")
        prepare = partial(self._prepare, request.actor, command, now, then)
        return await start_once_ready(self._missions, self._directories, request, prepare)

    async def _prepare(self, actor: Actor, command: ForkMission, now: Mission, then: Stream, new: NewMission) -> Start:
        """`now` is the parent as it is, and `then` as it was at the version to go on from."""
        parent, database = then.state, self._writer.database
        forks.must_be_allowed(now, actor)
        spec = forks.spec_of(parent, command.changes)
        lifecycle.must_be_allowed(spec, actor)
        if spec.notify:
            await endpoints.must_exist(database, actor.workspace, spec.notify)
        inherited = await self._inheritance(now, then, new)
        if spec.research:  # it works in worktrees, and on a branch, of its own
            directory, merges = TakenOver(now.directory, [])
        else:
            directory, merges = await self._directories.take_over(new, now, then.version)
        await copy_contents(database, now, new, merges)
        # What a model left later that is not recorded is in the copy too, so the sandbox goes by the parent as it is.
        forked = forks.take_over(parent, then.head, spec, now.planning.has_model_task, inherited.purged)
        if spec.workdir and directory:
            spec = spec.model_copy(update={"workdir": directory.path, "checkout": None})
        starting_point = StartingPoint(directory, inherited.baseline, await inherited_from(database, now))

        def start(tx: Tx) -> Mission:
            read_mission(tx, then.id)  # it may have been erased meanwhile
            started = self._missions.admit(tx, actor, new.id, spec, starting_point)
            told = {"continues": parent.start.continues, "earlier_messages": parent.start.earlier_messages}
            started = started.model_copy(update=told)
            tx.cause = codec.event_id(then.id, then.version)
            fork = begin(
                tx, new.stream, started, lambda _: [forked, *merges], lambda fork: forks.go_on(fork, parent, actor)
            )
            for name, entries in inherited.sessions.items():
                tx.stream(session_stream(new.stream, name), probably_new=True)
                tx.emit(session_stream(new.stream, name), entries)
            return fork

        return start

    async def _inheritance(self, now: Mission, then: Stream, new: NewMission) -> Inheritance:
        """The blobs are copied here, inside the database."""
        parent, database = then.state, self._writer.database
        finished = forks.finished(parent)
        jobs = set() if now.lifecycle.purged else {task.job for task in finished}
        names = {session_stream(then.id, name): name for name in (session_of(parent, job) for job in sorted(jobs))}
        sessions: dict[str, list[Event]] = {}
        artifacts = blobs.artifacts_of(task.result for task in finished)
        wanted = [*artifacts, *filter(None, [parent.start.baseline])]
        for stored in await database.run(database.recorder.select_after, dict.fromkeys(names, 0)):
            record = codec.decode(stored)
            if isinstance(record.event, EntryRecorded) and record.event.job in jobs:
                sessions.setdefault(names[record.stream], []).append(record.event)
                wanted.append(record.event.sha256)
        absent = await contents.copy(database, then.id, new.stream, wanted)
        for sha in sorted(absent):
            if not blobs.is_purged(now, sha):
                raise Conflict(
                    f"blob {sha} of the mission is missing from the store: it has just been purged, or else run "
                    "`missionlog verify --store`"
                )
        baseline = await database.blobs(new.stream, list(filter(None, [parent.start.baseline])))
        return Inheritance(sessions, baseline.get(parent.start.baseline), absent)
