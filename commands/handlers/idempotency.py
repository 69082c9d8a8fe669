"""What makes a request a retry of another, and how a change that is no event takes effect only once."""

import hmac
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from typing import TypeVar

import orjson
import sqlalchemy as sql
from pydantic import BaseModel

from missionlog.commands.runtime.requests import Key, Request, must_be_a_retry
from missionlog.store.log.database import Database
from missionlog.store.tables.endpoints import receipts

M = TypeVar("M", bound=BaseModel)


def key_for(token: str, path: str, query: bytes, person: str | None, body: bytes, given_key: str | None) -> Key:
    """The same JSON is the same body, however it is spaced or ordered. With no key given, the body is the key."""
    with suppress(orjson.JSONDecodeError, orjson.JSONEncodeError):
        body = orjson.dumps(orjson.loads(body), option=orjson.OPT_SORT_KEYS)
    fingerprint = sha256(repr(person).encode() + body).hexdigest()
    scope = (path, query, given_key or fingerprint)
    return Key(hmac.digest(token.encode(), repr(scope).encode(), "sha256"), fingerprint)


async def change_tables_once(
    database: Database, request: Request, model: type[M], change: Callable[[sql.Connection], M]
) -> M:
    """As `requests.submit`, for a change that is no event. The answer is stored, so it must hold no secret."""
    if (key := request.key) is None:
        return await database.transaction(change)
    name, fingerprint = key.derive("receipt"), key.derive(key.fingerprint)  # a bare hash would let a URL be guessed

    def write(connection: sql.Connection) -> M:
        claim = database.insert(receipts).values(key=name, fingerprint=fingerprint).on_conflict_do_nothing()
        if connection.execute(claim.returning(receipts.c.key)).all():
            answer = change(connection)
            connection.execute(sql.update(receipts).where(receipts.c.key == name), {"answer": answer.model_dump_json()})
            return answer
        receipt = connection.execute(sql.select(receipts).where(receipts.c.key == name)).one()
        must_be_a_retry(receipt.fingerprint, fingerprint)
        return model.model_validate_json(receipt.answer)

    return await database.transaction(write)
