"""Who changed each line of a file, and why."""

import asyncio
from collections.abc import Sequence

from missionlog.contracts import models as m
from missionlog.domain.mission.files.blame import LineAuthors
from missionlog.domain.mission.files.changes import FileChange
from missionlog.domain.mission.session import session_of
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Conflict
from missionlog.projections.queries.file_changes import origin_of
from missionlog.projections.queries.file_contents import RecordedContents
from missionlog.projections.queries.file_history import FileHistory, FileStep
from missionlog.store.log.database import Database
from missionlog.store.log.sessions import read_session
from missionlog.store.log.streams import mission_stream

ENTRIES_A_READ = 100
Edits = Sequence[tuple[FileStep, FileChange]]


async def blame(database: Database, mission: Mission, history: FileHistory, edits: Edits) -> m.Blame:
    """`edits` are one file's, oldest first, and `history` is the mission's whole one."""
    last = edits[-1][1]
    contents = RecordedContents(database, mission, history.pieces)
    file = await _follow(contents, edits, history.of_path(last.path))
    if last.after and last.after.size and not file.lines:
        raise Conflict(f"{last.path!r} is binary or too large to compare by lines; its changes are in `changes`")
    steps = sorted({step.version: step for step in file.authors if step}.values(), key=lambda step: step.version)
    said = await _said_with_calls(database, mission, steps)
    return m.Blame(
        path=last.path,
        lines=[
            m.BlamedLine(text=line.rstrip(b"\r\n").decode(errors="replace"), version=step.version if step else None)
            for line, step in zip(file.lines, file.authors, strict=True)
        ],
        authors=[_author(mission, step, said.get((step.event.task, step.call))) for step in steps],
    )


async def _follow(contents: RecordedContents, edits: Edits, every_edit: Edits) -> LineAuthors[FileStep]:
    file = LineAuthors[FileStep]()
    previous = None
    for step, change in edits:
        before, after = await contents.comparable([change.before, change.after])
        if change.before != previous:
            await asyncio.to_thread(file.edit, before, None)
        if step.cause in ("undo", "redo"):
            await asyncio.to_thread(file.restore, after)
        elif step.is_tasks_merge:  # a merge names no call, so the task's own changes are followed too
            calls = [(own, edit) for own, edit in every_edit if own.call and own.event.task == step.event.task]
            in_copy = await _follow(contents, [each for each in calls if each[0].version < step.version], ())
            await asyncio.to_thread(in_copy.edit, after, None)
            await asyncio.to_thread(file.edit, after, step, in_copy.authors)
        else:
            await asyncio.to_thread(file.edit, after, step)
        previous = change.after
    return file


async def _said_with_calls(
    database: Database, mission: Mission, steps: Sequence[FileStep]
) -> dict[tuple[int | None, str | None], str]:
    """By the task's number and the call's id."""
    wanted = {(step.event.task, step.call) for step in steps if step.call}
    sessions = {session_of(mission, mission.graph.tasks[number].job) for number, _ in wanted if number}
    stream, said = mission_stream(mission.workspace, mission.id), dict[tuple[int | None, str | None], str]()
    for session in sessions:
        after = 0
        while entries := await read_session(database, stream, session, after, ENTRIES_A_READ):
            after = entries[-1].number
            for recorded in entries:
                if recorded.entry.kind == "reply" and recorded.entry.data and (task := mission.task_of(recorded.job)):
                    blocks = recorded.entry.data["content"]
                    words = "\n".join(block["text"] for block in blocks if block["type"] == "text")
                    said |= dict.fromkeys(wanted & {(task.number, block.get("id")) for block in blocks}, words)
    return said


def _author(mission: Mission, step: FileStep, said: str | None) -> m.LineAuthor:
    task = mission.graph.tasks.get(step.event.task or 0)
    spec = task.spec if task else None
    return m.LineAuthor(
        **origin_of(mission, step),
        title=spec.title if spec else None,
        prompt=(spec.prompt or None) if spec else None,
        run=spec.run if spec else None,
        said=said or None,
    )
