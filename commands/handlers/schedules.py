"""Schedules: changing them, and starting their missions."""

import asyncio
import secrets
from contextlib import suppress
from datetime import datetime
from typing import NoReturn

import orjson

from missionlog.commands.handlers import cron
from missionlog.commands.handlers.missions import Missions, StartingPoint
from missionlog.commands.messages.missions import StartMission
from missionlog.commands.messages.schedules import AddSchedule, PauseSchedule, RemoveSchedule, ResumeSchedule
from missionlog.commands.runtime import requests
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.domain.mission.spec import MissionSpec
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.access import PLATFORM, Actor
from missionlog.domain.shared.errors import Conflict, Invalid, Refusal
from missionlog.domain.shared.recorded import as_recorded
from missionlog.domain.workspace import schedules as s
from missionlog.store.log import codec
from missionlog.store.log.database import Database
from missionlog.store.log.streams import mission_stream, schedule_stream

MAX_MISSION_BYTES = 2**20
_PASSING = (402, 429)  # a lack of credits or of room, which may be over by the first time


class _WouldStart(Exception):
    """Ends a trial, so that nothing of it is written."""


async def mission_of(database: Database, workspace: str, schedule: s.Schedule) -> MissionSpec:
    sha = schedule.added.mission_sha256
    blob = (await database.blobs(blob_owner(workspace, schedule.added.id), [sha])).get(sha, b"")
    if codec.hash_of(blob) != sha:
        raise Conflict(f"the mission of schedule {schedule.added.id} is not in the store as it was given")
    return as_recorded(MissionSpec, orjson.loads(blob))


def blob_owner(workspace: str, schedule_id: str) -> str:
    return f"{schedule_stream(workspace)}/{schedule_id}"


class ScheduleCommands:
    def __init__(self, missions: Missions) -> None:
        self._missions, self._writer = missions, missions.writer

    async def add(self, request: Request, command: AddSchedule) -> s.Schedule:
        actor, stream = request.actor, schedule_stream(request.actor.workspace)
        actor.must("operate")
        await asyncio.to_thread(cron.must_be_a_timezone, command.timezone)
        cron.next_time(command.cron, command.timezone, self._writer.clock())
        if command.mission.files:
            raise Invalid("mission.files: an upload expires after a day, so a schedule's mission takes none")
        # What was left unset stays so, for the agent's defaults to fill in each time.
        blob = command.mission.model_dump_json(exclude_unset=True).encode()
        if len(blob) > MAX_MISSION_BYTES:
            raise Invalid(f"mission: that of a schedule is limited to {MAX_MISSION_BYTES // 2**20} MiB")
        refusal = await self._trial(actor, command.mission)
        schedule_id = "s" + secrets.token_hex(8)

        def add(tx: Tx) -> str:
            if refusal:  # raised here, so that a retry whose first try went through is not refused
                raise refusal
            s.must_have_room(tx.stream(stream).state)
            added = s.ScheduleAdded(
                id=schedule_id,
                cron=command.cron,
                timezone=command.timezone,
                overlap=command.overlap,
                mission_sha256=tx.save_blob(blob_owner(actor.workspace, schedule_id), blob),
                owner=actor.name,
                role=actor.role,
                next_at=cron.next_time(command.cron, command.timezone, tx.now),
            )
            tx.emit(stream, [added])
            return schedule_id

        return await requests.submit_and_read(
            self._writer, request, add, lambda tx, made: s.named(tx.stream(stream).state, made)
        )

    async def _trial(self, actor: Actor, spec: MissionSpec) -> Refusal | None:
        """Why the mission could not start, so that a fault is told now and not in the night."""
        starting_point = await self._missions.inspect(actor, spec)

        def trial(tx: Tx) -> NoReturn:
            self._missions.begin(tx, actor, StartMission(spec), starting_point)
            raise _WouldStart

        try:
            with suppress(_WouldStart):
                await self._writer.submit(trial)
        except Refusal as refusal:
            return None if refusal.status in _PASSING else refusal
        return None

    async def pause_or_resume(self, request: Request, command: PauseSchedule | ResumeSchedule) -> s.Schedule:
        request.actor.must("operate")
        stream = schedule_stream(request.actor.workspace)

        def read(tx: Tx, _: None = None) -> s.Schedule:
            return s.named(tx.stream(stream).state, command.schedule)

        def change(tx: Tx) -> None:
            schedule = read(tx)
            if isinstance(command, PauseSchedule) and schedule.next_at:
                tx.emit(stream, [s.SchedulePaused(id=command.schedule)])
            elif isinstance(command, ResumeSchedule) and not schedule.next_at:
                tx.emit(stream, [s.ScheduleResumed(id=command.schedule, next_at=_following(schedule, tx.now))])

        return await requests.submit_and_read(self._writer, request, change, read)

    async def remove(self, request: Request, command: RemoveSchedule) -> None:
        request.actor.must("operate")
        await requests.submit(self._writer, request, lambda tx: _remove(tx, request.actor.workspace, command.schedule))

    async def fire(self, workspace: str, due: s.Schedule) -> None:
        """Any number of processes may try. The mission and the next time are one commit, so one of them succeeds."""
        added, due_at, stream = due.added, due.next_at, schedule_stream(workspace)
        assert due_at
        # The start itself holds the mission to the workspace's `allow_run` as it is now.
        owner, spec = Actor(added.owner, workspace, added.role, may_run=True), None
        try:
            spec = _marked(await mission_of(self._writer.database, workspace, due), added.id, due_at)
            starting_point = await self._missions.inspect(owner, spec)
        except Refusal as refusal:
            starting_point = StartingPoint(refusal=refusal)

        def start(tx: Tx, schedule: s.Schedule) -> Mission:
            _must_not_overlap(tx, workspace, schedule)
            if starting_point.refusal:
                raise starting_point.refusal
            assert spec
            return self._missions.begin(tx, owner, StartMission(spec), starting_point)

        def fire(tx: Tx) -> None:
            schedule = (tx.stream(stream).state or {}).get(added.id)
            if schedule is None or schedule.next_at != due_at:
                return
            next_at = _following(schedule, tx.now)
            outcome: s.ScheduleEvent
            try:
                with tx.savepoint():
                    mission = start(tx, schedule)
                outcome = s.ScheduleFired(id=added.id, due_at=due_at, mission_id=mission.id, next_at=next_at)
            except Refusal as refusal:
                outcome = s.ScheduleSkipped(id=added.id, due_at=due_at, reason=str(refusal), next_at=next_at)
            tx.emit(stream, [outcome])

        await self._writer.submit(fire, PLATFORM, secrets.token_hex(16))


def remove_all(tx: Tx, workspace: str) -> None:
    for schedule_id in sorted(tx.stream(schedule_stream(workspace)).state or ()):
        _remove(tx, workspace, schedule_id)


def _remove(tx: Tx, workspace: str, schedule_id: str) -> None:
    schedule = s.named(tx.stream(schedule_stream(workspace)).state, schedule_id)
    tx.delete_blob(blob_owner(workspace, schedule_id), schedule.added.mission_sha256)
    tx.emit(schedule_stream(workspace), [s.ScheduleRemoved(id=schedule_id)])


def _following(schedule: s.Schedule, now: datetime) -> datetime:
    """Never a time that has had its turn, though this host's clock may be behind the one that fired it."""
    last = schedule.last_skipped or schedule.last_fired
    after = max(now, schedule.next_at or now, last.due_at if last else now)
    return cron.next_time(schedule.added.cron, schedule.added.timezone, after)


def _marked(spec: MissionSpec, schedule_id: str, due_at: datetime) -> MissionSpec:
    marks = {"schedule_id": schedule_id, "scheduled_at": due_at.isoformat()}
    return spec.model_copy(update={"metadata": marks | spec.metadata})


def _must_not_overlap(tx: Tx, workspace: str, schedule: s.Schedule) -> None:
    if schedule.added.overlap == "skip" and schedule.last_fired:
        last: Mission | None = tx.stream(mission_stream(workspace, schedule.last_fired.mission_id)).state
        if last and not last.settled:
            raise Conflict(f"its last mission, {last.id}, is not over")
