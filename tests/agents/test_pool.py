"""Slow file work holds up neither another mission nor a request."""

import asyncio
import threading

import pytest

from missionlog.agents.files.pool import FilePool, for_jobs
from missionlog.domain.mission.outcomes import Done, Result
from missionlog.domain.mission.rules.due import Lane
from tests.support.servers import PATIENCE_S, eventually


@pytest.fixture
def gate():
    gate = threading.Event()
    yield gate
    gate.set()


async def test_one_owner_cannot_take_every_thread(gate):
    pool = FilePool(threads=3, share=2)
    slow = [asyncio.create_task(pool.run("greedy", gate.wait)) for _ in range(10)]
    await asyncio.sleep(0)
    assert await asyncio.wait_for(pool.run("other", str.upper, "done"), PATIENCE_S) == "DONE"
    gate.set()
    assert await asyncio.gather(*slow) == [True] * 10


async def test_owners_take_turns_and_cancelled_work_is_dropped(gate):
    pool, done = FilePool(threads=1, share=1), []
    first = asyncio.create_task(pool.run("first", gate.wait))
    queued = [asyncio.create_task(pool.run(owner, done.append, owner)) for owner in "aaabbc"]
    await asyncio.sleep(0)
    queued[-1].cancel()
    await asyncio.wait(queued[-1:])
    gate.set()
    await asyncio.wait([first, *queued])
    assert "".join(done) == "ababa"
    with pytest.raises(ZeroDivisionError):
        await pool.run("a", divmod, 1, 0)


def test_a_mission_starts_while_every_thread_for_jobs_is_taken(start_server, gate, tmp_path):
    searching = []

    def search():
        searching.append(True)
        gate.wait()

    async def worker(job):
        await for_jobs.run(job.mission.id, search)
        return Done(result=Result(summary="found"))

    server = start_server(executors={Lane("task", "model"): worker})
    tasks = [{"key": str(key)} for key in range(6)]
    for _ in range(5):
        server.client.start({"goal": "Search", "tasks": tasks, "max_parallel": 6})
    eventually(lambda: len(searching) == 16)
    assert server.client.start({"goal": "Unrelated", "tasks": tasks, "workdir": str(tmp_path)}).id
    assert len(searching) == 16
    gate.set()
