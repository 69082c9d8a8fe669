"""A workspace's credits. At every moment, granted = available + reserved + charged."""

from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from immutables import Map
from msgspec import Struct

from missionlog.domain.billing import credits
from missionlog.domain.mission import events as e
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Unaffordable
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.structs import replace

ZERO = Decimal(0)


class AccountEvent(Event, abstract=True):
    amount: Decimal


class CreditsGranted(AccountEvent):
    """The host admin added credits. The workspace is metered from the first grant."""


class CreditsReserved(AccountEvent):
    """A launch or a later plan set its estimate aside."""

    mission: str


class CreditsCharged(AccountEvent):
    """A task was billed or, with no task, planning and judging. It draws on the reservation first.

    `mission` is empty for classifying a chat message that led to no run.
    """

    mission: str
    task: int | None = None
    key: str | None = None
    cost: Decimal | None = None  # of the task's usage, before the least bill or a cancel's discount


class CreditsReleased(AccountEvent):
    """The mission is settled, and the rest of its reservation is available again."""

    mission: str


class CreditsHeld(AccountEvent):
    """Beyond its reservation, running work has used or may be using `amount` in all. This moves no balance.

    It takes the place of the last such event for the mission or, where that is empty, for the conversation.
    """

    mission: str
    conversation: str | None = None
    for_calls: Decimal = ZERO  # the part that is the worst case of model calls under way, and mostly comes back


class Reservation(Struct, frozen=True):
    covered: Decimal = ZERO  # the sum of the estimates reserved so far
    left: Decimal = ZERO
    billed: Map[int, None] = Map()
    cost_billed: Decimal = ZERO  # what the tasks in `billed` had cost


class Hold(NamedTuple):
    amount: Decimal = ZERO
    for_calls: Decimal = ZERO


class Account(Struct, frozen=True):
    granted: Decimal = ZERO
    reserved: Decimal = ZERO
    charged: Decimal = ZERO
    missions: Map[str, Reservation] = Map()
    holds: Map[tuple[str, str | None], Hold] = Map()  # by mission and conversation
    held: Hold = Hold()  # their sum

    @property
    def available(self) -> Decimal:
        return self.granted - self.reserved - self.charged

    @property
    def spendable(self) -> Decimal:
        """What is available, and not spoken for by running work."""
        return self.available - self.held.amount

    def hold_of(self, mission: str, conversation: str | None = None) -> Hold:
        return self.holds.get((mission, conversation), Hold())


def evolve(account: Account | None, event: Event, at: datetime) -> Account:
    account = account or Account()
    match event:
        case CreditsGranted():
            return replace(account, granted=account.granted + event.amount)
        case CreditsReserved():
            old = account.missions.get(event.mission, Reservation())
            new = replace(old, covered=old.covered + event.amount, left=old.left + event.amount)
            missions = account.missions.set(event.mission, new)
            return replace(account, reserved=account.reserved + event.amount, missions=missions)
        case CreditsReleased():
            missions = account.missions.delete(event.mission)
            return replace(account, reserved=account.reserved - event.amount, missions=missions)
        case CreditsCharged():
            return _charged(account, event)
        case CreditsHeld():
            return _held(account, event)
    raise AssertionError(event)


def _charged(account: Account, event: CreditsCharged) -> Account:
    account = replace(account, charged=account.charged + event.amount)
    if (reservation := account.missions.get(event.mission)) is None:
        return account
    drawn = min(event.amount, reservation.left)
    reservation = replace(
        reservation,
        left=reservation.left - drawn,
        billed=reservation.billed.set(event.task, None) if event.task else reservation.billed,
        cost_billed=reservation.cost_billed + (event.amount if event.cost is None else event.cost),
    )
    return replace(
        account, reserved=account.reserved - drawn, missions=account.missions.set(event.mission, reservation)
    )


def _held(account: Account, event: CreditsHeld) -> Account:
    key, new = (event.mission, event.conversation), Hold(event.amount, event.for_calls)
    old, total = account.hold_of(*key), account.held
    return replace(
        account,
        holds=account.holds.set(key, new) if new.amount else account.holds.delete(key),
        held=Hold(total.amount - old.amount + new.amount, total.for_calls - old.for_calls + new.for_calls),
    )


def cover(account: Account, mission: Mission) -> list[Event]:
    """Reserve what the mission's estimate has grown by. Before its first plan, that is the least for one task."""
    if mission.ending or mission.pause or mission.lifecycle.proposed:
        return []
    reservation = account.missions.get(mission.id, Reservation())
    needed = max(mission.spending.standing_estimate, mission.terms.least_credits) - reservation.covered
    if needed <= 0:
        return []
    must_afford(needed, account.spendable + account.hold_of(mission.id).amount)
    return [CreditsReserved(mission=mission.id, amount=needed)]


def must_afford(estimate: Decimal, left: Decimal) -> None:
    if estimate > left:
        needed, balance = credits.written(estimate), credits.written(left)
        raise Unaffordable(
            f"the work is estimated at {needed} credits, and the balance is {balance}; ask the host admin for more",
            estimate=needed,
            balance=balance,
        )


def charge(account: Account, mission: Mission, events: Iterable[Event]) -> list[Event]:
    """The bills that these events of the mission have made due. A task is billed once, when its job is over."""
    held = account.missions.get(mission.id)
    numbers: set[int] = set()
    overhead, settles = ZERO, False
    for event in events:
        if isinstance(event, e.TaskCompleted | e.TaskFailed | e.TaskCancelled):
            numbers.add(event.task)
        elif isinstance(event, e.JobReleased | e.UsagePriced) and (task := mission.task_of(event.job)):
            numbers.add(task.number)
        elif isinstance(event, e.MissionSettled):
            numbers, overhead, settles = set(mission.graph.tasks), mission.spending.overhead, True
        elif isinstance(event, e.UsageCharged) and mission.settled:
            overhead += event.credits or ZERO  # reported after the settlement
    charges: list[Event] = []
    for task in (mission.graph.tasks[number] for number in sorted(numbers)):
        is_due = not task.is_open and task.job not in mission.leases and (settles or not task.unpriced)
        if is_due and not (held and task.number in held.billed) and (amount := credits.bill(task, mission.terms)):
            bill = CreditsCharged(mission=mission.id, task=task.number, key=task.key, amount=amount, cost=task.cost)
            charges.append(bill)
    if overhead:
        charges.append(CreditsCharged(mission=mission.id, amount=overhead))
    if settles and held:
        drawn = sum((bill.amount for bill in charges if isinstance(bill, CreditsCharged)), ZERO)
        charges.append(CreditsReleased(mission=mission.id, amount=max(held.left - drawn, ZERO)))
    return charges
