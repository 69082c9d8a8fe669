"""Chat: a message, what it does to the conversation's mission, and the reply, all in one commit."""

from decimal import Decimal
from functools import partial
from typing import NamedTuple

from missionlog.commands.handlers import limits, steering
from missionlog.commands.handlers.consequences import change, read_mission
from missionlog.commands.handlers.metering import must_afford_a_call
from missionlog.commands.handlers.missions import Missions, StartingPoint
from missionlog.commands.messages import steering as m
from missionlog.commands.messages.base import MissionCommand
from missionlog.commands.messages.conversations import PostMessage
from missionlog.commands.messages.missions import StartMission
from missionlog.commands.runtime import requests
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.domain.billing import ceiling, credits
from missionlog.domain.billing.account import CreditsCharged
from missionlog.domain.billing.ceiling import Allowance
from missionlog.domain.billing.price import Rates
from missionlog.domain.conversation import chat, replies
from missionlog.domain.conversation import conversation as c
from missionlog.domain.mission.outcomes import Classified, Failed, Outcome, ProviderRefused, Usage
from missionlog.domain.mission.rules import steering as steering_rules
from missionlog.domain.mission.spec import MissionSpec
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.access import PLATFORM, Actor
from missionlog.domain.shared.errors import Conflict, Invalid, LeaseLost, Refusal
from missionlog.store.log.streams import account_stream, conversation_stream, mission_stream, subject_of, workspace_of


class ChatAnswer(NamedTuple):
    text: str
    mission_id: str | None


class Conversations:
    def __init__(self, mission_commands: Missions) -> None:
        self._missions = mission_commands

    async def post(self, request: Request, command: PostMessage) -> ChatAnswer:
        actor = request.actor
        actor.must("operate")
        meant = chat.parse(command.text)
        if isinstance(meant, chat.Start):
            meant = chat.Start(meant.spec.model_copy(update={"agent": command.agent}))
        starting_point = (
            await self._missions.inspect(actor, meant.spec) if isinstance(meant, chat.Start) else StartingPoint()
        )
        post = partial(self._post, actor=actor, command=command, meant=meant, starting_point=starting_point)
        text, mission_id = await requests.submit(self._missions.writer, request, post)
        return ChatAnswer(text or "", mission_id)

    def _post(
        self, tx: Tx, actor: Actor, command: PostMessage, meant: chat.Meaning, starting_point: StartingPoint
    ) -> list[str | None]:
        stream = conversation_stream(actor.workspace, command.conversation)
        tx.emit(stream, [c.MessagePosted(author="user", text=command.text, agent=command.agent)])
        match meant:
            case chat.Start():
                reply = self._start(tx, stream, actor, command.text, meant.spec, starting_point)
            case chat.Control():
                reply = _control(tx, stream, actor, meant, self._missions.models.prices)
            case chat.Unknown():
                reply = ChatAnswer(replies.no_such_command(meant.written), None)
            case chat.Plain():
                reply = _steer(tx, stream, meant.text) or self._classify(tx, stream, actor, meant.text, command.agent)
        _say(tx, stream, reply)
        return list(reply)

    def _start(
        self, tx: Tx, stream: str, actor: Actor, text: str, spec: MissionSpec, starting_point: StartingPoint
    ) -> ChatAnswer:
        if (active := _latest(tx, stream)) and not active.ending:
            raise Conflict(replies.one_at_a_time(active))
        start = StartMission(spec, subject_of(stream), tx.stream(stream).state.said_before(text))
        mission = self._missions.begin(tx, actor, start, starting_point)
        tx.emit(stream, [c.MissionLinked(mission_id=mission.id)], PLATFORM)
        return ChatAnswer(replies.started_reply(mission), mission.id)

    def _classify(self, tx: Tx, stream: str, actor: Actor, text: str, agent: str) -> ChatAnswer:
        actor.must_be_named()
        profile = self._missions.profile(tx, actor.workspace, agent)
        limits.must_admit_a_mission(tx, actor.workspace)  # before its size is paid for
        must_afford_a_call(tx, actor.workspace, profile, self._missions.models.prices)
        requested = c.ClassificationRequested(
            text=text, sender=actor.name, role=actor.role, profile=profile, timeout_s=c.CLASSIFY_TIMEOUT_S
        )
        tx.emit(stream, [requested])
        return ChatAnswer("On it. The answer, or a plan to approve, will appear here.", None)

    def classified(self, tx: Tx, stream: str, lease_hash: str, outcome: Outcome, usage: Usage | None) -> None:
        conversation: c.Conversation = tx.stream(stream).state
        if any(lease.hash == lease_hash for lease in conversation.leases.values()):
            self._act_on_size(tx, stream, outcome, usage)
        elif usage:  # the message has been dealt with, but the call was made all the same
            rates = credits.rates_for(usage, None, self._missions.models.prices)
            _charge_classifier(tx, stream, None, usage, rates)

    def allow_call(self, tx: Tx, stream: str, lease_hash: str, call: ceiling.PlannedCall) -> Allowance:
        """As for a mission's job, with the call's worst case held for the conversation."""
        if not any(lease.hash == lease_hash for lease in tx.stream(stream).state.leases.values()):
            raise LeaseLost("the message has been dealt with")
        workspace, name, prices = workspace_of(stream), subject_of(stream), self._missions.models.prices
        allowed = limits.within_the_day(tx, workspace, call, prices, limits.set_aside_for(tx, stream))
        account, price = tx.stream(account_stream(workspace)).state, prices.get(call.model)
        if price is None:
            return ProviderRefused(error=credits.no_price(call.model)) if account else allowed
        if account and isinstance(allowed, ceiling.PlannedCall):
            allowed = ceiling.afford(allowed, price, ceiling.funds_of_conversation(account, name))
        if isinstance(allowed, ceiling.PlannedCall):
            worst_case = allowed.worst_case(price)
            if account:
                tx.emit(account_stream(workspace), ceiling.hold_for_conversation(account, name, worst_case), PLATFORM)
            limits.count(tx, stream, set_aside=worst_case)
        return allowed

    def give_up_if_late(self, tx: Tx, stream: str) -> None:
        while (deadline := tx.stream(stream).state.gives_up_at) and deadline <= tx.now:
            self._act_on_size(tx, stream, Failed(error="the classifier did not answer in time"), None)

    def _act_on_size(self, tx: Tx, stream: str, outcome: Outcome, usage: Usage | None) -> None:
        request = tx.stream(stream).state.waiting[0].request
        if isinstance(outcome, Classified):
            sized = c.MessageClassified(size=outcome.size)
        else:
            sized = c.MessageClassified(size="medium", fallback=getattr(outcome, "error", "it was interrupted"))
        tx.emit(stream, [sized])
        limits.count(tx, stream)
        if account := tx.stream(ledger := account_stream(workspace_of(stream))).state:
            tx.emit(ledger, ceiling.hold_for_conversation(account, subject_of(stream), Decimal(0)), PLATFORM)
        sender, spec = Actor(request.sender, workspace_of(stream), request.role), c.spec_for(request, sized.size)
        try:
            with tx.savepoint():
                reply = _steer(tx, stream, request.text) or self._start(
                    tx, stream, sender, request.text, spec, StartingPoint()
                )
        except Refusal as refusal:
            reply = ChatAnswer(f"That could not be started: {refusal}.", None)
        if usage and usage.total:
            rates = credits.rates_for(usage, request.profile.small_model, self._missions.models.prices)
            _charge_classifier(tx, stream, reply.mission_id, usage, rates)
        _say(tx, stream, reply)


def _charge_classifier(tx: Tx, conversation: str, mission_id: str | None, usage: Usage, rates: Rates | None) -> None:
    """To the run that the message led to, and with none, to the workspace."""
    workspace, charged = workspace_of(conversation), credits.charged("classify", usage, rates)
    if mission_id:
        stream = mission_stream(workspace, mission_id)
        if rates or not read_mission(tx, stream).spending.metered:  # or it would pause for a price
            change(tx, stream, lambda _: [charged])
    elif charged.credits:
        limits.count(tx, conversation, charged.credits)
        if tx.stream(ledger := account_stream(workspace)).version:
            tx.emit(ledger, [CreditsCharged(mission="", amount=charged.credits)], PLATFORM)


def _say(tx: Tx, stream: str, reply: ChatAnswer) -> None:
    tx.emit(stream, [c.MessagePosted(author="platform", text=reply.text, mission_id=reply.mission_id)], PLATFORM)


def _latest(tx: Tx, stream: str) -> Mission | None:
    mission_id = tx.stream(stream).state.mission_id
    return tx.stream(mission_stream(workspace_of(stream), mission_id)).state if mission_id else None


def _steer(tx: Tx, stream: str, text: str) -> ChatAnswer | None:
    mission = _latest(tx, stream)
    if mission is None or mission.ending:
        return None
    change(tx, mission_stream(mission.workspace, mission.id), lambda mission: steering_rules.steer(mission, text))
    return ChatAnswer(f"Noted. Running and later work on “{mission.title}” will get this.", mission.id)


def _control(tx: Tx, conversation: str, actor: Actor, control: chat.Control, prices: credits.Prices) -> ChatAnswer:
    mission = _latest(tx, conversation)
    if mission is None or chat.FAMILY_OF[mission.spec.kind] != control.family:
        nothing = replies.no_run(control.family, mission)
        if control.verb != "status":
            raise Conflict(nothing)
        return ChatAnswer(nothing, None)
    if control.verb == "status":
        return ChatAnswer(replies.status_reply(mission), mission.id)
    mission = steering.handle(tx, actor, _command_for(control, mission.id), prices)
    return ChatAnswer(replies.control_reply(control.verb, mission), mission.id)


def _command_for(control: chat.Control, mission: str) -> MissionCommand:
    match control.verb:
        case "pause":
            return m.PauseMission(mission, control.reason)
        case "resume":
            return m.ResumeMission(mission)
        case "cancel" | "clear":
            return m.CancelMission(mission, control.reason, control.cascade)
        case "budget":
            return m.ChangeLimits(mission, budget=control.budget)
        case "accept":
            return m.AcceptRubric(mission)
        case "reject":
            return m.RejectRubric(mission, control.reason)
    raise Invalid(f"/{control.family} has no verb {control.verb}")
