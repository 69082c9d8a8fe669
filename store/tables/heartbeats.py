"""Lease renewals. A bare heartbeat is a row and not an event, so a long job does not grow the log.

A row is named by the hash of its lease. Workers also renew one for their volume, named `volume/NAME`.
"""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import sqlalchemy as sql

from missionlog.store.log.database import Database
from missionlog.store.tables.schema import heartbeats


async def renew(database: Database, expiries: Mapping[str, datetime]) -> None:
    rows = [{"lease_hash": lease, "expires_at": at.timestamp()} for lease, at in sorted(expiries.items())]
    await database.execute(database.upsert(heartbeats), rows)


async def renewals(database: Database, lease_hashes: Sequence[str]) -> dict[str, datetime]:
    found: dict[str, datetime] = {}
    for start in range(0, len(lease_hashes), 500):
        chosen = sql.select(heartbeats).where(heartbeats.c.lease_hash.in_(lease_hashes[start : start + 500]))
        found.update({lease: datetime.fromtimestamp(at, UTC) for lease, at in await database.query(chosen)})
    return found


async def live(database: Database, prefix: str, now: datetime) -> list[str]:
    """The names under the prefix that have not run out."""
    chosen = heartbeats.c.lease_hash.startswith(prefix) & (heartbeats.c.expires_at > now.timestamp())
    return [name for (name,) in await database.query(sql.select(heartbeats.c.lease_hash).where(chosen))]


async def forget_expired(database: Database, before: datetime) -> None:
    await database.execute(sql.delete(heartbeats).where(heartbeats.c.expires_at < before.timestamp()))
