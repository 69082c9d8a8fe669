"""Starting a mission, with the files that it is given or with those that an earlier mission has left."""

from functools import partial
from pathlib import Path

from missionlog.commands.handlers import instructions, uploads
from missionlog.commands.handlers.consequences import read_mission
from missionlog.commands.handlers.directories import Directories, NewMission, Start, copy_contents, start_once_ready
from missionlog.commands.handlers.missions import Missions, StartingPoint
from missionlog.commands.messages.missions import ContinueMission, StartMission
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.domain.mission.files import paths
from missionlog.domain.mission.files.changes import FileChange, FileVersion
from missionlog.domain.mission.rules import continuing, files, forks, lifecycle
from missionlog.domain.mission.rules.files import StoredChanges
from missionlog.domain.mission.spec import MissionSpec
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.access import Actor
from missionlog.domain.shared.errors import Conflict
from missionlog.store.blobs import contents
from missionlog.store.log.streams import mission_stream

_NOTHING = StoredChanges((), {})


class Starts:
    def __init__(self, missions: Missions, directories: Directories) -> None:
        self._missions, self._writer, self._directories = missions, missions.writer, directories

    async def start(self, request: Request, command: StartMission) -> Mission:
        if not command.spec.files:
            return await self._missions.start(request, command)
        lifecycle.must_be_allowed(command.spec, request.actor)
        prepare = partial(self._with_uploads, request.actor, command.spec)
        return await start_once_ready(self._missions, self._directories, request, prepare)

    async def continue_from(self, request: Request, command: ContinueMission) -> Mission:
        earlier = await self._missions.read(request.actor, command.mission)
        prepare = partial(self._after, request.actor, earlier, command)
        return await start_once_ready(self._missions, self._directories, request, prepare)

    async def _with_uploads(self, actor: Actor, spec: MissionSpec, new: NewMission) -> Start:
        await self._writer.submit(lambda tx: self._missions.admit(tx, actor, new.id, spec, StartingPoint()))
        directory = (await self._inspect(actor, spec.model_copy(update={"rubric": ()}))).directory
        given = await self._copy_uploads(spec, new)
        path = None
        if directory:
            given = await self._directories.place(new, Path(directory.path), given)
        elif spec.compares_with_start:
            path = await self._directories.make(new, given)
        starting_point = await self._inspect(actor, spec, path)
        found = starting_point.instructions or await instructions.among_given(self._writer.database, new.stream, given)
        starting_point = starting_point._replace(directory=directory, instructions=found)

        def start(tx: Tx) -> Mission:
            started = self._missions.admit(tx, actor, new.id, spec, starting_point)
            return self._missions.open(tx, actor, started, files.given(given))

        return start

    async def _copy_uploads(self, spec: MissionSpec, new: NewMission) -> StoredChanges:
        named = await uploads.named_in(self._writer, new.workspace, spec.files)
        for upload in set(named.values()):
            if not await contents.copy_contents(self._writer.database, upload.owner, new.stream, [upload.content]):
                raise Conflict(f"files: {upload.id} has just been deleted")
        folder = FileVersion(kind="directory", mode=0o755)
        versions = {parent: folder for path in named for parent in paths.parents(path)}
        for path, upload in named.items():
            mode = 0o755 if upload.is_executable else 0o644
            versions[path] = FileVersion(kind="file", mode=mode, size=upload.content.size, sha256=upload.content.sha256)
        pieces = {each.content.sha256: each.content.pieces for each in named.values() if len(each.content.pieces) > 1}
        return StoredChanges([FileChange(path=path, after=versions[path]) for path in sorted(versions)], pieces)

    async def _after(self, actor: Actor, earlier: Mission, command: ContinueMission, new: NewMission) -> Start:
        forks.must_be_allowed(earlier, actor)
        continuing.must_be_continuable(earlier)
        spec = continuing.spec_of(earlier, command.changes)
        lifecycle.must_be_allowed(spec, actor)
        changes = await self._directories.own_changes(earlier)
        continuing.must_keep_its_measure(earlier, spec, changes)
        directory, given = earlier.directory, _NOTHING
        if earlier.has_directory_in_log:
            directory, merges = await self._directories.take_over(new, earlier, earlier.version)
            given = files.as_given(merges)
            await copy_contents(self._writer.database, earlier, new, files.given(given))
            path = await self._directories.make(new, given) if spec.compares_with_start else None
        else:
            path = self._directories.path_of(earlier)
        starting_point = await self._inspect(actor, spec, path)
        found = await instructions.inherited_from(self._writer.database, earlier, starting_point.instructions)
        starting_point = starting_point._replace(directory=directory, instructions=found)
        told = continuing.told_of(earlier, changes)

        def start(tx: Tx) -> Mission:
            read_mission(tx, mission_stream(earlier.workspace, earlier.id))  # it may have been erased meanwhile
            started = self._missions.admit(tx, actor, new.id, spec, starting_point)
            after = {"continues": told, "after_model_task": earlier.planning.has_model_task}
            return self._missions.open(tx, actor, started.model_copy(update=after), files.given(given))

        return start

    async def _inspect(self, actor: Actor, spec: MissionSpec, path: Path | None = None) -> StartingPoint:
        starting_point = await self._missions.inspect(actor, spec, path)
        if starting_point.refusal:
            raise starting_point.refusal
        return starting_point
