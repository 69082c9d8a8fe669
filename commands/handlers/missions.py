"""What people can do to a mission. Each command answers with the mission as it left it."""

import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from missionlog.commands.handlers.consequences import Rule, begin, change, read_mission
from missionlog.commands.runtime import requests
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.commands.runtime.writer import Writer
from missionlog.domain.billing import account, ceiling, credits
from missionlog.domain.mission import events as e
from missionlog.domain.mission.rubric import UnchangedCheck
from missionlog.domain.mission.rules import amendments, budget, lifecycle, planning, steering, tasks, waits
from missionlog.domain.mission.spec import MissionSpec, Profile, TaskSpec
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.access import Actor
from missionlog.domain.shared.errors import Invalid, NotFound, Refusal
from missionlog.domain.shared.event import Event
from missionlog.domain.workspace.workspace import Workspace
from missionlog.store.log.streams import account_stream, mission_stream, workspace_stream
from missionlog.store.tables import endpoints


@dataclass(frozen=True)
class Models:
    default: str
    small: str
    prices: credits.Prices


class Survey(NamedTuple):
    """What was found on disk before a mission's start."""

    directory: e.Directory | None = None
    baseline: bytes | None = None
    refusal: Refusal | None = None  # left to the command, so that a retry whose first try went through is not refused


Surveyor = Callable[[MissionSpec], Awaitable[Survey]]


def new_mission_id(now: datetime) -> str:
    """Ids rise with time, which keeps the log's index compact."""
    return f"m{int(now.timestamp()):08x}{secrets.token_hex(6)}"


class Missions:
    def __init__(self, writer: Writer, models: Models, surveyor: Surveyor) -> None:
        self.writer, self.models, self._surveyor = writer, models, surveyor

    async def start(self, request: Request, spec: MissionSpec) -> Mission:
        survey = await self.survey(request.actor, spec)
        return await self.answer(request, lambda tx: self.begin(tx, request.actor, spec, survey))

    async def survey(self, actor: Actor, spec: MissionSpec) -> Survey:
        lifecycle.must_be_allowed(spec, actor)  # before the disk is looked at on anybody's word
        guards_files = any(isinstance(criterion.check, UnchangedCheck) for criterion in spec.rubric)
        try:
            if spec.notify:
                await endpoints.must_exist(self.writer.database, actor.workspace, spec.notify)
            return await self._surveyor(spec) if spec.workdir or spec.research or guards_files else Survey()
        except Refusal as refusal:
            return Survey(refusal=refusal)

    def begin(
        self, tx: Tx, actor: Actor, spec: MissionSpec, survey: Survey, conversation: str | None = None
    ) -> Mission:
        started = self.admit(tx, actor, new_mission_id(tx.now), spec, survey, conversation)
        rules: list[Rule] = [lambda _: [e.IterationStarted(iteration=1)]]
        if spec.tasks:
            rules.append(lambda mission: planning.plan_tasks(mission, spec.tasks, by_host_admin=actor.is_host_admin))
        return begin(tx, mission_stream(actor.workspace, started.id), started, *rules)

    def admit(
        self, tx: Tx, actor: Actor, mission_id: str, spec: MissionSpec, survey: Survey, conversation: str | None = None
    ) -> e.MissionStarted:
        """The first event of a new mission or a fork, if it may start."""
        if survey.refusal:
            raise survey.refusal
        profile = self.profile(tx, actor.workspace, spec.agent)
        spec = lifecycle.admit(spec, profile, actor)
        stream = mission_stream(actor.workspace, mission_id)
        return e.MissionStarted(
            id=mission_id,
            workspace=actor.workspace,
            owner=actor.name,
            spec=spec,
            profile=profile,
            conversation=conversation,
            directory=survey.directory,
            baseline=tx.save_blob(stream, survey.baseline) if survey.baseline else None,
            terms=credits.TERMS,
            metered=self._is_metered(tx, actor.workspace, spec, profile),
            model_task_estimate=credits.price_of(credits.TYPICAL_TASK, profile.model, self.models.prices),
        )

    def _is_metered(self, tx: Tx, workspace: str, spec: MissionSpec, profile: Profile) -> bool:
        metered = tx.stream(account_stream(workspace)).version > 0
        if metered and lifecycle.needs_model(spec):
            self._must_be_priced(profile)
        return metered

    def _must_be_priced(self, profile: Profile) -> None:
        if fault := credits.unpriced(profile, self.models.prices):
            raise Invalid(fault)

    def profile(self, tx: Tx, workspace: str, agent: str) -> Profile:
        """The agent, with the default models written in, so that a mission keeps the ones it began with."""
        try:
            profile = (tx.stream(workspace_stream(workspace)).state or Workspace()).agent(agent)
        except NotFound as absent:
            raise Invalid(f"agent: {absent}") from None
        models = {
            "model": profile.model or self.models.default,
            "small_model": profile.small_model or self.models.small,
        }
        return profile.model_copy(update=models)

    def must_afford_a_call(self, tx: Tx, workspace: str, profile: Profile) -> None:
        if ledger := tx.stream(account_stream(workspace)).state:
            self._must_be_priced(profile)
            account.must_afford(credits.TERMS.least_credits, ledger.spendable)

    async def answer(self, request: Request, command: Callable[[Tx], Mission]) -> Mission:
        request.actor.must("operate")
        return await requests.submit_and_read(
            self.writer,
            request,
            lambda tx: command(tx).id,
            lambda tx, mission_id: read_mission(tx, mission_stream(request.actor.workspace, mission_id)),
        )

    async def apply(
        self, request: Request, mission_id: str, rule: Callable[[Mission, datetime], Sequence[Event]]
    ) -> Mission:
        stream = mission_stream(request.actor.workspace, mission_id)
        return await self.answer(request, lambda tx: change(tx, stream, lambda mission: rule(mission, tx.now)))

    async def pause(self, request: Request, mission_id: str, reason: str = "") -> Mission:
        return await self.apply(request, mission_id, lambda mission, _: lifecycle.pause(mission, reason))

    async def resume(self, request: Request, mission_id: str, reason: str = "") -> Mission:
        stream = mission_stream(request.actor.workspace, mission_id)
        return await self.answer(request, lambda tx: resume(tx, stream, reason, self.models.prices))

    async def cancel(self, request: Request, mission_id: str, reason: str = "", cascade: bool = False) -> Mission:
        return await self.apply(request, mission_id, lambda m, now: lifecycle.cancel(m, reason, cascade, now))

    async def change_limits(self, request: Request, mission_id: str, **limits: Any) -> Mission:
        """`limits` are `budget`, `max_iterations` or both."""
        return await self.apply(request, mission_id, lambda mission, _: budget.change_limits(mission, **limits))

    async def steer(self, request: Request, mission_id: str, text: str) -> Mission:
        return await self.apply(request, mission_id, lambda mission, _: steering.steer(mission, text))

    async def signal(self, request: Request, mission_id: str, name: str, data: Any = None) -> Mission:
        return await self.apply(request, mission_id, lambda mission, _: waits.send_signal(mission, name, data))

    async def accept_rubric(self, request: Request, mission_id: str, proposal_id: str | None = None) -> Mission:
        return await self.apply(request, mission_id, lambda m, _: amendments.accept(m, request.actor, proposal_id))

    async def reject_rubric(
        self, request: Request, mission_id: str, reason: str = "", proposal_id: str | None = None
    ) -> Mission:
        return await self.apply(request, mission_id, lambda m, now: amendments.reject(m, reason, proposal_id, now))

    async def add_task(self, request: Request, mission_id: str, task: TaskSpec) -> Mission:
        return await self.apply(request, mission_id, lambda mission, _: planning.add_task(mission, task, request.actor))

    async def redirect(self, request: Request, mission_id: str, key: str, directive: str) -> Mission:
        return await self.apply(request, mission_id, lambda mission, _: steering.redirect(mission, key, directive))

    async def stop_task(self, request: Request, mission_id: str, key: str, reason: str = "") -> Mission:
        return await self.apply(request, mission_id, lambda mission, _: tasks.stop(mission, key, reason))

    async def decide_approval(self, request: Request, approval_id: str, approved: bool, reason: str = "") -> Mission:
        mission_id, by = approval_id.partition(".")[0], request.actor.name
        return await self.apply(request, mission_id, lambda m, _: waits.decide(m, approval_id, approved, by, reason))

    async def replace_plan(self, request: Request, mission_id: str, plan: Sequence[TaskSpec]) -> Mission:
        stream = mission_stream(request.actor.workspace, mission_id)
        rules: list[Rule] = [planning.withdraw_plan, lambda mission: planning.edit_plan(mission, plan, request.actor)]
        return await self.answer(request, lambda tx: change(tx, stream, *rules))

    async def launch(self, request: Request, mission_id: str, single_agent: bool = False) -> Mission:
        request.actor.must_be_named()
        stream = mission_stream(request.actor.workspace, mission_id)

        def command(tx: Tx) -> Mission:
            mission = read_mission(tx, stream)
            metered = self._is_metered(tx, mission.workspace, mission.spec, mission.profile)
            if not single_agent:
                return change(tx, stream, lambda m: planning.launch(m, metered), launches=True)
            rules: list[Rule] = [planning.withdraw_plan, lambda m: planning.plan_single_agent(m, metered)]
            return change(tx, stream, *rules, launches=True)

        return await self.answer(request, command)


def resume(tx: Tx, stream: str, reason: str, prices: credits.Prices) -> Mission:
    """A pause for credits is answered like a launch: it is refused while the balance falls short."""
    mission = read_mission(tx, stream)
    pause = mission.pause
    if pause and pause.credits_needed and not mission.is_idle:
        funds = ceiling.funds_of_mission(tx.stream(account_stream(mission.workspace)).state, mission)
        account.must_afford(pause.credits_needed, max(funds.left + funds.in_other_calls, account.ZERO))
    mission.must_be_active()
    rules: list[Rule] = [lambda m: credits.price_waiting_usage(m, prices), lambda m: lifecycle.resume(m, reason)]
    return change(tx, stream, *rules, launches=bool(pause and pause.reason == "credits"))
