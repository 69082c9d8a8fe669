"""The notice that the store has gone back to an earlier state."""

from datetime import datetime
from decimal import Decimal

from missionlog.domain.shared.event import Event
from missionlog.domain.shared.fields import Value


class AccountTotals(Value):
    sequence: int  # of the account's last event
    granted: Decimal
    charged: Decimal
    reservations: dict[str, Decimal]  # what is left of each mission's


class StoreRestored(Event):
    """The store was restored, copied or moved. Any event that it once had after `last_position` is lost.

    `accounts` has each metered workspace's totals as they are now.
    """

    last_position: int
    last_event_at: datetime | None
    accounts: dict[str, AccountTotals]


def evolve(latest: StoreRestored | None, event: Event, at: datetime) -> StoreRestored:
    assert isinstance(event, StoreRestored)
    return event
