"""Writing a mission's events together with all that follows from them, in this and other streams."""

from collections.abc import Callable, Sequence

from missionlog.commands.handlers import limits
from missionlog.commands.runtime.batch import RefusalWithEvents, Tx
from missionlog.domain.billing import account, ceiling
from missionlog.domain.conversation import replies
from missionlog.domain.conversation.conversation import MessagePosted
from missionlog.domain.mission import events as e
from missionlog.domain.mission.rules.advance import advance
from missionlog.domain.mission.rules.jobs import paused_at
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.access import PLATFORM
from missionlog.domain.shared.errors import Erased, NotFound, Refusal, Unaffordable
from missionlog.domain.shared.event import Event
from missionlog.domain.workspace.load import ZERO
from missionlog.store.log.streams import account_stream, conversation_stream, subject_of

Rule = Callable[[Mission], Sequence[Event]]
_ASKS_FOR_CREDITS = (e.MissionStarted, e.MissionLaunched, e.MissionResumed, e.TasksPlanned)
_FREE = (e.CycleRecorded, e.CheckpointSaved)  # frequent, and of no concern to the account


def read_mission(tx: Tx, stream: str) -> Mission:
    mission: Mission | None = tx.stream(stream).state
    if mission is None and tx.stream(stream).is_erased:
        raise Erased(f"mission {subject_of(stream)} was erased")
    if mission is None:
        raise NotFound(f"no mission {subject_of(stream)!r}")
    return mission


def change(tx: Tx, stream: str, *rules: Rule, launches: bool = False) -> Mission:
    """Apply the rules in turn, each to the state that the last one left."""
    mission: Mission = tx.stream(stream).state
    written: list[Event] = []
    for rule in rules:
        try:
            events = rule(read_mission(tx, stream) if mission is None else mission)
        except Refusal as refusal:
            if not refusal.recorded and not any(isinstance(event, e.UsageCharged) for event in written):
                raise
            _conclude(tx, stream, tx.emit(stream, refusal.recorded), [*written, *refusal.recorded], launches)
            raise RefusalWithEvents(refusal) from None
        mission = tx.emit(stream, events)
        written += events
    return _conclude(tx, stream, mission, written, launches) if written else mission


def begin(tx: Tx, stream: str, started: e.MissionStarted, *rules: Rule) -> Mission:
    tx.stream(stream, probably_new=True)
    written: list[Event] = [started]
    mission: Mission = tx.emit(stream, written)
    for rule in rules:
        events = rule(mission)
        mission = tx.emit(stream, events)
        written += events
    return _conclude(tx, stream, mission, written, launches=True)


def _conclude(tx: Tx, stream: str, mission: Mission, written: list[Event], launches: bool) -> Mission:
    metered = mission.spending.metered
    while events := advance(mission, tx.now) or (metered and _cover(tx, mission, written, launches)):
        mission = tx.emit(stream, events, PLATFORM)
        written += events
    spent = ZERO
    for event in written:
        if type(event) is e.UsageCharged and event.credits:
            spent += event.credits
    if (overspent := limits.count(tx, stream, spent)) and not (mission.pause or mission.ending):
        written.append(paused_at(overspent))
        mission = tx.emit(stream, written[-1:], PLATFORM)
    cause = tx.cause
    if metered and any(type(event) not in _FREE for event in written):
        ledger = account_stream(mission.workspace)
        billed = tx.emit(ledger, account.charge(tx.stream(ledger).state, mission, written), PLATFORM)
        tx.emit(ledger, ceiling.hold_for_mission(billed, mission), PLATFORM)
    if name := mission.start.conversation:
        texts = filter(None, (replies.announcement(mission, event) for event in written))
        if posts := [MessagePosted(author="platform", text=text, mission_id=mission.id) for text in texts]:
            tx.cause = cause
            tx.emit(conversation_stream(mission.workspace, name), posts, PLATFORM)
    return mission


def _cover(tx: Tx, mission: Mission, written: list[Event], launches: bool) -> list[Event]:
    """Reserve credits for new work. A launch that cannot be paid for is refused; anything later pauses."""
    if not any(isinstance(event, _ASKS_FOR_CREDITS) for event in written):
        return []
    ledger = account_stream(mission.workspace)
    try:
        tx.emit(ledger, account.cover(tx.stream(ledger).state, mission), PLATFORM)
    except Unaffordable as shortfall:
        if launches:
            raise
        return [e.MissionPaused(reason="credits", detail=str(shortfall))]
    return []
