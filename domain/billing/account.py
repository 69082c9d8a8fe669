"""A workspace's credits. At every moment, granted = available + reserved + charged."""

from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal

from immutables import Map
from msgspec import Struct
from msgspec.structs import replace

from missionlog.domain.billing import credits
from missionlog.domain.mission import events as e
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Unaffordable
from missionlog.domain.shared.event import Event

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


class CreditsReleased(AccountEvent):
    """The mission is settled, and the rest of its reservation is available again."""

    mission: str


class Reservation(Struct, frozen=True):
    covered: Decimal = ZERO  # the sum of the estimates reserved so far
    left: Decimal = ZERO
    billed: Map[int, None] = Map()


class Account(Struct, frozen=True):
    granted: Decimal = ZERO
    reserved: Decimal = ZERO
    charged: Decimal = ZERO
    missions: Map[str, Reservation] = Map()

    @property
    def available(self) -> Decimal:
        return self.granted - self.reserved - self.charged


def evolve(account: Account | None, event: Event, at: datetime) -> Account:
    account = account or Account()
    if isinstance(event, CreditsGranted):
        return replace(account, granted=account.granted + event.amount)
    assert isinstance(event, CreditsReserved | CreditsCharged | CreditsReleased)
    missions, held = account.missions, account.missions.get(event.mission)
    if isinstance(event, CreditsReserved):
        held = held or Reservation()
        held = replace(held, covered=held.covered + event.amount, left=held.left + event.amount)
        return replace(account, reserved=account.reserved + event.amount, missions=missions.set(event.mission, held))
    if isinstance(event, CreditsReleased):
        return replace(account, reserved=account.reserved - event.amount, missions=missions.delete(event.mission))
    drawn = min(event.amount, held.left) if held else ZERO
    if held:
        billed = held.billed.set(event.task, None) if event.task else held.billed
        missions = missions.set(event.mission, Reservation(held.covered, held.left - drawn, billed))
    return Account(account.granted, account.reserved - drawn, account.charged + event.amount, missions)


def cover(account: Account, mission: Mission) -> list[Event]:
    """Reserve what the mission's estimate has grown by. Before its first plan, that is the floor."""
    if mission.ending or mission.pause or mission.proposed:
        return []
    held = account.missions.get(mission.id)
    needed = max(mission.standing_estimate, credits.FLOOR) - (held.covered if held else ZERO)
    if needed <= 0:
        return []
    must_afford(account, needed)
    return [CreditsReserved(mission=mission.id, amount=needed)]


def must_afford(account: Account, estimate: Decimal) -> None:
    if estimate > account.available:
        needed, balance = credits.written(estimate), credits.written(account.available)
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
        elif isinstance(event, e.JobReleased) and (task := mission.task_of(event.job)):
            numbers.add(task.number)
        elif isinstance(event, e.MissionSettled):
            numbers, overhead, settles = set(mission.graph.tasks), mission.overhead or ZERO, True
        elif isinstance(event, e.UsageCharged) and mission.settled:
            overhead += event.credits or ZERO  # reported after the settlement
    charges: list[Event] = []
    for task in (mission.graph.tasks[number] for number in sorted(numbers)):
        over = not task.is_open and task.job not in mission.leases
        if over and not (held and task.number in held.billed) and (amount := credits.bill(task)):
            charges.append(CreditsCharged(mission=mission.id, task=task.number, key=task.key, amount=amount))
    if overhead:
        charges.append(CreditsCharged(mission=mission.id, amount=overhead))
    if settles and held:
        drawn = sum((bill.amount for bill in charges if isinstance(bill, CreditsCharged)), ZERO)
        charges.append(CreditsReleased(mission=mission.id, amount=max(held.left - drawn, ZERO)))
    return charges
