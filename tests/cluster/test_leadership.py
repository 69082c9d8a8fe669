import asyncio

import pytest

from missionlog.store.log.database import Database
from missionlog.store.tables.leadership import Leadership, leaders


@pytest.fixture
def database(database_url, home):
    database = Database(database_url or home / "log.db")
    yield database
    database.close()


class Candidate:
    def __init__(self, database, term_s, name="relay"):
        self.began, self.ended = asyncio.Event(), asyncio.Event()
        self.task = asyncio.create_task(Leadership(database, name, term_s).run(self.work))

    async def work(self):
        self.began.set()
        try:
            await asyncio.Future()
        finally:
            self.ended.set()

    async def stop(self):
        self.task.cancel()
        await asyncio.wait([self.task])


async def test_one_leads_under_each_name_and_a_leader_that_stops_hands_over_without_waiting_out_its_term(database):
    first = Candidate(database, term_s=3600)
    await first.began.wait()
    second, other = Candidate(database, term_s=0.5), Candidate(database, term_s=3600, name="webhooks")
    await other.began.wait()
    await asyncio.sleep(0.3)
    assert not second.began.is_set()

    await first.stop()
    await second.began.wait()
    assert first.ended.is_set()
    await asyncio.gather(second.stop(), other.stop())


async def test_a_leader_that_was_replaced_stops_working_and_leads_again_when_its_successor_falls_silent(database):
    candidate = Candidate(database, term_s=2)
    await candidate.began.wait()
    await database.execute(leaders.update().values(holder="successor", expires_at=leaders.c.expires_at + 3600))
    await candidate.ended.wait()
    candidate.began.clear()
    await database.execute(leaders.update().values(expires_at=0))
    await candidate.began.wait()
    await candidate.stop()


async def test_a_fault_in_the_work_reaches_the_caller_and_frees_the_lead(database):
    async def work():
        raise ValueError("broken")

    with pytest.raises(ValueError, match="broken"):
        await Leadership(database, "relay").run(work)
    assert not await database.query(leaders.select())
