"""What makes a request a retry of another, and how a change that is no event takes effect only once."""

import hmac
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from typing import TypeVar

import orjson
import sqlalchemy as sql
from pydantic import BaseModel

from missionlog.commands.runtime import direct
from missionlog.commands.runtime.direct import DirectCommit, Overtaken
from missionlog.commands.runtime.requests import Key, Request, must_be_a_retry
from missionlog.commands.runtime.writer import Writer
from missionlog.store.log.database import Database
from missionlog.store.tables.endpoints import receipts

M = TypeVar("M", bound=BaseModel)


def key_for(
    workspace: str, token: str, path: str, query: bytes, person: str | None, body: bytes, given_key: str | None
) -> Key:
    """The same JSON is the same body, however it is spaced or ordered. With no key given, the body is the key."""
    with suppress(orjson.JSONDecodeError, orjson.JSONEncodeError):
        body = orjson.dumps(orjson.loads(body), option=orjson.OPT_SORT_KEYS)
    fingerprint = sha256(repr(person).encode() + body).hexdigest()
    scope = repr((path, query, given_key or fingerprint)).encode()
    of_workspace = hmac.digest(f"workspace\0{workspace}".encode(), scope, "sha256")  # no token has a NUL
    return Key(of_workspace, fingerprint, hmac.digest(token.encode(), scope, "sha256"))


async def change_tables_once(
    writer: Writer, request: Request, model: type[M], change: Callable[[DirectCommit], M]
) -> M:
    """As `requests.submit`, for a change to tables. The answer is stored, so it must hold no secret."""

    def write(commit: DirectCommit) -> M:
        key = request.key
        answer = _with_receipt(writer.database, commit, key, model, change) if key else change(commit)
        commit.append()
        return answer

    while True:
        with suppress(Overtaken):
            return await direct.commit(writer, request, {}, write)


def _with_receipt(
    database: Database, commit: DirectCommit, key: Key, model: type[M], change: Callable[[DirectCommit], M]
) -> M:
    connection = commit.connection
    name, name_in_format_1 = key.derive("receipt"), key.derive_secret("receipt")  # there a key belongs to its token
    # A bare hash of the body would let a URL be guessed.
    fingerprints = {name: key.derive(key.fingerprint), name_in_format_1: key.derive_secret(key.fingerprint)}

    receipt = connection.execute(sql.select(receipts).where(receipts.c.key == name_in_format_1)).first()
    claim = database.insert(receipts).values(key=name, fingerprint=fingerprints[name]).on_conflict_do_nothing()
    if not receipt and connection.execute(claim.returning(receipts.c.key)).all():
        answer = change(commit)
        connection.execute(sql.update(receipts).where(receipts.c.key == name), {"answer": answer.model_dump_json()})
        return answer
    receipt = receipt or connection.execute(sql.select(receipts).where(receipts.c.key == name)).one()
    must_be_a_retry(receipt.fingerprint, fingerprints[receipt.key])
    return model.model_validate_json(receipt.answer)
