"""Beginning a new generation of the log, which is all that is written between two restores.

A generation's number is its first position: the time in microseconds, which is beyond every position that was lost.
Its events have the number in their ids. So no subscriber takes a new event for one that it has had.
"""

import time
from contextlib import suppress
from datetime import datetime

import sqlalchemy as sql

from missionlog.domain.billing.account import Account
from missionlog.domain.shared.access import HOST_WORKSPACE, PLATFORM
from missionlog.domain.workspace.restore import AccountTotals, StoreRestored
from missionlog.store.errors import Undecodable
from missionlog.store.log import codec
from missionlog.store.log.database import Database
from missionlog.store.log.recorder import EventRow
from missionlog.store.log.repository import fold
from missionlog.store.log.streams import STORE_STREAM, Stream, restore_stream, workspace_of
from missionlog.store.tables import endpoints


def announce(database: Database, now: datetime, highest_seen: int = 0) -> None:
    """Write a `StoreRestored` for the whole store, and one for each workspace. This blocks."""
    while not _try_to_announce(database, now, highest_seen):
        pass  # another process has changed an account meanwhile


def _try_to_announce(database: Database, now: datetime, highest_seen: int) -> bool:
    head = database.recorder.max_notification_id() or 0
    generation = max(time.time_ns() // 1000, head + 1, highest_seen + 1)
    accounts = _accounts(database)
    totals = {workspace_of(each.id): _totals(each) for each in accounts}
    whole = StoreRestored(last_position=head, last_event_at=_time_at(database, head), accounts=totals)
    notices = {STORE_STREAM: whole}
    for workspace in sorted({*_workspaces(database), *totals}):
        own = {workspace: totals[workspace]} if workspace in totals else {}
        notices[restore_stream(workspace)] = whole.model_copy(update={"accounts": own})

    read = {each.id: each.version for each in accounts}
    rows: list[EventRow] = []
    for name, notice in notices.items():
        stream = _load(database, name)
        read[name], version = stream.version, stream.version + 1
        place, correlation = codec.event_id(name, version), f"restore-{generation}"
        stored = codec.encode(
            notice, place, now.isoformat(), PLATFORM, None, correlation, stream.head, None, generation
        )
        rows.append((name, version, StoreRestored.__name__, stored))
    return not database.recorder.append(read, rows, {}, first_position=generation).stale


def _load(database: Database, stream: str) -> Stream:
    return fold(Stream(stream), database.recorder.select_events(stream))


def _accounts(database: Database) -> list[Stream]:
    accounts = []
    for name in database.streams_under("account/"):
        with suppress(Undecodable):  # one damaged account must not keep the server from starting
            accounts.append(_load(database, name))
    return accounts


def _totals(stream: Stream) -> AccountTotals:
    account: Account = stream.state
    left = {mission: reservation.left for mission, reservation in account.missions.items()}
    return AccountTotals(sequence=stream.version, granted=account.granted, charged=account.charged, reservations=left)


def _workspaces(database: Database) -> set[str]:
    """Those that can have a subscriber: a token or a webhook."""
    with database.engine.connect() as connection:
        with_webhooks = connection.scalars(sql.select(endpoints.table.c.workspace)).all()
    return {HOST_WORKSPACE, *with_webhooks, *map(workspace_of, database.streams_under("workspace/"))}


def _time_at(database: Database, position: int) -> datetime | None:
    for stored in database.recorder.select_notifications(position, 1):
        with suppress(Undecodable):
            return codec.decode(stored).time
    return None
