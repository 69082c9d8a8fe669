"""The values of secrets. They are rows and not events, so that they can be removed and encrypted anew."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import sqlalchemy as sql

from missionlog.domain.shared.errors import Conflict
from missionlog.store.erasure import compaction
from missionlog.store.keyring import KEY_IS_MISSING, PREFIX
from missionlog.store.log.database import Database
from missionlog.store.tables import endpoints
from missionlog.store.tables.schema import secret_values as table

_ENCRYPTED_COLUMNS = (table.c.value, endpoints.table.c.url, endpoints.table.c.secret)


class Reencrypted(NamedTuple):
    values: int
    unreadable: int


def replace(connection: sql.Connection, workspace: str, old_id: str | None, new: Mapping[str, str]) -> None:
    """`new` has encrypted values by their ids."""
    connection.execute(sql.delete(table).where(table.c.id == old_id))
    for value_id, encrypted in new.items():
        connection.execute(sql.insert(table).values(id=value_id, workspace=workspace, value=encrypted))


async def read(database: Database, workspace: str, ids: Mapping[str, str]) -> dict[str, str]:
    """By name, as `ids` is. One whose row has gone is left out."""
    query = sql.select(table.c.id, table.c.value).where(table.c.workspace == workspace, table.c.id.in_(ids.values()))
    stored, values = dict(await database.query(query)), {}
    for name, value_id in ids.items():
        if value_id in stored:
            if (value := await database.run(database.keyring.decrypt, stored[value_id], workspace)) is None:
                raise Conflict(f"the secret {name} cannot be read, as {KEY_IS_MISSING}")
            values[name] = value
    return values


async def remove_all(database: Database, workspace: str) -> None:
    await database.execute(sql.delete(table).where(table.c.workspace == workspace))


async def encrypt_again(database: Database, *, only_clear: bool = False) -> Reencrypted:
    """Every secret, with those of webhooks and channels, under the first key. One that no key fits stays as it is."""
    values = unreadable = 0
    for column in _ENCRYPTED_COLUMNS:
        rows = column.table
        query = sql.select(rows.c.id, rows.c.workspace, column).where(column != "")
        for row_id, workspace, stored in await database.query(
            query.where(~column.startswith(PREFIX)) if only_clear else query
        ):
            if (value := await database.run(database.keyring.decrypt, stored, workspace)) is None:
                unreadable += 1
                continue
            encrypted = await database.run(database.keyring.encrypt, value, workspace)
            # Not if it has been changed since it was read.
            update = sql.update(rows).where(rows.c.id == row_id, column == stored).values({column: encrypted})
            values += await database.execute(update)
    if values:  # so that the old forms do not stay in unused space
        await database.transaction(partial(compaction.owe, database))
        await compaction.compact_if_owed(database)
    return Reencrypted(values, unreadable)
