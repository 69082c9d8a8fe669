"""Which blocks of the log hold a workspace's events, of each type and by each actor. A search reads only those.

It follows the log in the background, so that a commit pays nothing for it, and can be made again from the log.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256

import orjson
import sqlalchemy as sql

from missionlog.store.log.database import Database
from missionlog.store.log.filters import Stretch
from missionlog.store.log.follower import Follower
from missionlog.store.log.walk import events, place_in, position_in
from missionlog.store.tables.schema import cursors, search_terms

BLOCK = 500  # block n has the events with n * BLOCK < position <= (n + 1) * BLOCK
BLOCKS_A_BATCH = 100
BLOCKS_A_LOOKUP = 40
PAUSE_S = 5
CURSOR = "search"
LEASE_HOLDERS = "engine-"  # each job has its own, so these are left to be found by reading
_INDEXED_TO = sql.select(cursors.c.position).where(cursors.c.name == CURSOR)
_ACTOR, _AFTER_ACTOR, _TOKEN = b'"actor":', b',"cause":', b'"token_name":'


def term(workspace: str, field: str = "", value: str = "") -> int:
    """A hash, so that no name outlasts an erasure here. Two that are alike only cost a needless read."""
    digest = sha256(f"{workspace}\0{field}\0{value}".encode(errors="replace")).digest()
    return int.from_bytes(digest[:8], signed=True)


def terms_for(workspace: str, names: Sequence[str], actor: str | None) -> list[int]:
    """Every event that matches has one of these."""
    if actor is not None and not actor.startswith(LEASE_HOLDERS):
        return [term(workspace, "actor", actor)]
    return [term(workspace, "type", name) for name in names] or [term(workspace)]


async def stretches(database: Database, terms: Sequence[int], after: int, stop: int) -> tuple[list[Stretch], int]:
    """Where to look for the terms, and how far towards `stop` that covers."""
    column = search_terms.c
    wanted = column.term.in_(terms) & column.block.between(after // BLOCK, stop // BLOCK)
    lookup = sql.select(column.block).distinct().where(wanted).order_by(column.block).limit(BLOCKS_A_LOOKUP)

    def read(connection: sql.Connection) -> tuple[int, Sequence[int]]:
        return connection.scalar(_INDEXED_TO) or 0, connection.scalars(lookup).all()

    indexed_to, blocks = await database.transaction(read)
    found = [Stretch(block * BLOCK, (block + 1) * BLOCK) for block in blocks]
    if len(found) == BLOCKS_A_LOOKUP:
        stop = min(stop, found[-1].stop)
    elif indexed_to < stop:
        found.append(Stretch(indexed_to, stop))
    return found, stop


async def keep_up(database: Database, follower: Follower) -> None:
    while True:
        await follower.beyond(await catch_up(database) + BLOCK - 1)
        await asyncio.sleep(PAUSE_S)


async def catch_up(database: Database) -> int:
    """Indexes every whole block, and gives the position at which the last one ends. Any process may do so."""
    end = await database.head() // BLOCK * BLOCK
    position = next((row.position for row in await database.query(_INDEXED_TO)), 0)
    while position < end:
        start = await database.skip_gap(position) // BLOCK * BLOCK
        position = min(start + BLOCKS_A_BATCH * BLOCK, end)
        await _index(database, start, position)
    return position


async def _index(database: Database, start: int, stop: int) -> None:
    found = await database.query(_facts(database, start, stop))
    rows = [{"term": each, "block": block} for each, block in {pair for row in found for pair in _terms_in(*row)}]

    def write(connection: sql.Connection) -> None:
        connection.execute(database.upsert(cursors), {"name": CURSOR, "position": stop})
        if rows:
            connection.execute(database.insert(search_terms).on_conflict_do_nothing(), rows)

    await database.transaction(write)


def _facts(database: Database, start: int, stop: int) -> sql.Executable:
    """The database cuts them out of the bytes, far faster than Python would parse those."""
    position, stream, state = position_in(database), events.c.originator_id, events.c.state
    after_kind = sql.func.substr(stream, place_in(database, stream, "/") + 1, type_=sql.Text)
    workspace = sql.func.substr(after_kind, 1, place_in(database, after_kind + "/", "/") - 1)
    actor_at, token_at = place_in(database, state, _ACTOR) + len(_ACTOR), place_in(database, state, _TOKEN)
    actor_size = place_in(database, state, _AFTER_ACTOR) - actor_at
    is_holder = place_in(database, state, _ACTOR + b'"' + LEASE_HOLDERS.encode()) + len(_ACTOR) == actor_at
    actor = sql.case((sql.and_(actor_size > 0, ~is_holder), sql.func.substr(state, actor_at, actor_size)))
    ending = sql.case((token_at > 0, sql.func.substr(state, token_at)))
    columns = ((position - 1) // BLOCK, workspace, events.c.topic, actor, ending)
    return sql.select(*columns).distinct().where(position > start, position <= stop)


def _terms_in(
    block: int, workspace: str, name: str, actor: bytes | None, ending: bytes | None
) -> Iterator[tuple[int, int]]:
    yield term(workspace), block
    yield term(workspace, "type", name), block
    with suppress(orjson.JSONDecodeError):  # whoever reads a damaged event reports it
        if actor:
            yield term(workspace, "actor", orjson.loads(actor)), block
        if ending:  # the token is named after the data, which can have a field of the same name
            yield term(workspace, "actor", orjson.loads(b"{" + ending[ending.rindex(_TOKEN) :])["token_name"]), block
