"""A mission's files, and what it changed in them."""

import asyncio
import os
from collections.abc import AsyncIterator
from typing import Annotated, BinaryIO, NamedTuple

from fastapi import Query, Response
from starlette.convertors import PathConvertor, register_url_convertor

from missionlog.agents.files import committing, undoing
from missionlog.agents.files.contents import CHUNK_BYTES, FilesError
from missionlog.agents.files.unchanged_files import open_unchanged
from missionlog.api.calls import Caller, Cursor, Limit, Operator, Reader, Words, token_router
from missionlog.api.downloads import A_DOWNLOAD, download
from missionlog.api.routes.missions import At
from missionlog.commands.handlers import exports
from missionlog.commands.messages.undo import CommitChanges, UndoChanges
from missionlog.contracts import models as m
from missionlog.contracts.files import Commit, Undo
from missionlog.domain.mission.files.changes import FileVersion
from missionlog.domain.mission.files.paths import valid_path
from missionlog.domain.mission.rules.blobs import is_purged
from missionlog.domain.mission.rules.undo import must_have_contents
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.access import HOST_WORKSPACE
from missionlog.domain.shared.errors import Conflict, Invalid, NotFound
from missionlog.domain.workspace.audit import DownloadKind
from missionlog.projections.queries import file_blame, file_changes, file_diff, file_patches
from missionlog.projections.queries.file_contents import RecordedContents
from missionlog.projections.queries.file_history import FileHistory, file_history
from missionlog.projections.queries.history import as_it_was
from missionlog.store.blobs.contents import read_in_slices


class _FilePathConvertor(PathConvertor):
    regex = "(?s:.*)"  # a file's name may hold a line break


register_url_convertor("file", _FilePathConvertor())
router = token_router(prefix="/missions/{mission_id}", tags=["files"])
TaskNumber = Annotated[int | None, Query(ge=1, description="One task, where several have had the same key")]


class _Selection(NamedTuple):
    """What a request's `task` and `at` choose."""

    now: Mission
    then: Mission
    history: FileHistory  # up to then
    task: str | None
    number: int | None

    @property
    def work(self) -> FileHistory:
        if self.number is not None:
            return self.history.of_task(self.number)
        return self.history.standing() if self.task is None else self.history.of_key(self.task)

    def listed(self, net: bool) -> file_changes.Listed:
        if net:
            return file_changes.net_changes(self.work)
        return file_changes.every_change(self.work if self.number else self.history, self.task)

    def edits(self, path: str) -> file_blame.Edits:
        """Those of the task, and failing that those of the directory."""
        return (self.work.of_path(path) if self.task else []) or self.history.of_directory().of_path(path)


async def _select(
    caller: Caller, now: Mission, task: str | None, at: str | None, number: int | None = None
) -> _Selection:
    repository = caller.services.repository
    if number is not None:
        if task is not None:
            raise Invalid("give task or task_number, not both")
        if number not in now.graph.tasks:
            raise NotFound(f"the mission has no task number {number}")
        task = now.graph.tasks[number].key
    if task is not None:
        now.graph.named(task)
    then = await as_it_was(repository, now, at)
    return _Selection(now, then, await file_history(repository, then), task, number)


@router.get("/changes")
async def list_changes(
    caller: Reader,
    mission_id: str,
    task: Words = None,
    task_number: TaskNumber = None,
    at: At = None,
    net: Annotated[bool, Query(description="One change for each file in the diff, by path")] = False,
    cursor: Cursor = None,
    limit: Limit = 200,
) -> m.ChangePage:
    """Every recorded change, oldest first, whether or not it was merged."""
    now, open_lists = await caller.mission(mission_id), caller.services.open_lists
    key = (now.workspace, now.id, now.version, now.updated_at, task, task_number, at, net)
    if opened := open_lists.take(key):
        chosen, listed = opened
    else:
        chosen = await _select(caller, now, task, at, task_number)
        listed = await asyncio.to_thread(chosen.listed, net)
    page = await asyncio.to_thread(file_changes.page, chosen.then, chosen.history, listed, cursor, limit)
    if page.next_cursor:
        open_lists.keep(key, (chosen, listed))
    return page


@router.get("/diff", **A_DOWNLOAD)
async def get_diff(
    caller: Reader,
    mission_id: str,
    task: Words = None,
    task_number: TaskNumber = None,
    at: At = None,
    binary: Annotated[bool, Query(description="If false, large and binary files are only named")] = True,
) -> Response:
    """A patch for `git apply`: what the mission has changed in its directory, or all that one task did."""
    chosen = await _select(caller, await caller.mission(mission_id), task, at, task_number)
    must_have_contents(chosen.now)
    contents = RecordedContents(caller.services.database, chosen.now, chosen.history.pieces)
    name = f"{chosen.now.id}.diff"
    answer = await download(name, file_diff.diff(contents, chosen.work.changes, binary))
    return await _on_record(caller, mission_id, "diff", name, answer)


@router.get("/patches")
async def list_patches(
    caller: Reader,
    mission_id: str,
    paths: Annotated[list[str], Query(alias="path", max_length=50, description="Repeated")] = [],  # noqa: B006
    task: Words = None,
    task_number: TaskNumber = None,
    at: At = None,
) -> m.Page[m.FilePatch]:
    """The diffs of some of the files that `/changes?net=true` lists, each with the calls that made it."""
    chosen = await _select(caller, await caller.mission(mission_id), task, at, task_number)
    must_have_contents(chosen.now)
    contents = RecordedContents(caller.services.database, chosen.now, chosen.history.pieces)
    return m.Page(items=await file_patches.patches(contents, chosen.then, chosen.history, chosen.work, paths))


@router.get("/files/{path:file}", **A_DOWNLOAD)
async def get_file(
    caller: Reader, mission_id: str, path: str, task: Words = None, task_number: TaskNumber = None, at: At = None
) -> Response:
    """The file as the mission, or one task, left it. One that was never changed is read from the directory."""
    return await _on_record(
        caller, mission_id, "file", path, await _file(caller, mission_id, path, task, at, task_number)
    )


async def _file(
    caller: Caller, mission_id: str, path: str, task: str | None, at: str | None, task_number: int | None
) -> Response:
    _must_be_valid(path)
    chosen = await _select(caller, await caller.mission(mission_id), task, at, task_number)
    must_have_contents(chosen.now)
    history = chosen.history
    if edits := chosen.edits(path):
        version = _left_by(edits)
    else:  # the first later change says what it was until then
        history = await file_history(caller.services.repository, chosen.now, after=chosen.then.version)
        later = chosen._replace(history=history).edits(path)
        if not later:
            return await _from_the_directory(caller, chosen, path)
        if not (before := later[0][1].before):
            raise NotFound(f"there was no file {path!r} until version {later[0][0].version}")
        version = _ordinary(path, before)
    contents = RecordedContents(caller.services.database, chosen.now, history.pieces)
    return await download(path, contents.in_pieces(version.sha256), version.size)


@router.get("/blame/{path:file}")
async def get_blame(caller: Reader, mission_id: str, path: str, task: Words = None, at: At = None) -> m.Blame:
    """Each line of the file as the mission, or one task, left it, with the change that brought it in."""
    _must_be_valid(path)
    chosen = await _select(caller, await caller.mission(mission_id), task, at)
    must_have_contents(chosen.now)
    if not (edits := chosen.edits(path)):
        raise NotFound(f"no change to {path!r} in the mission's directory is on record{_unmerged_hint(chosen, path)}")
    _left_by(edits)
    return await file_blame.blame(caller.services.database, chosen.then, chosen.history, edits)


@router.get("/artifacts/{sha256}", **A_DOWNLOAD)
async def get_artifact(caller: Reader, mission_id: str, sha256: str) -> Response:
    """An artifact's exact bytes."""
    mission = await caller.mission(mission_id)
    for artifact in (artifact for task in mission.graph if task.result for artifact in task.result.artifacts):
        if artifact.sha256 == sha256:
            if is_purged(mission, sha256):
                raise Conflict(f"artifact {artifact.name!r} was purged")
            slices = read_in_slices(caller.services.database, caller.stream(mission_id), sha256, artifact.size or 0)
            answer = await download(artifact.name, slices, artifact.size)
            return await _on_record(caller, mission_id, "artifact", artifact.name, answer)
    raise NotFound(f"the mission has no artifact with the sha256 {sha256[:100]!r}")


@router.post("/undo")
async def undo_changes(caller: Operator, mission_id: str, body: Undo = Undo()) -> m.UndoResult:
    """Takes the changes out of the mission's directory. If a later edit would be lost, it changes nothing."""
    if _is_in_hosts_directory(await caller.mission(mission_id)):
        caller.actor.must_be_host_admin("undo changes in a `workdir`")
    services, command = caller.services, UndoChanges(mission_id, body.task, body.redo)
    return await undoing.undo(services.writer, caller.work.open_files, services.home, caller.request, command)


@router.post("/commit")
async def commit_changes(caller: Operator, mission_id: str, body: Commit = Commit()) -> m.CommitResult:
    """One git commit of only the mission's changes. It is for the host admin."""
    await caller.mission(mission_id)
    services, command = caller.services, CommitChanges(mission_id, body.branch, body.author, body.committer)
    return await committing.commit(services.writer, caller.work.open_files, services.home, caller.request, command)


async def _on_record(caller: Caller, mission_id: str, kind: DownloadKind, name: str, answer: Response) -> Response:
    await exports.record_download(caller.services.writer, caller.request, mission_id, kind, name)
    return answer


def _must_be_valid(path: str) -> None:
    try:
        valid_path(path)
    except ValueError as error:
        raise Invalid(f"path: {error}") from None


def _left_by(edits: file_blame.Edits) -> FileVersion:
    step, change = edits[-1]
    if change.after is None:
        raise NotFound(f"{change.path!r} was deleted at version {step.version}; ask for it at an earlier version")
    return _ordinary(change.path, change.after)


def _ordinary(path: str, version: FileVersion) -> FileVersion:
    if version.kind != "file":
        raise Conflict(f"{path!r} is a {version.kind}, not an ordinary file")
    return version


def _unmerged_hint(chosen: _Selection, path: str) -> str:
    edits = chosen.history.of_path(path)
    return f"; task {edits[-1][0].event.key!r} has an unmerged one, so ask for that task's" if edits else ""


def _is_in_hosts_directory(mission: Mission) -> bool:
    """A `workdir`, or what may be a copy of one. Only the host admin can give a mission such a directory."""
    return mission.workspace == HOST_WORKSPACE and not mission.has_directory_in_log


async def _from_the_directory(caller: Caller, chosen: _Selection, path: str) -> Response:
    mission, hint = chosen.now, _unmerged_hint(chosen, path)
    if _is_in_hosts_directory(mission):
        caller.actor.must_be_host_admin(f"read a file of a `workdir` that the mission did not change{hint}")
    if not mission.directory or (mission.directory.is_in_log and not os.path.isdir(mission.directory.path)):
        raise NotFound(f"no file {path!r} is on record, and this server does not have the mission's directory{hint}")
    try:
        files = await caller.work.open_files(mission)
        file = await files.run(open_unchanged, files, caller.services.home, path)
    except NotFound as absent:
        raise NotFound(f"{absent}{hint}") from None
    except FilesError as error:
        raise Conflict(str(error)) from None
    if chosen.then is not mission and os.fstat(file.fileno()).st_ctime > chosen.then.updated_at.timestamp():
        file.close()
        raise Conflict(f"somebody else has changed {path!r} since then, and what it was is not on record")
    return await download(path, _pieces_of(file))


async def _pieces_of(file: BinaryIO) -> AsyncIterator[bytes]:
    with file:
        while piece := await asyncio.to_thread(file.read, CHUNK_BYTES):
            yield piece
