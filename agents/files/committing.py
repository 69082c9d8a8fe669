"""Making a git commit of a mission's changes, at a person's request."""

from pathlib import Path
from typing import Any

from missionlog.agents.files.contents import FilesError
from missionlog.agents.files.undoing import MOST_PATHS, OpenFiles, record_abandoned
from missionlog.commands.handlers.consequences import change
from missionlog.commands.messages.undo import CommitChanges
from missionlog.commands.runtime import requests
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.commands.runtime.writer import Writer
from missionlog.contracts.models import CommitResult
from missionlog.domain.mission import events as e
from missionlog.domain.mission.rules import undo as rules
from missionlog.domain.mission.rules.lifecycle import result_of
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Conflict
from missionlog.projections.queries.file_history import file_history
from missionlog.store.log.streams import mission_stream

MOST_PARAGRAPH_CHARS = 4000


async def commit(
    writer: Writer, open_files: OpenFiles, data: Path, request: Request, command: CommitChanges
) -> CommitResult:
    request.actor.must_be_host_admin("make a git commit")
    # An empty answer leaves no receipt, so this only finds that of an earlier try.
    earlier: Any = await requests.submit(writer, request, lambda _: [])
    if earlier:
        return CommitResult(**earlier)
    stream = mission_stream(request.actor.workspace, command.mission)
    mission: Mission = (await writer.repository.get(stream)).state
    rules.must_have_contents(mission)
    rules.must_be_at_rest(mission)
    if not mission.spec.workdir:  # git would look for a repository around the data directory
        raise Conflict("the mission has no `workdir` to commit in; give its diff to `git apply` instead")
    if await record_abandoned(writer, open_files, data, mission):
        mission = (await writer.repository.get(stream)).state
    standing = (await file_history(writer.repository, mission)).standing()
    if not standing.steps:
        cause = "its changes are undone" if rules.standing_undos(mission) else "no change to its directory is on record"
        raise Conflict(f"the mission has nothing to commit: {cause}")
    try:
        files = await open_files(mission)
        changes = await files.fetched(standing)
        made = await files.run(files.on_disk.commit, changes, _message(mission), command.branch, _identity(command))
    except FilesError as error:
        raise Conflict(str(error)) from None
    result = CommitResult(commit=made.commit, branch=command.branch, left_out=made.left_out[:MOST_PATHS])

    def record(tx: Tx) -> dict[str, Any]:
        change(tx, stream, lambda _: [e.ChangesCommitted(commit=made.commit, branch=command.branch)])
        return result.model_dump()

    return CommitResult(**await requests.submit(writer, request, record))


def _message(mission: Mission) -> str:
    goal, ended_at = mission.spec.goal.strip(), mission.lifecycle.ended_at
    summary = mission.lifecycle.synthesis or (result_of(mission, ended_at).summary if ended_at else "")
    paragraphs = [mission.title, "" if goal == mission.title else goal, summary.strip()]
    cut = [text if len(text) <= MOST_PARAGRAPH_CHARS else text[:MOST_PARAGRAPH_CHARS] + "…" for text in paragraphs]
    text = "\n\n".join([*filter(None, cut), f"Mission: {mission.id} ({mission.status})"])
    return "".join(character for character in text if character.isprintable() or character in "\n\t")


def _identity(command: CommitChanges) -> dict[str, str]:
    people = {"AUTHOR": command.author, "COMMITTER": command.committer or command.author}
    return {
        f"GIT_{role}_{field}": value
        for role, person in people.items()
        if person
        for field, value in (("NAME", person.name), ("EMAIL", person.email))
    }
