"""Changes to webhooks and channels, which take effect once however often they are retried."""

from collections.abc import Callable
from typing import TypeVar

import sqlalchemy as sql
from pydantic import BaseModel

from missionlog.commands.runtime.requests import Request, must_be_a_retry
from missionlog.store.log.database import Database
from missionlog.store.tables.endpoints import receipts

M = TypeVar("M", bound=BaseModel)


async def once(database: Database, request: Request, model: type[M], change: Callable[[sql.Connection], M]) -> M:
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
