import asyncio
from contextlib import closing

import pytest

from missionlog.consumers.jobs import parking as parking_module
from missionlog.consumers.jobs.parking import Parking, unpark
from missionlog.store.errors import Unavailable
from missionlog.store.log.database import Database
from missionlog.store.tables.schema import parked
from tests.support.servers import PATIENCE_S

STREAM = "mission/default/m1"


@pytest.mark.parametrize("cause", ["it failed once", "a person asked"])
async def test_a_retry_that_meets_an_outage_is_still_owed_afterwards(home, clock, monkeypatch, cause):
    monkeypatch.setattr(parking_module, "RETRY_S", 0.01)
    with closing(Database(home / "log.db")) as database:
        parking = Parking(database, clock)
        if cause == "it failed once":
            parking.report(STREAM, ValueError("broken"))
        else:
            await database.execute(parked.insert().values(stream=STREAM, workspace="default", parked_at=0, error=""))

        async def wake(versions):
            await unpark(database, STREAM)
            if STREAM in versions:
                raise Unavailable("the database is away")

        for _ in range(2):  # the engine starts a loop again when it raises
            with pytest.raises(Unavailable):
                await asyncio.wait_for(parking.run(wake), PATIENCE_S)
