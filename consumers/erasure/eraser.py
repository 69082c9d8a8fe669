"""Erasing a mission or a workspace. The signed event and all that it does to the database are one commit."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from missionlog.commands.handlers.directories import Directories
from missionlog.commands.handlers.keys import signing_key
from missionlog.commands.messages.erasures import EraseMission
from missionlog.commands.runtime import direct
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.commands.runtime.writer import Writer
from missionlog.consumers.erasure import plans, relatives
from missionlog.contracts.erasure import ErasedMission
from missionlog.domain.billing import credits
from missionlog.domain.conversation.conversation import MessagesErased
from missionlog.domain.mission.events import MissionErased
from missionlog.domain.mission.rules.blobs import must_be_purgeable
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.erasure import Erasure
from missionlog.domain.shared.errors import Conflict, NotFound
from missionlog.domain.workspace.workspace import WorkspaceErased
from missionlog.projections.maintenance.projector import Projector
from missionlog.store.audit.keys import public_half
from missionlog.store.erasure import compaction, receipts, rows, signature
from missionlog.store.log import codec
from missionlog.store.log.streams import Stream, kind_of, mission_stream, subject_of, workspace_stream

COPIES_NAMED = 5


class Eraser:
    def __init__(self, writer: Writer, projector: Projector, directories: Directories, home: Path) -> None:
        self._writer, self._projector, self._directories, self._home = writer, projector, directories, home
        self._database, self._repository = writer.database, writer.repository

    async def erase(self, request: Request, command: EraseMission) -> ErasedMission:
        """Asking again changes nothing, and finishes what a crash has left undone."""
        request.actor.must("administer")
        workspace = request.actor.workspace
        stream = await self._repository.get(mission_stream(workspace, command.mission))
        if not stream.version:
            raise NotFound(f"no mission {command.mission!r}")
        if stream.state:
            must_be_purgeable(stream.state)
        copies = await self._copies_to_erase(workspace, command, stream)
        for name in (*copies, command.mission):
            await self.erase_mission(request, mission_stream(workspace, name), command.reason)
        await self.clear_up()
        record, erased = await self._erasure_of(stream.id)
        return ErasedMission(
            id=command.mission,
            erased_by=record.actor,
            erased_at=record.time,
            reason=erased.reason,
            status=erased.status,
            tokens_used=erased.tokens,
            credits=erased.credits,
            copies_erased=copies,
        )

    async def _copies_to_erase(self, workspace: str, command: EraseMission, stream: Stream) -> list[str]:
        if command.copies == "keep" or (command.copies == "refuse" and stream.is_erased):
            return []
        copies = await relatives.copies_of(self._repository, workspace, command.mission)
        if copies and command.copies == "refuse":
            raise Conflict(
                f"forks, continuations or later runs of its chat hold copies of its text ({_named(copies)}); "
                "give `copies` as `erase` to erase them too, or as `keep` to leave them"
            )
        if unsettled := [copy for copy in copies if not copy.settled]:
            raise Conflict(
                f"some missions that hold copies of its text are not over ({_named(unsettled)}); cancel them first"
            )
        return [copy.id for copy in copies]

    async def erase_mission(self, request: Request, stream_id: str, reason: str) -> None:
        """Call `clear_up` after one or many."""
        while (stream := await self._repository.get(stream_id)).state:
            with suppress(direct.Overtaken):
                await self._erase_mission(request, stream, reason)
        _, erased = await self._erasure_of(stream_id)
        await self._directories.remove_erased(stream_id, erased.directories)

    async def _erase_mission(self, request: Request, stream: Stream, reason: str) -> None:
        mission: Mission = stream.state
        must_be_purgeable(mission)
        assert mission.ending
        plan = await plans.for_mission(self._repository, stream)
        erasure = partial(
            MissionErased,
            reason=reason,
            status=mission.ending.status,
            tokens=mission.tokens_used,
            credits=credits.total(mission),
            made_from=relatives.made_from(mission),
            directories=await relatives.directories_to_remove(self._repository, mission),
        )
        its_receipts = await self._database.run(
            receipts.of_mission, self._database, mission.workspace, mission.id, plan.replacements.correlations
        )

        def delete(connection: sql.Connection) -> None:
            rows.delete_blobs(connection, stream.id)
            rows.delete_uploads(connection, mission.workspace, list(mission.spec.files.values()))

        await self._commit(request, stream.id, plan, erasure, delete, its_receipts)

    async def erase_workspace(self, request: Request, name: str, reason: str) -> None:
        """One that was deleted, and whose missions have been erased. Call `clear_up` afterwards."""

        def delete(connection: sql.Connection) -> None:
            for kind in ("workspace", "schedule", "upload", "mission"):
                rows.delete_blobs(connection, f"{kind}/{name}")
            rows.delete_endpoints(connection, name)

        while not (stream := await self._repository.get(workspace_stream(name))).state.is_erased:
            plan = await plans.for_workspace(self._repository, stream)
            its_receipts = await self._database.streams(f"request/{name}/")
            with suppress(direct.Overtaken):
                await self._commit(
                    request, stream.id, plan, partial(WorkspaceErased, reason=reason), delete, its_receipts
                )

    async def _commit(
        self,
        request: Request,
        stream: str,
        plan: plans.ErasurePlan,
        erasure: Callable[..., Erasure],
        delete: Callable[[sql.Connection], None],
        its_receipts: Sequence[str],
    ) -> None:
        key, replacements = await signing_key(self._writer, self._home), plan.replacements

        def write(commit: direct.DirectCommit) -> None:
            proof: dict[str, Any] = {"replaced": replacements.ranges, "digest": replacements.digest}
            event = erasure(**proof, public_key=public_half(key), signature=signature.UNSIGNED)
            commit.decide(partial(_record, stream, event))
            _, version, name, unsigned = commit.batch.rows[0]
            commit.batch.rows[0] = (stream, version, name, signature.signed(unsigned, key))

            rows.replace_events(self._database, commit.connection, replacements.rows)
            delete(commit.connection)
            compaction.owe(self._database, commit.connection)
            commit.append()
            receipts.delete(commit.connection, its_receipts)

        await direct.commit(self._writer, request, plan.read, write)

    async def clear_up(self) -> None:
        """The views drop the rows of what was erased, and the database what it has kept of deleted rows."""
        await self._projector.catch_up()
        await compaction.compact_if_owed(self._database)

    async def _erasure_of(self, stream_id: str) -> tuple[codec.DecodedEvent, MissionErased]:
        record = await self._repository.last_event(stream_id)
        if not isinstance(record.event, MissionErased):
            raise Conflict("the mission's events were replaced, and no erasure accounts for that; run `verify --store`")
        return record, record.event


def _record(stream: str, erasure: Erasure, tx: Tx) -> None:
    """A conversation gets an event of its own, so that no process goes on with what it has cached of it."""
    tx.emit(stream, [erasure])
    mission_id = subject_of(stream) if isinstance(erasure, MissionErased) else None
    for changed in erasure.replaced:
        if kind_of(changed) == "conversation":
            tx.emit(changed, [MessagesErased(mission_id=mission_id)])


def _named(missions: Sequence[Mission]) -> str:
    more = f", and {len(missions) - COPIES_NAMED:,} more" if len(missions) > COPIES_NAMED else ""
    return ", ".join(mission.id for mission in missions[:COPIES_NAMED]) + more
