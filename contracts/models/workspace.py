"""Tokens, credits and the fleet's figures."""

from datetime import date, datetime
from decimal import Decimal

from missionlog.contracts.models.base import Answer, Credits
from missionlog.domain.shared.access import Role


class Identity(Answer):
    name: str
    workspace: str
    role: Role
    host_admin: bool


class TokenView(Answer):
    id: str
    name: str
    role: Role
    expires_at: datetime | None = None


class TokenMade(Answer):
    id: str
    token: str


class Balance(Answer):
    metered: bool
    balance: Credits  # what is available
    held: Credits = Decimal(0)  # the part of it that running work has used or may be using, beyond what is reserved
    reserved: Credits
    charged: Credits
    granted: Credits


class DaySpend(Answer):
    day: date
    missions: int  # that spent something on it
    tokens: int
    credits: Credits


class Stats(Answer):
    by_status: dict[str, int]
    active: int
    tokens_used: int
    credits: Credits  # as far as they are known, as are those of the days
    unpriced_missions: int = 0  # those that used a model with no price
    days: list[DaySpend]


class Parked(Answer):
    id: str
    kind: str
    error: str
    parked_at: datetime
