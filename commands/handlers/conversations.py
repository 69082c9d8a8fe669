"""Chat: a message, what it does to the conversation's mission, and the reply, all in one commit."""

from decimal import Decimal
from typing import NamedTuple

from missionlog.commands.handlers import missions
from missionlog.commands.handlers.consequences import change
from missionlog.commands.handlers.missions import Missions, Survey
from missionlog.commands.runtime import requests
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.domain.billing import ceiling, credits
from missionlog.domain.billing.account import CreditsCharged
from missionlog.domain.billing.ceiling import Allowance
from missionlog.domain.conversation import chat, replies
from missionlog.domain.conversation import conversation as c
from missionlog.domain.mission.events import UsageCharged
from missionlog.domain.mission.outcomes import Classified, Failed, Outcome, ProviderRefused, Usage
from missionlog.domain.mission.rules import amendments, budget, lifecycle, steering
from missionlog.domain.mission.spec import MissionSpec
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.access import PLATFORM, Actor
from missionlog.domain.shared.errors import Conflict, Invalid, LeaseLost, Refusal
from missionlog.store.log.streams import account_stream, conversation_stream, mission_stream, subject_of, workspace_of


class Reply(NamedTuple):
    text: str
    mission_id: str | None


class Conversations:
    def __init__(self, mission_commands: Missions) -> None:
        self._missions = mission_commands

    async def post(self, request: Request, name: str, text: str, agent: str = "default") -> Reply:
        actor, stream = request.actor, conversation_stream(request.actor.workspace, name)
        actor.must("operate")
        asked = chat.parse(text)
        if isinstance(asked, chat.Start):
            asked = chat.Start(asked.spec.model_copy(update={"agent": agent}))
        survey = await self._missions.survey(actor, asked.spec) if isinstance(asked, chat.Start) else Survey()

        def command(tx: Tx) -> list[str | None]:
            tx.emit(stream, [c.MessagePosted(author="user", text=text)])
            match asked:
                case chat.Start():
                    reply = self._start(tx, stream, actor, asked.spec, survey)
                case chat.Control():
                    reply = _control(tx, stream, actor, asked, self._missions.models.prices)
                case chat.Unknown():
                    reply = Reply(replies.no_such_command(asked.written), None)
                case chat.Plain():
                    reply = _steer(tx, stream, asked.text) or self._classify(tx, stream, actor, asked.text, agent)
            _say(tx, stream, reply)
            return list(reply)

        reply, mission_id = await requests.submit(self._missions.writer, request, command)
        return Reply(reply or "", mission_id)

    def _start(self, tx: Tx, stream: str, actor: Actor, spec: MissionSpec, survey: Survey) -> Reply:
        if (active := _latest(tx, stream)) and not active.ending:
            raise Conflict(replies.one_at_a_time(active))
        mission = self._missions.begin(tx, actor, spec, survey, conversation=subject_of(stream))
        tx.emit(stream, [c.MissionLinked(mission_id=mission.id)], PLATFORM)
        return Reply(replies.started_reply(mission), mission.id)

    def _classify(self, tx: Tx, stream: str, actor: Actor, text: str, agent: str) -> Reply:
        actor.must_be_named()
        profile = self._missions.profile(tx, actor.workspace, agent)
        self._missions.must_afford_a_call(tx, actor.workspace, profile)
        tx.emit(stream, [c.ClassificationRequested(text=text, sender=actor.name, role=actor.role, profile=profile)])
        return Reply("On it. The answer, or a plan to approve, will appear here.", None)

    def classified(self, tx: Tx, stream: str, lease_hash: str, outcome: Outcome, usage: Usage | None) -> None:
        conversation: c.Conversation = tx.stream(stream).state
        if any(lease.hash == lease_hash for lease in conversation.leases.values()):
            self._act_on_size(tx, stream, outcome, usage)
        elif usage:  # the message has been dealt with, but the call was made all the same
            cost = credits.price_of(usage, None, self._missions.models.prices)
            _charge_classifier(tx, workspace_of(stream), None, usage, cost)

    def allow_call(self, tx: Tx, stream: str, lease_hash: str, call: ceiling.PlannedCall) -> Allowance:
        """As for a mission's job, with the call's worst case held for the conversation."""
        if not any(lease.hash == lease_hash for lease in tx.stream(stream).state.leases.values()):
            raise LeaseLost("the message has been dealt with")
        ledger, name = account_stream(workspace_of(stream)), subject_of(stream)
        if (account := tx.stream(ledger).state) is None:
            return call
        if (price := self._missions.models.prices.get(call.model)) is None:
            return ProviderRefused(error=credits.no_price(call.model))
        allowed = ceiling.afford(call, price, ceiling.funds_of_conversation(account, name))
        if isinstance(allowed, ceiling.PlannedCall):
            tx.emit(ledger, ceiling.hold_for_conversation(account, name, allowed.worst_case(price)), PLATFORM)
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
        if account := tx.stream(ledger := account_stream(workspace_of(stream))).state:
            tx.emit(ledger, ceiling.hold_for_conversation(account, subject_of(stream), Decimal(0)), PLATFORM)
        sender, spec = Actor(request.sender, workspace_of(stream), request.role), c.spec_for(request, sized.size)
        try:
            with tx.savepoint():
                reply = _steer(tx, stream, request.text) or self._start(tx, stream, sender, spec, Survey())
        except Refusal as refusal:
            reply = Reply(f"That could not be started: {refusal}.", None)
        if usage and usage.total:
            cost = credits.price_of(usage, request.profile.small_model, self._missions.models.prices)
            _charge_classifier(tx, sender.workspace, reply.mission_id, usage, cost)
        _say(tx, stream, reply)


def _charge_classifier(tx: Tx, workspace: str, mission_id: str | None, usage: Usage, cost: Decimal | None) -> None:
    """To the run that the message led to, and with none, to the workspace."""
    if mission_id:
        stream = mission_stream(workspace, mission_id)
        if cost is not None or not tx.stream(stream).state.metered:  # an unknown cost would void its whole bill
            change(tx, stream, lambda _: [UsageCharged(job="classify", usage=usage, credits=cost)])
    elif cost and tx.stream(ledger := account_stream(workspace)).version:
        tx.emit(ledger, [CreditsCharged(mission="", amount=cost)], PLATFORM)


def _say(tx: Tx, stream: str, reply: Reply) -> None:
    tx.emit(stream, [c.MessagePosted(author="platform", text=reply.text, mission_id=reply.mission_id)], PLATFORM)


def _latest(tx: Tx, stream: str) -> Mission | None:
    mission_id = tx.stream(stream).state.mission_id
    return tx.stream(mission_stream(workspace_of(stream), mission_id)).state if mission_id else None


def _steer(tx: Tx, stream: str, text: str) -> Reply | None:
    mission = _latest(tx, stream)
    if mission is None or mission.ending:
        return None
    change(tx, mission_stream(mission.workspace, mission.id), lambda mission: steering.steer(mission, text))
    return Reply(f"Noted. Running and later work on “{mission.title}” will get this.", mission.id)


def _control(tx: Tx, conversation: str, actor: Actor, asked: chat.Control, prices: credits.Prices) -> Reply:
    mission = _latest(tx, conversation)
    if mission is None or chat.FAMILY_OF[mission.spec.kind] != asked.family:
        nothing = replies.no_run(asked.family, mission)
        if asked.verb != "status":
            raise Conflict(nothing)
        return Reply(nothing, None)
    stream, now = mission_stream(mission.workspace, mission.id), tx.now
    match asked.verb:
        case "status":
            return Reply(replies.status_reply(mission), mission.id)
        case "pause":
            mission = change(tx, stream, lambda m: lifecycle.pause(m, asked.reason))
        case "resume":
            mission = missions.resume(tx, stream, "", prices)
        case "cancel" | "clear":
            mission = change(tx, stream, lambda m: lifecycle.cancel(m, asked.reason, asked.cascade, now))
        case "budget":
            mission = change(tx, stream, lambda m: budget.change_limits(m, budget=asked.budget))
        case "accept":
            mission = change(tx, stream, lambda m: amendments.accept(m, actor, None))
        case "reject":
            mission = change(tx, stream, lambda m: amendments.reject(m, asked.reason, None, now))
        case _:
            raise Invalid(f"/{asked.family} has no verb {asked.verb}")
    return Reply(replies.control_reply(asked.verb, mission), mission.id)
