"""Webhooks and channels. They hold secrets and must be removable, so they are rows and not events.

A URL can hold a password as well, so both it and the signing secret are stored encrypted.
"""

import secrets
from collections.abc import Sequence
from typing import Literal, NamedTuple

import sqlalchemy as sql

from missionlog.domain.shared.errors import Conflict, Invalid, NotFound
from missionlog.store.keyring import Keyring
from missionlog.store.log.database import Database
from missionlog.store.tables.schema import Id

Kind = Literal["webhook", "channel"]
MAX_ENDPOINTS = 100  # of each kind, in a workspace

metadata = sql.MetaData()

table = sql.Table(
    "missionlog_endpoints",
    metadata,
    sql.Column("workspace", Id, nullable=False),
    sql.Column("kind", Id, nullable=False),
    sql.Column("name", Id, nullable=False),
    sql.Column("url", sql.Text, nullable=False),
    sql.Column("trusted", sql.Boolean, nullable=False),
    sql.Column("position", sql.BigInteger, nullable=False),
    sql.Column("secret", sql.Text, nullable=False),
    sql.Column("types", sql.JSON, nullable=False),
    sql.Column("mission_id", Id),
    sql.Column("id", Id, primary_key=True),
    # One process at a time sends to an endpoint.
    sql.Column("holder", Id),
    sql.Column("held_until", sql.Double, nullable=False, default=0),
    sql.UniqueConstraint("workspace", "kind", "name"),
)

# What is still owed. A row goes once it has been sent, and the endpoint's position keeps it from coming back.
deliveries = sql.Table(
    "missionlog_deliveries",
    metadata,
    sql.Column("endpoint", Id, primary_key=True),
    sql.Column("position", sql.BigInteger, primary_key=True),
    sql.Column("event_id", Id, nullable=False),
    sql.Column("event_name", Id, nullable=False),
    sql.Column("attempts", sql.Integer, nullable=False, default=0),
    sql.Column("due_at", sql.Double),  # null once it has been given up
    sql.Column("error", sql.Text),
    sql.Column("failed_at", sql.Double),
    sql.Index("missionlog_deliveries_by_due", "endpoint", "due_at"),
)

# Endpoints that have asked to be sent nothing, for a time or for good.
pauses = sql.Table(
    "missionlog_endpoint_pauses",
    metadata,
    sql.Column("endpoint", Id, primary_key=True),
    sql.Column("until", sql.Double),  # null while it is disabled
)
is_disabled = sql.exists().where(pauses.c.endpoint == table.c.id, pauses.c.until.is_(None))

# The answers to requests with an idempotency key, written in the same transaction as what they did.
receipts = sql.Table(
    "missionlog_endpoint_receipts",
    metadata,
    sql.Column("key", Id, primary_key=True),
    sql.Column("fingerprint", Id, nullable=False),
    sql.Column("answer", sql.Text),
)

# When each receipt was first seen by the pruning. The table above is older than that, and has no time.
receipt_ages = sql.Table(
    "missionlog_endpoint_receipt_ages",
    metadata,
    sql.Column("key", Id, primary_key=True),
    sql.Column("seen_at", sql.Double, nullable=False),
)


class Endpoint(NamedTuple):
    workspace: str
    kind: Kind
    name: str
    url: str
    trusted: bool  # the host admin lets it reach any address
    position: int  # what the log holds for it up to here has become deliveries
    secret: str = ""
    types: Sequence[str] = ()
    mission_id: str | None = None
    id: str = ""
    disabled: bool = False  # it answered 410, and gets nothing until an admin retries it
    stored_url: str = ""  # as its row has it
    is_readable: bool = True  # false if no key fits; `url` and `secret` are then empty


async def where(database: Database, *conditions: sql.ColumnElement[bool]) -> list[Endpoint]:
    columns = [column for column in table.c if column.name in Endpoint._fields]
    query = sql.select(*columns, is_disabled.label("disabled")).where(*conditions).order_by(table.c.name)

    def read(connection: sql.Connection) -> list[Endpoint]:
        return [_decrypted(database.keyring, Endpoint(**row._asdict())) for row in connection.execute(query).all()]

    return await database.transaction(read)


def _decrypted(keyring: Keyring, stored: Endpoint) -> Endpoint:
    url, secret = keyring.decrypt(stored.url, stored.workspace), keyring.decrypt(stored.secret, stored.workspace)
    is_readable = url is not None and secret is not None
    return stored._replace(url=url or "", secret=secret or "", stored_url=stored.url, is_readable=is_readable)


async def any_exist(database: Database) -> bool:
    return bool(await database.query(sql.select(table.c.id).limit(1)))


def _of(workspace: str, kind: Kind) -> sql.ColumnElement[bool]:
    return (table.c.workspace == workspace) & (table.c.kind == kind)


async def listed(database: Database, workspace: str, kind: Kind) -> list[Endpoint]:
    return await where(database, _of(workspace, kind))


async def get(database: Database, workspace: str, kind: Kind, name: str) -> Endpoint:
    for endpoint in await where(database, _of(workspace, kind), table.c.name == name):
        return endpoint
    raise NotFound(f"no {kind} {name!r}")


async def must_exist(database: Database, workspace: str, name: str) -> None:
    """Refuse a mission whose `notify` names no channel."""
    names = [channel.name for channel in await listed(database, workspace, "channel")]
    if name not in names:
        others = f"there are: {', '.join(names)}" if names else "add it with `missionlog channel add`"
        raise Invalid(f"notify: no channel {name!r}; {others}")


def save(database: Database, connection: sql.Connection, endpoint: Endpoint) -> None:
    """One of the same name is pointed at the new URL, and keeps what it is owed."""
    url = database.keyring.encrypt(endpoint.url, endpoint.workspace)
    secret = endpoint.secret and database.keyring.encrypt(endpoint.secret, endpoint.workspace)
    stored = endpoint._replace(id=secrets.token_hex(12), url=url, secret=secret)
    insert = database.insert(table).values({name: value for name, value in stored._asdict().items() if name in table.c})
    changes = {"url": url, "trusted": endpoint.trusted}
    connection.execute(insert.on_conflict_do_update(index_elements=["workspace", "kind", "name"], set_=changes))
    count = connection.execute(sql.select(sql.func.count()).where(_of(endpoint.workspace, endpoint.kind))).scalar_one()
    if count > MAX_ENDPOINTS:
        raise Conflict(f"a workspace is limited to {MAX_ENDPOINTS} {endpoint.kind}s; remove one first")


def remove(connection: sql.Connection, endpoint_id: str) -> None:
    connection.execute(sql.delete(table).where(table.c.id == endpoint_id))
    connection.execute(sql.delete(deliveries).where(deliveries.c.endpoint == endpoint_id))
    connection.execute(sql.delete(pauses).where(pauses.c.endpoint == endpoint_id))
