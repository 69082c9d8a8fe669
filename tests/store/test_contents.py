"""An artifact is one blob, and is read without holding all of it."""

import random
from contextlib import closing

import pytest
import sqlalchemy as sql

from missionlog.domain.shared.errors import Conflict
from missionlog.store.blobs import contents
from missionlog.store.log.database import Database
from missionlog.store.tables.schema import blobs

LARGE = random.Random(1).randbytes(2 * contents.PIECE_BYTES) + b"\0end"


@pytest.fixture
def database(database_url, tmp_path):
    with closing(Database(database_url or tmp_path / "store.db")) as database:
        yield database


async def test_it_comes_in_slices_and_never_whole_if_it_is_damaged(database):
    for content in (b"", LARGE[: contents.PIECE_BYTES], LARGE):
        [name] = await contents.save(database, "owner", [content])
        slices = [each async for each in contents.read_in_slices(database, "owner", name, len(content))]
        assert b"".join(slices) == content
    assert list(map(len, slices)) == [contents.PIECE_BYTES, contents.PIECE_BYTES, 4]

    with pytest.raises(Conflict, match="not in the store"):
        await anext(contents.read_in_slices(database, "another", name, len(LARGE)))

    await database.execute(sql.update(blobs).values(content=b"x" + LARGE[1:]))
    damaged = contents.read_in_slices(database, "owner", name, len(LARGE))
    assert len(await anext(damaged)) == len(await anext(damaged)) == contents.PIECE_BYTES
    with pytest.raises(Conflict, match="damaged"):
        await anext(damaged)
