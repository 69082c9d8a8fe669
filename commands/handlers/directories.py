"""What commands need of the missions' directories on this host, and how a mission starts once its files are ready."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, NoReturn, Protocol

from missionlog.commands.handlers.missions import Missions, new_mission_id
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.domain.mission import events as e
from missionlog.domain.mission.files.changes import FileChange
from missionlog.domain.mission.rules import blobs
from missionlog.domain.mission.rules.files import StoredChanges
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Conflict, Refusal
from missionlog.store.blobs import contents, uploads
from missionlog.store.log.database import Database
from missionlog.store.log.streams import mission_stream


class NewMission(NamedTuple):
    """One whose files are made ready before it starts."""

    workspace: str
    id: str
    if_refused: AsyncExitStack  # takes back what was done to a person's directory

    @property
    def stream(self) -> str:
        return mission_stream(self.workspace, self.id)


class TakenOver(NamedTuple):
    directory: e.Directory | None  # None if the log has all of it
    merges: list[e.FilesMerged]  # the earlier mission's changes to its directory, as a fork records them


class Directories(Protocol):
    def path_of(self, mission: Mission) -> Path:
        """Refuses if its directory is on another volume, and not in the log."""

    async def own_changes(self, mission: Mission) -> list[FileChange]:
        """What the mission has changed in its directory, and nobody has undone."""

    async def place(self, new: NewMission, directory: Path, given: StoredChanges) -> StoredChanges:
        """Into a person's directory, where no file may be overwritten. Gives what there is to record."""

    async def make(self, new: NewMission, given: StoredChanges) -> Path:
        """The new mission's own directory, with these files."""

    async def take_over(self, new: NewMission, earlier: Mission, version: int) -> TakenOver:
        """The earlier mission's files as they were at the version."""

    async def remove(self, workspace: str, mission_id: str, keep: e.Directory | None = None) -> None:
        """All that this host holds of the mission's files, but for the directory to `keep`."""

    async def remove_erased(self, stream: str, directories: Sequence[str]) -> None:
        """All that this host holds of an erased mission. `directories` are as its erasure names them."""


Start = Callable[[Tx], Mission]


async def start_once_ready(
    missions: Missions, directories: Directories, request: Request, prepare: Callable[[NewMission], Awaitable[Start]]
) -> Mission:
    """`prepare` does the slow work, and gives the command. If that starts no mission, nothing of the work stays."""
    with suppress(_NoEarlierTry):
        return await missions.answer(request, partial(_refuse, _NoEarlierTry("")))
    database, now = missions.writer.database, missions.writer.clock()
    new = NewMission(request.actor.workspace, new_mission_id(now), AsyncExitStack())

    async def discard() -> None:
        await directories.remove(new.workspace, new.id)
        await uploads.discard(database, new.stream)

    await uploads.reserve(database, new.stream, now)
    try:
        try:
            start = await prepare(new)
            await missions.quotas.must_have_room(new.workspace, exactly=True)  # with the copies of its files
        except Refusal as refusal:
            start = partial(_refuse, refusal)  # unless another try has gone through meanwhile
        mission = await missions.answer(request, start)
    except Exception:  # not a cancel, after which the mission may exist
        await new.if_refused.aclose()
        await discard()
        raise
    if mission.id != new.id:
        await discard()
    return mission


async def copy_contents(database: Database, earlier: Mission, new: NewMission, merges: Sequence[e.FilesMerged]) -> None:
    named = (content for merge in merges for content in blobs.contents_of(merge))
    if not await contents.copy_contents(database, mission_stream(earlier.workspace, earlier.id), new.stream, named):
        raise Conflict(
            "the content of a file of the mission is not in the store: it has just been purged, or else run "
            "`missionlog verify --store`"
        )


class _NoEarlierTry(Conflict):
    pass


def _refuse(refusal: Refusal, tx: Tx) -> NoReturn:
    raise refusal
