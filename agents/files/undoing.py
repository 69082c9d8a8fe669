"""Taking a mission's changes out of its directory, and putting them back, at a person's request."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

from missionlog.agents.files.contents import FilesError
from missionlog.agents.files.recorded_files import MergeOrigin, RecordedFiles
from missionlog.agents.workplaces.recorder import DirectoryRecorder
from missionlog.commands.handlers.consequences import read_mission
from missionlog.commands.messages.undo import UndoChanges
from missionlog.commands.runtime import requests
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.commands.runtime.writer import Writer
from missionlog.contracts.models import UndoResult
from missionlog.domain.mission.files.changes import FileConflict, is_directory
from missionlog.domain.mission.rules import undo as rules
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Conflict, Invalid
from missionlog.projections.queries.file_history import FileHistory, file_history
from missionlog.store.log.streams import mission_stream

MOST_PATHS = 100
MOST_CONFLICTS = 20
OpenFiles = Callable[[Mission], Awaitable[RecordedFiles]]


async def undo(writer: Writer, open_files: OpenFiles, data: Path, request: Request, command: UndoChanges) -> UndoResult:
    """A merge may be recorded, withdrawn and recorded again, which a receipt cannot follow.

    So a retry finds its first try by the correlation id of the merge's events, which comes from the request's key.
    """
    request = Request(request.actor, correlation=request.new_id("undo")[:32])
    stream = mission_stream(request.actor.workspace, command.mission)

    async def look() -> tuple[Mission, FileHistory, FileHistory]:
        mission: Mission = (await writer.repository.get(stream)).state
        history = await file_history(writer.repository, mission)
        return mission, history, FileHistory([s for s in history.steps if s.correlation == request.correlation])

    mission, history, done = await look()
    try:
        if done.steps:  # the first try may still be writing, and even an empty merge waits for that
            await (await open_files(mission)).undo([], MergeOrigin("undo", writer.submit))
            mission, history, done = await look()
        if not done.steps:
            rules.must_be_undoable(mission)
            if await record_abandoned(writer, open_files, data, mission):
                mission, history, _ = await look()
            await _carry_out(writer, open_files, request, command, mission, history)
            _, _, done = await look()
    except FilesError as error:
        raise Conflict(str(error)) from None
    except _Overtaken:
        _, _, done = await look()
        if not done.steps:
            raise
    return _result(command, done)


async def record_abandoned(writer: Writer, open_files: OpenFiles, data: Path, mission: Mission) -> bool:
    """A job that was killed while it worked in place leaves changes off the record. Gives whether there was one."""
    if not mission.directory:
        return False
    files = await open_files(mission)
    recorder = DirectoryRecorder(data)
    recorder.use(files)
    if not recorder.unfinished() or not files.directory.is_dir():
        return False
    await recorder.record_abandoned(mission, writer.submit)
    return True


class _Overtaken(Conflict):
    """Another merge, which may be this request's first try, was recorded while this one was planned."""


async def _carry_out(
    writer: Writer,
    open_files: OpenFiles,
    request: Request,
    command: UndoChanges,
    mission: Mission,
    history: FileHistory,
) -> None:
    if command.key is not None:
        mission.graph.named(command.key)
    chosen = _last_undo(mission, history, command.key) if command.redo else _to_undo(mission, history, command.key)
    task = chosen.steps[-1].event.task if command.redo or command.key else None
    submit = partial(_submit_unless_overtaken, writer, request, mission)
    files = await open_files(mission)
    if not await files.run(files.directory.is_dir):
        raise Conflict(f"the mission's directory {files.directory} no longer exists")
    plan = await files.undo(await files.fetched(chosen), MergeOrigin("redo" if command.redo else "undo", submit, task))
    if plan.conflicts:
        raise Conflict(_explained(plan.conflicts))


def _to_undo(mission: Mission, history: FileHistory, key: str | None) -> FileHistory:
    if steps := [step for step in history.standing().steps if key in (None, step.event.key)]:
        return FileHistory(steps)
    whose = "the mission" if key is None else f"task {key!r}"
    if any(step.is_work and key in (None, step.event.key) for step in history.of_directory().steps):
        raise Conflict(f"the changes of {whose} are undone already; `undo --redo` puts them back")
    raise Conflict(f"there is nothing to undo: no change of {whose} to the directory is on record")


def _last_undo(mission: Mission, history: FileHistory, key: str | None) -> FileHistory:
    undos = [undo for undo in rules.standing_undos(mission) if key in (None, undo.key)]
    if not undos:
        raise Conflict("there is no undo to take back" + (f" that named task {key!r}" if key else ""))
    return FileHistory([step for step in history.steps if step.merge == undos[-1].merge])


def _submit_unless_overtaken(
    writer: Writer, request: Request, planned_on: Mission, record: Callable[[Tx], Any]
) -> Awaitable[Any]:
    def guarded(tx: Tx) -> Any:
        mission = read_mission(tx, mission_stream(planned_on.workspace, planned_on.id))
        rules.must_be_undoable(mission)
        if _standing_merges(mission) != _standing_merges(planned_on):
            raise _Overtaken("the mission's files changed meanwhile, so nothing was done; look at them and try again")
        return record(tx)

    return requests.submit(writer, request, guarded)


def _standing_merges(mission: Mission) -> set[str]:
    return {merge for merge, stands in mission.files.merges.items() if stands}


def _explained(conflicts: list[FileConflict]) -> str:
    more = f"; and {len(conflicts) - MOST_CONFLICTS:,} more" if len(conflicts) > MOST_CONFLICTS else ""
    return (
        f"nothing was changed, as later edits would be lost ({'; '.join(map(str, conflicts[:MOST_CONFLICTS]))}{more}). "
        "Save those edits elsewhere, take them back and try again; `missionlog cat` prints a file as it was left"
    )


def _result(command: UndoChanges, done: FileHistory) -> UndoResult:
    if not done.steps:
        return UndoResult(task=command.key, redo=command.redo, version=None, changed=0, paths=[])
    first = done.steps[0]
    is_same_task = first.event.key == command.key or (command.redo and command.key is None)
    if (first.cause == "redo") != command.redo or not is_same_task:
        raise Invalid("this Idempotency-Key was already used with another body; use a new key")
    paths = [c.path for c in done.changes if any(side and not is_directory(side) for side in (c.before, c.after))]
    return UndoResult(
        task=first.event.key, redo=command.redo, version=first.version, changed=len(paths), paths=paths[:MOST_PATHS]
    )
