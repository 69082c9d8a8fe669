"""The worker runtime."""

import asyncio
import signal
import subprocess
import sys
import threading
from contextlib import asynccontextmanager

import pytest

from missionlog.client import ApiError, AsyncClient
from missionlog.client import worker as runtime
from missionlog.client.worker import FinalFailure, Worker
from tests.support.servers import EXTERNAL, PATIENCE_S, eventually


@pytest.fixture(autouse=True)
def _quick_heartbeats(monkeypatch):
    monkeypatch.setattr(runtime, "HEARTBEAT_S", 0.05)


@asynccontextmanager
async def serving(worker, server):
    task = asyncio.create_task(worker.serve())
    async with AsyncClient(server.url, server.token) as client, asyncio.timeout(PATIENCE_S):
        yield client
        worker.stop()
        await task


def tasks(*keys):
    return {"goal": "Work", "worker": "external", "tasks": [{"key": key} for key in keys]}


async def test_functions_plan_work_and_evaluate_and_a_retry_goes_on_from_its_checkpoint(server):
    worker = Worker(server.url, server.token)
    worker.plan(lambda job: {"tasks": [{"key": "a", "prompt": job.context["goal"]}]})

    @worker.task
    def work(job):
        if job.checkpoint is None:
            job.report(checkpoint={"step": 1}, usage={"input_tokens": 5}, progress=50)
            raise OSError("the disk hiccuped")
        if not job.context["approvals"]:
            job.ask_approval("mail", {"to": "ada"})
        return f"{job.task.prompt} from step {job.checkpoint['step']}"

    @worker.evaluation
    async def evaluate(job):
        await job.report(usage={"output_tokens": 2})
        return {"verdict": "satisfied", "criteria": [{"id": "c1", "met": True, "evidence": ["a"]}]}

    async with serving(worker, server) as client:
        mission = await client.wait((await client.start({"goal": "Greet", "rubric": "It is done", **EXTERNAL})).id)
        await client.approve(mission.open_approvals[0])
        mission = await client.wait(mission.id)
        errors = [each.data["error"] async for each in client.events(mission.id) if each.name == "TaskFailed"]
    assert (mission.status, mission.tokens_used, errors) == ("satisfied", 7, ["OSError: the disk hiccuped"])
    assert (mission.tasks[0].result.summary, mission.tasks[0].attempts) == ("Greet from step 1", 2)


async def test_each_way_to_fail_gives_its_reason(server):
    worker = Worker(server.url, server.token, concurrency=5)

    @worker.task
    def work(job):
        if job.task.key == "final":
            raise FinalFailure("no use")
        if job.task.key == "report":
            job.report(progress=101)
        return next(iter({"field": [{"colour": "red"}], "json": [object()], "stop": []}[job.task.key]))

    async with serving(worker, server) as client:
        mission = await client.wait((await client.start(tasks("final", "report", "field", "json", "stop"))).id)
    causes = ["no use", "progress", "colour", "serialize", "StopIteration"]
    assert all(cause in task.error for cause, task in zip(causes, mission.tasks, strict=True))
    assert [task.attempts > 1 for task in mission.tasks] == [False, True, True, True, True]


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_function_hears_directives_through_a_restart_and_stops_on_an_interrupt(server, is_async):
    worker, heard, stopped = Worker(server.url, server.token), threading.Event(), threading.Event()

    def plain(job):
        try:
            while not job.directives:
                job.sleep(0.01)
            heard.set()
            job.sleep(1000)
        finally:
            stopped.set()

    async def awaiting(job):
        try:
            while not job.directives:
                await asyncio.sleep(0.01)
            heard.set()
            await asyncio.sleep(1000)
        finally:
            stopped.set()

    worker.task(awaiting if is_async else plain)
    async with serving(worker, server) as client:
        mission = await client.start(tasks("a"))
        await client.wait(mission.id, lambda now: now.jobs_running)
        await asyncio.to_thread(server.restart)
        await client.steer(mission.id, "Faster")
        assert await asyncio.to_thread(heard.wait, PATIENCE_S)
        await client.cancel(mission.id, cascade=True)
        mission = await client.wait(mission.id)
    assert stopped.is_set() and mission.settled and mission.tasks[0].attempts == 1


async def test_a_wrong_token_ends_the_worker(server):
    worker = Worker(server.url, server.client.make_token("auditor").token)
    worker.task(print)
    with pytest.raises(ApiError, match="needs role admin or worker"):
        await worker.serve()


DRAINED = """
import pathlib, sys
from missionlog.client.worker import Worker

worker = Worker(*sys.argv[1:], concurrency=2, drain_s=1000)

@worker.task
def work(job):
    job.report(checkpoint="half")
    while job.task.key == "long" or not pathlib.Path("go").exists():
        job.sleep(0.01)
    return "done"

worker.run()
"""


def test_sigterm_lets_running_jobs_finish_and_a_second_one_hands_the_rest_back(server, tmp_path):
    mission = server.client.start(tasks("short", "long", "later"))
    command = [sys.executable, "-c", DRAINED, server.url, server.token]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        try:
            eventually(lambda: server.event_names(mission).count("CheckpointSaved") == 2)
            process.send_signal(signal.SIGTERM)
            (tmp_path / "go").touch()
            server.wait(mission, lambda now: now.tasks[0].status == "completed")
            process.send_signal(signal.SIGTERM)
            assert process.wait(PATIENCE_S) == 0
        finally:
            process.kill()
    jobs = {job.task.key: job for job in server.client.claim("task", limit=3)}
    assert {key: job.checkpoint for key, job in jobs.items()} == {"long": "half", "later": None}
    assert [task.attempts for task in server.client.mission(mission.id).tasks] == [1, 1, 1]
