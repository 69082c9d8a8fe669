"""Credits are a ceiling: a model call is made only if its worst case can be paid for, beside all other running work."""

from decimal import Decimal
from typing import NamedTuple

from missionlog.domain.billing.account import ZERO, Account, CreditsHeld, Hold, Reservation, must_afford
from missionlog.domain.billing.price import Price
from missionlog.domain.mission.outcomes import LimitReached, OutOfCredits, ProviderRefused, Released
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.event import Event

SHORTEST_REPLY_TOKENS = 1_024  # a reply that had to be shorter would be of no use
USUAL_REPLY_TOKENS = 16_000
SHARES = 4  # one call asks for no more than this part of what is left, beyond a usual reply, so that others can run


class PlannedCall(NamedTuple):
    """A model call that is about to be made."""

    model: str
    most_input_tokens: int
    max_tokens: int
    least_tokens: int = 0  # a shorter reply has been tried, and was cut off
    most_searches: int = 0
    caches_for_an_hour: bool = False

    def within_share(self, tokens_left: int) -> "PlannedCall":
        """A model's own limit is far more than most replies need, and all of it would have to be set aside."""
        share = tokens_left if self.least_tokens else tokens_left // SHARES
        return self._replace(max_tokens=min(self.max_tokens, max(share, USUAL_REPLY_TOKENS, self.least_tokens)))

    def worst_case(self, price: Price) -> Decimal:
        """In credits. Any of the prompt may miss the cache, and be written to it."""
        rates = price.rates_at(self.most_input_tokens)
        write = rates.cache_write_1h if self.caches_for_an_hour else rates.cache_write
        for_input = self.most_input_tokens * max(rates.input, rates.cache_read, write)
        return (for_input + self.max_tokens * rates.output + self.most_searches * 1_000 * rates.web_searches) / 10_000


class Funds(NamedTuple):
    """What one call can be paid from."""

    left: Decimal
    in_other_calls: Decimal  # set aside for calls that are under way


class WaitForOtherCalls:
    """The credits are set aside for calls under way. Most of that comes back when they end."""


Allowance = PlannedCall | WaitForOtherCalls | OutOfCredits | LimitReached | ProviderRefused | Released


def afford(call: PlannedCall, price: Price, funds: Funds) -> PlannedCall | WaitForOtherCalls | OutOfCredits:
    """The call itself, or the same with as long a reply as can be paid for."""
    output_rate = price.rates_at(call.most_input_tokens).output
    for_output = funds.left - call._replace(max_tokens=0).worst_case(price)
    affordable = int(for_output * 10_000 // output_rate) if output_rate else call.max_tokens * SHARES
    call = call.within_share(affordable)
    if call.worst_case(price) <= max(funds.left, ZERO):
        return call
    if funds.in_other_calls:
        return WaitForOtherCalls()
    shortest = min(call.max_tokens, max(call.least_tokens, SHORTEST_REPLY_TOKENS))
    needed = call._replace(max_tokens=shortest).worst_case(price)
    if needed > funds.left:
        return OutOfCredits(needed=needed, left=max(funds.left, ZERO))
    return call._replace(max_tokens=affordable)


def funds_of_mission(account: Account, mission: Mission, replacing: Decimal = ZERO) -> Funds:
    """`replacing` is what the job has set aside already, for an earlier try of the same call."""
    own = account.hold_of(mission.id)
    from_the_balance = max(account.spendable + own.amount, ZERO)
    return Funds(
        left=from_the_balance - _beyond_reservation(account, mission) - _if_all_fail(mission) + replacing,
        in_other_calls=account.held.for_calls - own.for_calls + mission.work.credits_reserved - replacing,
    )


def must_afford_to_resume(account: Account, mission: Mission) -> None:
    """The call that could not be paid for comes first, unless its task has been stopped since."""
    if mission.pause and mission.pause.credits_needed and not mission.is_idle:
        funds = funds_of_mission(account, mission)
        must_afford(mission.pause.credits_needed, max(funds.left + funds.in_other_calls, ZERO))


def funds_of_conversation(account: Account, name: str) -> Funds:
    own = account.hold_of("", name)
    return Funds(account.spendable + own.amount, account.held.for_calls - own.for_calls)


def hold_for_mission(account: Account, mission: Mission) -> list[Event]:
    """Tell the account what the mission needs beyond its reservation, so that no other work counts on it."""
    needed = _beyond_reservation(account, mission) + (_if_all_fail(mission) if mission.planning.has_model_task else 0)
    amount = ZERO if mission.settled else max(needed, ZERO)
    hold = Hold(amount, min(amount, mission.work.credits_reserved))
    if hold == account.hold_of(mission.id):
        return []
    return [CreditsHeld(mission=mission.id, amount=hold.amount, for_calls=hold.for_calls)]


def hold_for_conversation(account: Account, name: str, amount: Decimal) -> list[Event]:
    if amount == account.hold_of("", name).amount:
        return []
    return [CreditsHeld(mission="", conversation=name, amount=amount, for_calls=amount)]


def _beyond_reservation(account: Account, mission: Mission) -> Decimal:
    """The most that its work so far can still be billed, less what is left of its reservation. It can be negative."""
    reservation = account.missions.get(mission.id, Reservation())
    return mission.spending.cost - reservation.cost_billed + mission.work.credits_reserved - reservation.left


def _if_all_fail(mission: Mission) -> Decimal:
    """A failed task has a least bill, which no call may eat into."""
    return mission.graph.open * mission.terms.least_credits
