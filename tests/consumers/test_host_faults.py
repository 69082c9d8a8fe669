"""A fault of the host costs a mission nothing, is named, and is waited out."""

import asyncio
import errno
import os
import resource
import shlex
import sqlite3
import time
from contextlib import closing

import httpx2
import psycopg
import pytest

from missionlog.agents.environment import health, sandbox
from missionlog.consumers.jobs import host_faults, timers
from missionlog.domain.mission.outcomes import Done, Result
from missionlog.domain.mission.rules.due import Lane
from missionlog.store.errors import HostFault, Unavailable
from tests.support import commands
from tests.support.parts import require
from tests.support.servers import EXTERNAL, PATIENCE_S, eventually

TASK = Lane("task", "model")


def one_task(command=None, **spec):
    return {"goal": "Work", "tasks": [{"key": "work", "run": command, "max_attempts": 1}], **spec}


def readiness(server):
    answer = httpx2.get(f"{server.url}/readyz", timeout=PATIENCE_S)
    return answer.status_code, answer.json().get("detail")


@pytest.fixture
def serve_with_small_disk(tmp_path, monkeypatch):
    """A real file system of 6 MiB that only the server sees. The files `fill` and `mend` ask for just that."""
    require(sandbox.unavailable())

    def serve(disk, **env):
        hog, asks = shlex.quote(f"{disk}/hog"), shlex.quote(str(tmp_path))
        script = f"""
            (cd {asks}; until [ -e fill ]; do sleep 0.05; done; cat /dev/zero > {hog}; touch filled
             until [ -e mend ]; do sleep 0.05; done; rm {hog}) &
            exec "$@"
        """
        own = ["--die-with-parent", "--unshare-pid", "--dev-bind", "/", "/", "--proc", "/proc"]
        small = ["--size", str(6 * 2**20), "--tmpfs", str(disk)]
        monkeypatch.setattr(commands, "COMMAND", ["bwrap", *own, *small, "sh", "-c", script, "sh", *commands.COMMAND])
        return commands.Serve(env={"MISSIONLOG_TOKEN": "a-token-for-this-test", **env})

    return serve


def fill(tmp_path):
    (tmp_path / "fill").touch()
    eventually((tmp_path / "filled").exists)


def test_a_task_and_a_check_that_fail_on_a_full_disk_wait_while_missions_elsewhere_go_on(
    serve_with_small_disk, tmp_path
):
    (disk := tmp_path / "disk").mkdir()
    write = "head -c 100000 /dev/zero > out$$ 2> /dev/null"
    check = {"text": "It can write", "check": {"run": write}}
    with serve_with_small_disk(disk) as server:
        client = server.client
        fill(tmp_path)
        task = client.start(one_task(write, workdir=str(disk)))
        checked = client.start(one_task("true", workdir=str(disk), rubric=[check], max_iterations=1))
        for mission in (task, checked):
            client.wait(mission.id, lambda now: "the host: the disk is full" in now.waiting_for, PATIENCE_S)
        assert readiness(server) == (503, "the disk is full")
        elsewhere = [client.start(one_task(command)) for command in ("true", "false")]
        assert [client.wait(each.id).tasks[0].status for each in elsewhere] == ["completed", "failed"]

        (tmp_path / "mend").touch()
        task, checked = (client.wait(each.id, lambda now: now.ended_at, PATIENCE_S) for each in (task, checked))
        assert (task.status, task.tasks[0].attempts, task.waiting_for) == ("completed", 1, [])
        assert (checked.status, checked.iteration) == ("satisfied", 1)
        assert [event.name for event in client.events(task.id)].count("TaskStarted") == 2
        eventually(lambda: readiness(server) == (200, None))


def test_a_full_sqlite_disk_is_named_and_a_lease_that_it_outlasts_costs_no_attempt(
    serve_with_small_disk, tmp_path, home
):
    waits = "echo >> started; until [ -e mend ]; do sleep 0.05; done"
    with serve_with_small_disk(home, MISSIONLOG_LEASE_S="2") as server:
        mission = server.client.start(one_task(waits, workdir=str(tmp_path)))
        eventually((tmp_path / "started").exists)
        fill(tmp_path)
        assert readiness(server) == (503, "the disk is full")
        refused = server.client.http.post("/missions", json=one_task("true", goal="x" * 50_000))
        assert refused.status_code == 503 and "the disk is full" in refused.json()["detail"]
        eventually(lambda: not commands_running(server))  # its lease could not be renewed

        (tmp_path / "mend").touch()
        eventually(lambda: readiness(server) == (200, None))
        ended = server.client.wait(mission.id, timeout_s=PATIENCE_S)
        assert (ended.status, ended.tasks[0].attempts) == ("completed", 1), ended.tasks[0].error


def set_read_only(url, setting):
    with psycopg.connect(url, autocommit=True, options="-c default_transaction_read_only=off") as admin:
        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET default_transaction_read_only = {setting}")
        others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        admin.execute(f"SELECT pg_terminate_backend(pid) FROM {others}")


def test_a_command_that_follows_a_mission_is_told_when_the_servers_database_takes_no_writes(
    start_server, postgres, tmp_path, caplog
):
    server = start_server(database_url=(url := postgres.new_database()))
    waits = "echo >> started; until [ -e go ]; do sleep 0.05; done"
    (tmp_path / "mission.yaml").write_text(f"goal: Work\ntasks: [{{key: work, run: '{waits}'}}]")
    env = {"MISSIONLOG_URL": server.url, "MISSIONLOG_TOKEN": server.token}
    with commands.Started("run", "mission.yaml", env=env, cwd=tmp_path) as run:
        run.expect("Task work started")
        eventually((tmp_path / "started").exists)
        set_read_only(url, "on")
        (tmp_path / "go").touch()
        run.expect("It waits for the database: it cannot be written to")
        assert "read-only transaction" in caplog.text

        set_read_only(url, "off")
        assert run.wait().code == 0
    ended = server.client.mission(next(server.client.missions()).id)
    assert (ended.waiting_for, ended.tasks[0].attempts, (tmp_path / "started").read_text()) == ([], 1, "\n")


def commands_running(server):
    return 'missionlog_slots_busy{role="worker"} 0' not in httpx2.get(f"{server.url}/metrics").text


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OSError(errno.EMFILE, "Too many open files"), "the process is out of file descriptors"),
        (OSError(errno.EDQUOT, "Disk quota exceeded"), "the disk quota is used up"),
        (MemoryError(), "the host is out of memory"),
    ],
    ids=["descriptors", "quota", "memory"],
)
def test_a_fault_that_a_mission_meets_on_every_try_is_tried_after_growing_pauses(
    start_server, monkeypatch, clock, error, cause
):
    monkeypatch.setattr(host_faults, "CHECK_S", 0.01)
    monkeypatch.setattr(host_faults, "PAUSES_S", (0, 1000, 5000))
    tries = []

    async def worker(job):
        tries.append(clock())
        if len(tries) <= 3:
            raise error
        return Done(result=Result(summary="done"))

    server = start_server(executors={TASK: worker})
    mission = server.client.start(one_task())
    for count, pause in ((2, 1000), (3, 5000)):
        eventually(lambda count=count: server.event_names(mission).count("JobReleased") == count)
        assert server.client.mission(mission.id).waiting_for == [f"the host: {cause}"]
        [hold] = server.engine.host_faults.held.values()
        assert len(tries) == count and (hold.not_before - tries[-1]).total_seconds() >= pause
        clock.skip(pause)
    ended = server.wait(mission, lambda now: now.ended_at)
    assert (ended.status, ended.tasks[0].attempts) == ("completed", 1)


def test_a_command_that_cannot_start_for_want_of_descriptors_waits_for_them():
    with commands.Serve() as server:
        client, pid = server.client, server.process.pid
        client.wait(client.start(one_task("true")).id)  # so that its connections are open and its code is loaded
        usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (len(os.listdir(f"/proc/{pid}/fd")) + 4, usual[1]))
        mission = client.start(one_task("true"))
        server.expect("is handed back, as the process is out of file descriptors")
        assert readiness(server) == (503, "the process is out of file descriptors")
        resource.prlimit(pid, resource.RLIMIT_NOFILE, usual)
        ended = client.wait(mission.id, lambda now: now.ended_at, PATIENCE_S)
        assert (ended.status, ended.tasks[0].attempts) == ("completed", 1), ended.tasks[0].error


def test_a_commands_word_alone_does_not_put_the_blame_on_the_host(server):
    mission = server.run(**one_task(f"echo '{os.strerror(errno.ENOSPC)}'; exit 1"))
    assert mission.tasks[0].status == "failed"


def test_a_command_that_cleared_up_after_itself_is_believed_on_a_disk_that_is_nearly_full(tmp_path, monkeypatch):
    monkeypatch.setattr(health, "NEARLY_FULL_BYTES", 2**62)
    health.must_not_be_to_blame("2 tests failed", [tmp_path])
    with pytest.raises(HostFault, match="the disk is full"):
        health.must_not_be_to_blame(f"ld: final link failed: {os.strerror(errno.ENOSPC)}", [tmp_path])


def test_a_request_that_meets_a_fault_of_the_host_is_told_the_cause(server, monkeypatch, tmp_path):
    def no_descriptors(*_, **__):
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr("missionlog.agents.checks.unchanged.take", no_descriptors)
    spec = one_task("true", workdir=str(tmp_path), rubric=[{"text": "Kept", "check": {"unchanged": "*"}}])
    refused = server.client.http.post("/missions", json=spec)
    assert refused.status_code == 503 and "out of file descriptors" in refused.json()["detail"]


@pytest.mark.parametrize("for_one_command", [True, False])
def test_only_a_commands_own_engine_says_what_the_database_answered(start_server, monkeypatch, for_one_command):
    async def refuse():
        raise Unavailable("too many connections at db.internal")

    server = start_server(own_missions_only=for_one_command)
    monkeypatch.setattr(server.engine.database, "head", refuse)
    refused = server.client.http.get("/missions")
    assert (refused.status_code, "too many connections at db.internal" in refused.text) == (503, for_one_command)


def test_a_lease_that_ran_out_while_nothing_could_be_written_is_not_taken_from_its_holder_at_once(
    server, monkeypatch, clock
):
    monkeypatch.setattr(timers, "AFTER_OUTAGE_S", 600)
    mission = server.client.start(one_task(**EXTERNAL))
    job, database, refused = server.claim("task", mission), server.engine.database, []

    async def full(*_):
        refused.append(True)
        raise Unavailable("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(database, "append", full)
        clock.skip(3600)
        eventually(lambda: refused)
    time.sleep(1)  # in which a timer that did not hold back would try again
    server.client.complete(job, {"summary": "done"})
    assert server.wait(mission).status == "completed"


def test_a_lease_that_ran_out_while_writes_were_held_up_is_not_taken_from_its_holder_at_once(
    start_server, database_url, home, monkeypatch, clock
):
    """No write fails here: each waits for the lock that another program holds."""
    monkeypatch.setattr(timers, "AFTER_OUTAGE_S", 600)
    server = start_server(database_url=database_url)
    mission = server.client.start(one_task(**EXTERNAL))
    job = server.claim("task", mission)
    lock = "LOCK missionlog_events, missionlog_heartbeats IN SHARE MODE" if database_url else "BEGIN IMMEDIATE"
    with closing(psycopg.connect(database_url) if database_url else sqlite3.connect(home / "missionlog.db")) as other:
        other.execute(lock)
        clock.skip(3600)
        for _ in range(3):  # on the engine's loop, so that its timers have had their turn however busy the machine is
            server.call(asyncio.sleep(0.4))
    time.sleep(0.5)  # in which a timer that did not hold back would end the lease
    server.client.complete(job, {"summary": "done"})
    assert server.wait(mission).status == "completed"


def test_a_job_that_meets_an_outage_of_the_database_uses_no_attempt(start_server):
    outages = [Unavailable("cannot reach PostgreSQL")]

    async def worker(job):
        if outages:
            raise outages.pop()
        return Done(result=Result(summary="done"))

    ended = start_server(executors={TASK: worker}).run(**one_task())
    assert (ended.status, ended.tasks[0].attempts, outages) == ("completed", 1, [])
