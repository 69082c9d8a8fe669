"""The diffs of a few files, each with the calls that made it."""

import asyncio
from collections.abc import Collection

from missionlog.contracts import models as m
from missionlog.domain.mission.files import diffs
from missionlog.domain.mission.files.changes import FileChange, net
from missionlog.domain.mission.state.mission import Mission
from missionlog.projections.queries.file_changes import origin_of
from missionlog.projections.queries.file_contents import RecordedContents
from missionlog.projections.queries.file_history import FileHistory

MOST_BYTES = 200_000  # of one file's hunks
MOST_ORIGINS = 20


async def patches(
    contents: RecordedContents, mission: Mission, history: FileHistory, work: FileHistory, paths: Collection[str]
) -> list[m.FilePatch]:
    """`work` is the chosen part of `history`. A path that it left as it was is not listed."""
    tasks = {step.event.task for step in work.steps}
    calls = FileHistory([s for s in history.steps if s.is_work and not s.is_tasks_merge and s.event.task in tasks])
    found = []
    for path in dict.fromkeys(paths):
        changes = [seen for each in net(change for _, change in work.of_path(path)) for seen in diffs.as_git_sees(each)]
        if not changes:
            continue
        parts = [await _hunks(contents, change) for change in changes]
        whole = b"".join(filter(None, parts))
        shown = whole if len(whole) <= MOST_BYTES else whole[:MOST_BYTES].rpartition(b"\n")[0]
        found.append(
            m.FilePatch(
                path=path,
                hunks=None if None in parts else shown.decode(errors="replace"),
                is_cut=len(shown) < len(whole),
                made_by=[m.ChangeOrigin(**origin_of(mission, step)) for step, _ in calls.of_path(path)[-MOST_ORIGINS:]],
            )
        )
    return found


async def _hunks(contents: RecordedContents, change: FileChange) -> bytes | None:
    before, after = await contents.comparable([change.before, change.after])
    patch = await asyncio.to_thread(diffs.text_patch, change, before, after)
    if patch is None:
        return None
    _, marker, rest = patch.partition(b"\n@@ ")  # a name with a line break in it is quoted
    return marker[1:] + rest
