"""The durable queue of what each webhook and channel is owed. Any number of processes may work on it."""

import random
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sql

from missionlog.store.log import codec
from missionlog.store.log.database import Database
from missionlog.store.log.stored import LoggedEvent
from missionlog.store.tables import endpoints
from missionlog.store.tables.endpoints import Endpoint, deliveries, pauses

# Nearly two days in all.
RETRY_PAUSES_S = (1, 5, 30, 120, 600, 1800, 2 * 3600, 6 * 3600, 12 * 3600, 24 * 3600)
JITTER = 0.2  # a pause is up to this much shorter, so that what failed together is not retried together
HOLD_S = 25  # longer than one attempt may take

_endpoint, _delivery = endpoints.table.c, deliveries.c


class Delivery(NamedTuple):
    position: int
    attempts: int


class Undelivered(Exception):
    """Its text is shown to the workspace's admins, so it holds no secret and nothing that the receiver said."""

    def __init__(self, text: str, *, is_gone: bool = False, retry_after_s: float = 0) -> None:
        super().__init__(text)
        self.is_gone, self.retry_after_s = is_gone, retry_after_s


async def enqueue(database: Database, start: int, end: int, owed: Mapping[str, Sequence[LoggedEvent]]) -> None:
    """Move these endpoints from `start` to `end`. One that another process has moved gets nothing from here."""

    def write(connection: sql.Connection) -> None:
        move = sql.update(endpoints.table).where(_endpoint.id.in_(owed), _endpoint.position == start)
        rows = [
            {
                "endpoint": moved,
                "position": stored.id,
                "event_id": codec.id_of(stored),
                "event_name": stored.topic,
                "due_at": 0,
            }
            for moved in connection.scalars(move.values(position=end).returning(_endpoint.id)).all()
            for stored in owed[moved]
        ]
        if rows:
            connection.execute(sql.insert(deliveries), rows)

    await database.transaction(write)


async def endpoints_due(database: Database, now: float) -> list[Endpoint]:
    is_owed = sql.exists().where(_delivery.endpoint == _endpoint.id, _delivery.due_at <= now)
    is_paused = sql.exists().where(pauses.c.endpoint == _endpoint.id, pauses.c.until > now)
    return await endpoints.where(
        database, is_owed, ~is_paused, ~endpoints.is_disabled, _endpoint.held_until < time.time()
    )


async def due(database: Database, endpoint: Endpoint, now: float, limit: int) -> list[Delivery]:
    query = sql.select(_delivery.position, _delivery.attempts).order_by(_delivery.position).limit(limit)
    rows = await database.query(query.where(_delivery.endpoint == endpoint.id, _delivery.due_at <= now))
    return [Delivery(*row) for row in rows]


async def hold(database: Database, endpoint: Endpoint, holder: str, *, renew: bool = False) -> bool:
    """Become the one sender to an endpoint, or stay it. False too once it has been removed or has another URL."""
    now = time.time()
    may = _endpoint.holder == holder if renew else _endpoint.held_until < now
    update = sql.update(endpoints.table).where(_endpoint.id == endpoint.id, _endpoint.url == endpoint.stored_url, may)
    return await database.execute_alone(update.values(holder=holder, held_until=now + HOLD_S)) > 0


async def let_go(database: Database, endpoint: Endpoint, holder: str) -> None:
    update = sql.update(endpoints.table).where(_endpoint.id == endpoint.id, _endpoint.holder == holder)
    await database.execute_alone(update.values(holder=None, held_until=0))


def _one(endpoint: Endpoint, delivery: Delivery) -> sql.ColumnElement[bool]:
    return (_delivery.endpoint == endpoint.id) & (_delivery.position == delivery.position)


async def record_sent(database: Database, endpoint: Endpoint, delivery: Delivery) -> None:
    await database.execute_alone(sql.delete(deliveries).where(_one(endpoint, delivery)))


async def record_failure(
    database: Database, endpoint: Endpoint, delivery: Delivery, failure: Undelivered, now: float
) -> None:
    # A receiver that asks for a rest means all its deliveries, and not only this one.
    paused_until = now + failure.retry_after_s * random.uniform(1, 1 + JITTER)
    if failure.is_gone or failure.retry_after_s:
        pause = {"endpoint": endpoint.id, "until": None if failure.is_gone else paused_until}
        await database.execute_alone(database.upsert(pauses).values(pause))
    due_at = None
    if delivery.attempts < len(RETRY_PAUSES_S) and not failure.is_gone:
        due_at = max(paused_until, now + RETRY_PAUSES_S[delivery.attempts] * random.uniform(1 - JITTER, 1))
    failed = {"attempts": delivery.attempts + 1, "due_at": due_at, "error": str(failure), "failed_at": now}
    await database.execute_alone(sql.update(deliveries).where(_one(endpoint, delivery)).values(failed))


def _failed(endpoint: Endpoint) -> sql.ColumnElement[bool]:
    return (_delivery.endpoint == endpoint.id) & _delivery.error.is_not(None)


async def failures(database: Database, endpoint: Endpoint, after: int, limit: int) -> Sequence[Any]:
    query = sql.select(deliveries).where(_failed(endpoint), _delivery.position > after)
    return await database.query(query.order_by(_delivery.position).limit(limit))


def retry(connection: sql.Connection, endpoint: Endpoint, now: float) -> int:
    """Every failed delivery is due now, with all its attempts ahead of it again. A disabled endpoint is on again."""
    connection.execute(sql.delete(pauses).where(pauses.c.endpoint == endpoint.id))
    return connection.execute(sql.update(deliveries).where(_failed(endpoint)).values(attempts=0, due_at=now)).rowcount


async def counts(database: Database, chosen: Sequence[Endpoint]) -> dict[str, tuple[int, int]]:
    """For each endpoint, how many deliveries it is owed, and how many of those have failed."""
    query = sql.select(_delivery.endpoint, sql.func.count(), sql.func.count(_delivery.error))
    query = query.where(_delivery.endpoint.in_([each.id for each in chosen])).group_by(_delivery.endpoint)
    found = {endpoint: (owed, failed) for endpoint, owed, failed in await database.query(query)}
    return {each.id: found.get(each.id, (0, 0)) for each in chosen}
