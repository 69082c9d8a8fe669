"""A workspace's load: what its missions use of its limits at this moment.

It is a stream, so that processes which want the same last slot or credit conflict, and one of them decides again.
Only what the workspace has a limit on is counted. So without limits, nothing is written.
"""

import math
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import NamedTuple

from immutables import Map
from msgspec import Struct

from missionlog.domain.billing import ceiling, credits
from missionlog.domain.billing.price import Price
from missionlog.domain.mission.outcomes import LimitReached, OutOfCredits
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.work import Lease
from missionlog.domain.shared.errors import OverLimit
from missionlog.domain.shared.event import Event
from missionlog.domain.workspace.settings import WorkspaceLimits

ZERO = Decimal(0)
ACTIVE_RETRY_S = 5


class LoadChanged(Event):
    """This is all that a mission or a conversation now uses. `spent` is what it has been charged since the last."""

    stream: str
    active: int
    slots: int
    set_aside: Decimal
    spent: Decimal


class Share(NamedTuple):
    active: int = 0
    slots: int = 0
    set_aside: Decimal = ZERO  # credits, for model calls that are under way


class Load(Struct, frozen=True):
    shares: Map[str, Share] = Map()
    total: Share = Share()
    day: date = date.min
    spent: Decimal = ZERO  # on that day

    def share_of(self, stream: str) -> Share:
        return self.shares.get(stream, Share())

    def spent_today(self, now: datetime) -> Decimal:
        return self.spent if self.day >= _day(now) else ZERO


def evolve(load: Load | None, event: Event, at: datetime) -> Load:
    assert isinstance(event, LoadChanged)
    load = load or Load()
    old, new, total = load.share_of(event.stream), Share(event.active, event.slots, event.set_aside), load.total
    shares = load.shares.set(event.stream, new)
    return Load(
        shares=shares if any(new) else shares.delete(event.stream),
        total=Share(
            total.active - old.active + new.active,
            total.slots - old.slots + new.slots,
            total.set_aside - old.set_aside + new.set_aside,
        ),
        day=max(load.day, _day(at)),  # so that a process whose clock is behind does not begin the day again
        spent=load.spent_today(at) + event.spent,
    )


def _day(now: datetime) -> date:
    return now.astimezone(UTC).date()


def next_day(now: datetime) -> datetime:
    return datetime.combine(_day(now) + timedelta(days=1), time(), UTC)


def share_of_mission(mission: Mission, limits: WorkspaceLimits) -> Share:
    slots = sum(_takes_a_slot(mission, lease) for lease in mission.leases.values()) if limits.slots else 0
    return Share(int(mission.ending is None), slots, mission.work.credits_reserved)


def _takes_a_slot(mission: Mission, lease: Lease) -> bool:
    """An external job runs on the tenant's own machines."""
    if lease.task:
        return mission.graph.tasks[lease.task].worker != "external"
    return {"plan": mission.spec.planner, "evaluation": mission.spec.evaluator}.get(lease.kind) != "external"


def count(load: Load, limits: WorkspaceLimits, stream: str, share: Share, spent: Decimal) -> list[Event]:
    share = Share(
        share.active if limits.active_missions else 0,
        share.slots if limits.slots else 0,
        share.set_aside if limits.credits_per_day else ZERO,
    )
    spent = spent if limits.credits_per_day else ZERO
    is_news = spent or share != load.share_of(stream)
    return [LoadChanged(stream=stream, spent=spent, **share._asdict())] if is_news else []


def has_free_slot(load: Load, limits: WorkspaceLimits) -> bool:
    return limits.slots is None or load.total.slots < limits.slots


def must_admit_a_mission(load: Load, limits: WorkspaceLimits, now: datetime) -> None:
    if limits.active_missions and load.total.active >= limits.active_missions:
        reason = f"the workspace is limited to {limits.active_missions:,} active missions; let one end, or cancel it"
        raise OverLimit(reason, "active_missions", ACTIVE_RETRY_S)
    if limits.credits_per_day and load.spent_today(now) >= limits.credits_per_day:
        reason = f"the workspace has spent its {credits.written(limits.credits_per_day)} credits for the day (UTC)"
        raise OverLimit(reason, "credits_per_day", math.ceil((next_day(now) - now).total_seconds()))


def overspent(load: Load, limits: WorkspaceLimits, now: datetime) -> LimitReached | None:
    """Only usage that is reported after the fact can bring this about."""
    if limits.credits_per_day and load.spent_today(now) > limits.credits_per_day:
        detail = f"the workspace has passed its {credits.written(limits.credits_per_day)} credits for the day (UTC)"
        return LimitReached(detail=detail, until=next_day(now))
    return None


def afford(
    load: Load, limit: Decimal, call: ceiling.PlannedCall, price: Price, replacing: Decimal, now: datetime
) -> ceiling.PlannedCall | ceiling.WaitForOtherCalls | LimitReached:
    """The day's credits are a ceiling, as the balance is. `replacing` was set aside for an earlier try of the call."""
    in_other_calls = load.total.set_aside - replacing
    allowed = ceiling.afford(call, price, ceiling.Funds(limit - load.spent_today(now) - in_other_calls, in_other_calls))
    if not isinstance(allowed, OutOfCredits):
        return allowed
    left = f"{allowed.left:.2f} of the workspace's {credits.written(limit)} for the day (UTC) are left"
    return LimitReached(
        detail=f"its next model call may cost {allowed.needed:.2f} credits, and {left}", until=next_day(now)
    )
