"""Starting a mission, and sending it commands. Each answers with the mission as it left it."""

import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from missionlog.commands.handlers import limits, steering
from missionlog.commands.handlers.agents import fit_for_the_log
from missionlog.commands.handlers.consequences import Rule, begin, read_mission
from missionlog.commands.handlers.instructions import Instructions
from missionlog.commands.handlers.metering import is_metered
from missionlog.commands.handlers.quotas import Quotas
from missionlog.commands.handlers.workspaces import read_workspace
from missionlog.commands.messages.base import MissionCommand
from missionlog.commands.messages.missions import StartMission
from missionlog.commands.runtime import requests
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.commands.runtime.writer import Writer
from missionlog.domain.billing import credits
from missionlog.domain.mission import events as e
from missionlog.domain.mission.rules import lifecycle, planning
from missionlog.domain.mission.spec import MissionSpec, Profile
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.access import HOST_WORKSPACE, Actor
from missionlog.domain.shared.errors import Erased, Invalid, NotFound, Refusal
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.wording import because
from missionlog.domain.workspace.workspace import must_be_allowed_to_use
from missionlog.store.log.streams import mission_stream
from missionlog.store.tables import endpoints


@dataclass(frozen=True)
class Models:
    default: str
    small: str
    prices: credits.Prices


class StartingPoint(NamedTuple):
    """What was found on disk before a mission's start."""

    directory: e.Directory | None = None
    baseline: bytes | None = None
    instructions: Instructions | None = None
    refusal: Refusal | None = None  # left to the command, so that a retry whose first try went through is not refused


Inspector = Callable[[MissionSpec, Path | None], Awaitable[StartingPoint]]


MISSION_ID = r"m[0-9a-f]{20}"


def new_mission_id(now: datetime) -> str:
    """Ids rise with time, which keeps the log's index compact."""
    return f"m{int(now.timestamp()):08x}{secrets.token_hex(6)}"


class Missions:
    def __init__(self, writer: Writer, models: Models, inspector: Inspector) -> None:
        self.writer, self.models, self._inspector = writer, models, inspector
        self.quotas = Quotas(writer)

    async def start(self, request: Request, command: StartMission) -> Mission:
        starting_point = await self.inspect(request.actor, command.spec)
        return await self.answer(request, lambda tx: self.begin(tx, request.actor, command, starting_point))

    async def read(self, actor: Actor, mission_id: str) -> Mission:
        stream = await self.writer.repository.get(mission_stream(actor.workspace, mission_id))
        if stream.is_erased:
            last = await self.writer.repository.last_event(stream.id)
            by_whom = f"by {last.actor} at {last.time:%Y-%m-%dT%H:%M:%SZ}"
            raise Erased(f"mission {mission_id} was erased {by_whom}{because(getattr(last.event, 'reason', ''))}")
        mission: Mission | None = stream.state
        if mission is None:
            raise NotFound(f"no mission {mission_id!r}")
        return mission

    async def inspect(self, actor: Actor, spec: MissionSpec, path: Path | None = None) -> StartingPoint:
        """`path` is where the mission's files are, if they are there already."""
        lifecycle.must_be_allowed(spec, actor)  # before the disk is looked at on anybody's word
        looks_at_disk = spec.workdir or spec.research or spec.compares_with_start
        try:
            if spec.notify:
                await endpoints.must_exist(self.writer.database, actor.workspace, spec.notify)
            return await self._inspector(spec, path) if looks_at_disk else StartingPoint()
        except Refusal as refusal:
            return StartingPoint(refusal=refusal)

    def begin(self, tx: Tx, actor: Actor, command: StartMission, starting_point: StartingPoint) -> Mission:
        if command.spec.files:
            raise Invalid("files: start a mission that is given files with POST /v1/missions")
        started = self.admit(tx, actor, new_mission_id(tx.now), command.spec, starting_point, command.conversation)
        if command.earlier_messages:
            started = started.model_copy(update={"earlier_messages": command.earlier_messages})
        return self.open(tx, actor, started)

    def open(self, tx: Tx, actor: Actor, started: e.MissionStarted, given: Sequence[Event] = ()) -> Mission:
        """The first events of a mission that has been admitted."""
        spec = started.spec
        rules: list[Rule] = [lambda _: [*given, e.IterationStarted(iteration=1)]]
        if spec.tasks:
            rules.append(
                lambda mission: planning.plan_tasks(
                    mission, spec.tasks, by_host_admin=actor.is_host_admin, may_run=True
                )
            )
        return begin(tx, mission_stream(actor.workspace, started.id), started, *rules)

    def admit(
        self,
        tx: Tx,
        actor: Actor,
        mission_id: str,
        spec: MissionSpec,
        starting_point: StartingPoint,
        conversation: str | None = None,
    ) -> e.MissionStarted:
        """The first event of a new mission or a fork, if it may start."""
        if starting_point.refusal:
            raise starting_point.refusal
        profile = self.profile(tx, actor.workspace, spec.agent)
        must_be_allowed_to_use(read_workspace(tx, actor.workspace), spec.agent, actor)
        profile = profile.with_only(spec.model) if spec.model else profile
        may_run = read_workspace(tx, actor.workspace).settings.allow_run
        spec = lifecycle.admit(spec, profile, actor._replace(may_run=may_run))
        limits.must_admit_a_mission(tx, actor.workspace)
        stream, instructions = mission_stream(actor.workspace, mission_id), starting_point.instructions
        return e.MissionStarted(
            id=mission_id,
            workspace=actor.workspace,
            owner=actor.name,
            spec=spec,
            profile=profile,
            conversation=conversation,
            directory=starting_point.directory,
            baseline=tx.save_blob(stream, starting_point.baseline) if starting_point.baseline else None,
            project_instructions=tx.save_blob(stream, instructions.text) if instructions else None,
            terms=credits.TERMS,
            confined=actor.workspace != HOST_WORKSPACE,
            metered=is_metered(tx, actor.workspace, spec, profile, self.models.prices),
            model_task_estimate=credits.price_of(credits.TYPICAL_TASK, profile.model_for("worker"), self.models.prices),
        )

    def profile(self, tx: Tx, workspace: str, agent: str) -> Profile:
        """The agent, with the default models written in, so that a mission keeps the ones it began with."""
        try:
            profile = read_workspace(tx, workspace).agent(agent)
        except NotFound as absent:
            raise Invalid(f"agent: {absent}") from None
        models = {
            "model": profile.model or self.models.default,
            "small_model": profile.small_model or self.models.small,
        }
        return fit_for_the_log(tx, workspace, profile.model_copy(update=models))

    async def answer(self, request: Request, command: Callable[[Tx], Mission]) -> Mission:
        request.actor.must("operate")
        return await requests.submit_and_read(
            self.writer,
            request,
            lambda tx: command(tx).id,
            lambda tx, mission_id: read_mission(tx, mission_stream(request.actor.workspace, mission_id)),
        )

    async def send(self, request: Request, command: MissionCommand) -> Mission:
        return await self.answer(request, lambda tx: steering.handle(tx, request.actor, command, self.models.prices))
