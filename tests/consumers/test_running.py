"""Jobs in this process: slots, leases, restarts, other processes, and missions that cannot be handled."""

import asyncio
from collections import Counter
from types import SimpleNamespace

import sqlalchemy as sql

from missionlog.consumers.jobs import timers
from missionlog.domain.mission.outcomes import Done, Result
from missionlog.domain.mission.rules.due import Lane
from missionlog.domain.mission.session import Entry
from missionlog.store.log import cache, repository
from missionlog.store.log.repository import fold
from missionlog.store.log.streams import mission_stream
from missionlog.store.tables.schema import EVENTS
from tests.support.postgres import Postgres
from tests.support.servers import eventually

TASK = Lane("task", "model")


class HeldWorker:
    """Its tasks run until the test lets them end."""

    def __init__(self, held=True):
        self.started, self.running, self.overlaps = [], Counter(), 0
        self.held, self.passes = held, 0

    async def __call__(self, job):
        name = (job.mission.spec.goal, job.task.key)
        self.started.append(name)
        self.overlaps += self.running[name]
        self.running[name] += 1
        try:
            while self.held and not self.passes:
                await asyncio.sleep(0.005)
            self.passes = max(self.passes - 1, 0)
        finally:
            self.running[name] -= 1
        return Done(result=Result(summary="done"))


def batch(client, goal, count=1, **fields):
    return client.start({"goal": goal, "tasks": [{"key": str(key)} for key in range(count)], **fields})


def test_a_second_process_starts_no_second_attempt_and_takes_the_work_that_is_left(start_server, database_url):
    worker = HeldWorker()
    options = {"database_url": database_url, "executors": {TASK: worker}, "worker_slots": 2}
    first = start_server(**options)
    mission = batch(first.client, "shared", 6)
    eventually(lambda: len(worker.started) == 2)
    start_server(**options)
    eventually(lambda: len(worker.started) == 4)
    worker.held = False
    ended = first.wait(mission)
    assert (ended.status, len(worker.started), worker.overlaps) == ("completed", 6, 0)


def test_a_job_that_outlasts_three_leases_runs_once(start_server, database_url):
    worker = HeldWorker()
    server = start_server(database_url=database_url, executors={TASK: worker}, lease_s=300)
    mission = batch(server.client, "long")
    [running] = eventually(lambda: list(server.engine.runner.running.values()))
    for _ in range(6):
        renewed_at = running.renewed_at
        server.clock.skip(150)
        eventually(lambda before=renewed_at: running.renewed_at > before)
    worker.held = False
    assert (server.wait(mission).tasks[0].attempts, len(worker.started)) == (1, 1)


def test_a_job_goes_on_when_the_machine_wakes_from_a_sleep_that_outlasted_its_lease(start_server):
    worker = HeldWorker()
    server = start_server(executors={TASK: worker}, lease_s=300)
    mission = batch(server.client, "sleep")
    eventually(lambda: worker.started)

    async def wake_with_the_timers_first():
        await server.engine.timers.ring_due()
        server.clock.skip(400)
        await server.engine.timers.ring_due()

    server.call(wake_with_the_timers_first())
    worker.held = False
    assert (server.wait(mission).tasks[0].attempts, len(worker.started)) == (1, 1)


def test_the_alarm_of_a_mission_that_changes_often_is_worked_out_once_and_from_its_newest_state(server, monkeypatch):
    """Working it out looks at every lease, of which a wide mission has thousands."""
    mission = server.client.start({"goal": "Wait", "tasks": [{"key": "a"}], "worker": "external"})
    engine, stream_id, looked_at = server.engine, mission_stream("default", mission.id), []
    older = server.call(engine.repository.get(stream_id))
    server.client.pause(mission.id)
    newer = server.call(engine.repository.get(stream_id))

    async def note_many_times():
        await engine.timers.ring_due()
        with monkeypatch.context() as patch:
            patch.setattr(timers, "jobs", SimpleNamespace(next_alarm=lambda state, *_: looked_at.append(state)))
            for stream in (older, newer, older) * 50:
                engine.timers.note(stream, server.clock())
            await engine.timers.ring_due()

    server.call(note_many_times())
    assert looked_at == [newer.state]


def test_a_process_that_stops_hands_its_jobs_back_at_no_cost_of_an_attempt(start_server):
    worker = HeldWorker()
    server = start_server(executors={TASK: worker}, lease_s=3600, sweep_s=0)
    mission = batch(server.client, "handed back")
    eventually(lambda: worker.started)
    server.stop()
    worker.held = False
    server.start()
    assert (server.wait(mission).tasks[0].attempts, len(worker.started)) == (1, 2)


def test_a_cascade_from_another_process_interrupts_the_job(start_server):
    worker = HeldWorker()
    mission = batch(start_server(executors={TASK: worker}).client, "doomed")
    eventually(lambda: worker.started)
    other = start_server(roles={"api"})
    other.client.cancel(mission.id, cascade=True)
    assert other.wait(mission).tasks[0].status == "cancelled"
    assert worker.running.total() == 0


def test_a_critical_task_and_another_workspaces_start_within_a_few_slots_of_5000_low_ones(start_server):
    worker = HeldWorker()
    server = start_server(executors={TASK: worker}, worker_slots=1)
    for number in range(50):
        batch(server.client, f"low {number}", 100, priority="low", max_parallel=100)
    batch(server.client, "critical", priority="critical")
    batch(server.client_with("operator", "tenant"), "tenant", priority="low")
    worker.passes = 4
    eventually(lambda: len(worker.started) == 5)
    assert {"critical", "tenant"} <= {goal for goal, _ in worker.started}


def test_more_waiting_missions_than_the_cache_holds_all_finish(start_server, monkeypatch):
    monkeypatch.setattr(cache, "CACHE_BYTES", 32_000)
    worker = HeldWorker()
    server = start_server(executors={TASK: worker}, worker_slots=2, sweep_s=0)
    for number in range(120):
        batch(server.client, str(number))
    worker.held = False
    eventually(lambda: server.client.stats().by_status == {"completed": 120})
    assert len(worker.started) == 120


def test_more_running_sessions_than_the_cache_holds_all_finish_and_none_is_replayed(start_server, monkeypatch):
    monkeypatch.setattr(cache, "CACHE_BYTES", 32_000)
    everyone, loaded = asyncio.Barrier(60), []
    monkeypatch.setattr(repository, "fold", lambda stream, events: loaded.append(stream.id) or fold(stream, events))

    async def worker(job):
        for turn in range(4):
            await everyone.wait()
            await job.record(Entry("note", {"text": str(turn)}))
        return Done(result=Result(summary="Noted"))

    server = start_server(executors={TASK: worker}, worker_slots=60, sweep_s=0)
    for number in range(60):
        batch(server.client, str(number))
    eventually(lambda: server.client.stats().by_status == {"completed": 60})
    assert not [stream for stream in loaded if stream.startswith("session/")]


def test_only_a_process_on_the_directorys_volume_takes_its_file_touching_jobs(start_server, tmp_path):
    here, there = HeldWorker(held=False), HeldWorker(held=False)
    api = start_server(roles={"api"}, volume="one")
    start_server(executors={TASK: there}, volume="two")
    placed = batch(api.client, "placed", workdir=str(tmp_path))
    assert api.wait(batch(api.client, "anywhere")).status == "completed"
    start_server(executors={TASK: here}, volume="one")
    assert api.wait(placed).status == "completed"
    assert (here.started, there.started) == ([("placed", "0")], [("anywhere", "0")])


def test_an_engine_for_one_command_leaves_other_missions_alone_until_it_is_told(start_server):
    worker = HeldWorker(held=False)
    left = batch(start_server(roles={"api"}).client, "left")
    own = start_server(executors={TASK: worker}, own_missions_only=True)
    own.wait(batch(own.client, "own"))
    assert worker.started == [("own", "0")]
    assert own.wait(own.client.resume(left.id)).status == "completed"


def test_the_sweep_recovers_a_job_whose_wake_up_was_lost_and_counts_it(start_server):
    server = start_server(executors={TASK: HeldWorker(held=False)}, sweep_s=0)
    server.wait(batch(server.client, "first"))
    server.engine.wakeups.catch_up = lambda projector: asyncio.Event().wait()
    missed = batch(start_server(roles={"api"}).client, "missed")
    server.clock.skip(6)
    server.call(server.engine.sweeper.sweep(5))
    assert (server.wait(missed).status, server.engine.sweeper.recovered) == ("completed", 1)


def test_a_broken_executor_costs_its_attempts_and_names_the_fault(start_server, logged_errors):
    async def broken(job):
        raise KeyError("oops")

    server = start_server(executors={TASK: broken})
    ended = server.wait(batch(server.client, "broken"))
    assert (ended.status, ended.tasks[0].error, len(logged_errors)) == ("failed", "KeyError: 'oops'", 3)
    logged_errors.clear()


def test_a_mission_that_cannot_be_read_is_parked_holds_up_no_other_and_can_be_retried(start_server, logged_errors):
    api = start_server(roles={"api"})
    damaged, sound = batch(api.client, "damaged"), batch(api.client, "sound")
    assert len(list(api.client.missions())) == 2

    def rename(old, new):
        change = f"UPDATE {EVENTS} SET state = CAST(replace(state, :old, :new) AS BLOB) WHERE originator_id LIKE :id"
        api.call(api.engine.database.execute(sql.text(change), [{"old": old, "new": new, "id": f"%{damaged.id}"}]))

    rename("TasksPlanned", "TasksPlotted")
    server = start_server(executors={TASK: HeldWorker(held=False)})
    assert server.wait(sound).status == "completed"
    [parked] = eventually(lambda: list(server.client.parked()))
    assert (parked.id, "TasksPlotted" in parked.error) == (damaged.id, True)
    rename("TasksPlotted", "TasksPlanned")
    server.client.retry_parked(damaged.id)
    assert server.wait(damaged).status == "completed"
    logged_errors.clear()


def test_work_outlasts_a_crash_of_postgres_and_commands_are_refused_meanwhile(start_server, postgres):
    worker = HeldWorker()
    with Postgres() as own:
        server = start_server(database_url=own.new_database(), executors={TASK: worker}, lease_s=3600)
        mission = batch(server.client, "patient", 3)
        eventually(lambda: len(worker.started) == 3)
        own.stop(immediate=True)
        worker.held = False
        assert server.client.http.post("/missions", json={"goal": "x", "kind": "goal"}).status_code == 503
        own.start()
        eventually(lambda: server.client.http.get(f"/missions/{mission.id}").json().get("settled"))
        assert (server.wait(mission).status, len(worker.started)) == ("completed", 3)
        assert server.client.stats().by_status == {"completed": 1}
        server.stop()
