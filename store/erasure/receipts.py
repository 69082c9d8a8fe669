"""Deleting the receipts of requests. Each is a stream of one event, which nothing else names."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sql

from missionlog.domain.workspace.receipt import RequestRecorded
from missionlog.store.errors import Undecodable
from missionlog.store.log import codec
from missionlog.store.log.database import Database
from missionlog.store.log.stored import LoggedEvent
from missionlog.store.log.walk import events, place_in_state, position_in, under
from missionlog.store.tables import endpoints
from missionlog.store.tables.schema import cursors

RECEIPTS_A_BATCH = 1_000
_PRUNED = "receipts-pruned"  # the cursor
_CORRELATION = b'"correlation":"'
_CORRELATION_BYTES = 32


def of_mission(database: Database, workspace: str, mission_id: str, correlations: Collection[str]) -> list[str]:
    """The streams of those that name the mission, or whose requests led to its events. This blocks."""
    start = place_in_state(database, _CORRELATION) + len(_CORRELATION)
    correlation = sql.func.substr(events.c.state, start, _CORRELATION_BYTES, type_=sql.LargeBinary)
    query = sql.select(events.c.originator_id, correlation, place_in_state(database, mission_id.encode()))
    wanted = {each.encode() for each in correlations}
    with database.engine.connect() as connection:
        rows = connection.execute(query.where(under(events.c.originator_id, f"request/{workspace}")))
        return [stream for stream, its_own, names_it in rows if names_it or its_own in wanted]


def delete(connection: sql.Connection, streams: Sequence[str]) -> None:
    """None of them may be the newest event of the log, whose position SQLite would give out again."""
    for start in range(0, len(streams), RECEIPTS_A_BATCH):
        chosen = events.c.originator_id.in_(streams[start : start + RECEIPTS_A_BATCH])
        connection.execute(sql.delete(events).where(chosen))


async def prune(database: Database, now: datetime, kept_for: timedelta) -> None:
    await _prune_log(database, now - kept_for)
    await database.transaction(partial(_prune_those_of_endpoints, database, now, kept_for))


def _prune_those_of_endpoints(
    database: Database, now: datetime, kept_for: timedelta, connection: sql.Connection
) -> None:
    receipts, ages = endpoints.receipts, endpoints.receipt_ages
    # SQLite needs a WHERE between a SELECT and an ON CONFLICT.
    unseen = sql.select(receipts.c.key, sql.literal(now.timestamp())).where(receipts.c.key.is_not(None))
    connection.execute(database.insert(ages).from_select(list(ages.c), unseen).on_conflict_do_nothing())
    is_old = ages.c.seen_at < (now - kept_for).timestamp()
    connection.execute(sql.delete(receipts).where(receipts.c.key.in_(sql.select(ages.c.key).where(is_old))))
    connection.execute(sql.delete(ages).where(is_old))


async def _prune_log(database: Database, before: datetime) -> None:
    """It goes through the log in order, from where it last stopped to the first receipt that is new enough."""
    position, head = position_in(database), await database.head()
    found = await database.query(sql.select(cursors.c.position).where(cursors.c.name == _PRUNED))
    done = found[0].position if found else 0
    query = sql.select(events, position).where(events.c.topic == RequestRecorded.__name__, position < head)
    while done < head - 1:
        rows = await database.query(query.where(position > done).order_by(position).limit(RECEIPTS_A_BATCH))
        receipts = [LoggedEvent(*row) for row in rows]
        kept = next((receipt for receipt in receipts if not _is_older(receipt, before)), None)
        done = kept.id - 1 if kept else receipts[-1].id if receipts else head - 1
        await database.run(_delete_up_to, database, [receipt.id for receipt in receipts if receipt.id <= done], done)
        if kept:
            return


def _is_older(receipt: LoggedEvent, moment: datetime) -> bool:
    with suppress(Undecodable):  # a damaged one answers no retry
        return codec.decode(receipt).time < moment
    return True


def _delete_up_to(database: Database, positions: Sequence[int], done: int) -> None:
    """By position, since another process may have pruned these, and a retry may have used a key again."""
    with database.engine.begin() as connection:
        connection.execute(sql.delete(events).where(position_in(database).in_(positions)))
        connection.execute(database.upsert(cursors), {"name": _PRUNED, "position": done})
