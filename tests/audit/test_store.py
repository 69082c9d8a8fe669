"""The store as a whole: rebuilding its views, verifying it, checkpoints, and backups."""

import asyncio
import shutil
import subprocess

import pytest

from missionlog.projections.maintenance import replay
from missionlog.projections.maintenance.rebuild import rebuild
from missionlog.projections.maintenance.soundness import StoreCheck
from missionlog.store.log import walk
from tests.audit.histories import MISSION, SECRET, execute, exported, mixed_run, report, satisfied, view_rows
from tests.support.postgres import _find_binaries

ONE_EVENT = "originator_id = :stream AND originator_version = :version"


@pytest.fixture(autouse=True)
def _short_pages(monkeypatch):
    """So that streams span pages, as they do in a large store."""
    monkeypatch.setattr(walk, "EVENTS_A_PAGE", 7)


def stream_of(mission):
    return f"mission/default/{mission.id}"


def rewrite(server, mission, version, old, new):
    event = {"stream": stream_of(mission), "version": version}
    [(state,)] = execute(server, f"SELECT state FROM missionlog_events WHERE {ONE_EVENT}", **event)
    assert old in state
    execute(
        server, f"UPDATE missionlog_events SET state = :state WHERE {ONE_EVENT}", state=state.replace(old, new), **event
    )


def test_views_rebuilt_after_a_mixed_run_equal_the_live_ones(any_server, missionlog):
    mixed_run(any_server)
    live = view_rows(any_server)
    assert all(live.values())
    assert missionlog("verify", "--store").code == 0
    execute(any_server, "UPDATE missionlog_view_missions SET status = 'failed'")
    execute(any_server, "DELETE FROM missionlog_view_approvals")
    execute(any_server, "INSERT INTO missionlog_view_due VALUES ('mission/zoo/ghost', 'timer', 1, 4e15)")
    found = missionlog("verify", "--store")
    assert found.code == 1
    assert all(name in found.out for name in ("view_missions", "view_approvals", "mission/zoo/ghost"))

    execute(any_server, "DROP TABLE missionlog_view_inbox")
    rebuilt = missionlog("rebuild")
    assert (rebuilt.code, rebuilt.err.count("Rebuilding: ") > 1) == (0, True)
    assert view_rows(any_server) == live


def test_a_rebuild_calls_no_model_and_notifies_nobody(start_server, missionlog, monkeypatch):
    server = start_server(roles={"api"})
    server.client.start({"goal": "A plan is owed", "rubric": "It is done"})
    server.client.cancel(server.client.start(MISSION).id)
    server.call(server.engine.projector.catch_up())
    server.stop()
    names = [name for (name,) in execute(server, "SELECT name FROM sqlite_master WHERE type = 'table'")]

    def everything():
        return {name: sorted(map(tuple, execute(server, f"SELECT * FROM {name}"))) for name in names}

    before, connections = everything(), []
    execute(server, "DELETE FROM missionlog_cursors WHERE name LIKE 'views-%'")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "unused")
    monkeypatch.setattr("socket.socket.connect", lambda _, address: connections.append(address))
    assert missionlog("rebuild").code == 0
    assert (connections, everything()) == ([], before)


def test_what_happens_during_a_rebuild_is_not_overwritten(any_server, monkeypatch):
    client, database = any_server.client, any_server.engine.database
    missions = [client.start(MISSION) for _ in range(8)]
    read = replay.ranges

    async def overtaken(*arguments):
        """Between each read and its write, the server changes what was read, and projects that."""
        async for part in read(*arguments):
            for mission in missions:
                client.steer(mission.id, "Go on")
            if len(missions) < 11:
                missions.append(client.start(MISSION))
            list(client.missions())
            yield part

    monkeypatch.setattr(walk, "EVENTS_A_PAGE", 25)
    monkeypatch.setattr(replay, "ranges", overtaken)
    assert asyncio.run(rebuild(database)) == []
    assert {row.id: row.version for row in client.missions()} == {m.id: client.mission(m.id).version for m in missions}

    async def faults():
        return [fault async for fault in StoreCheck(database).faults()]

    assert asyncio.run(faults()) == []


def test_verify_names_each_edited_or_missing_event_and_blob(any_server, missionlog):
    edited, gapped, moved = (any_server.client.cancel(any_server.client.start(MISSION).id) for _ in range(3))
    report(any_server)
    live = view_rows(any_server)
    rewrite(any_server, edited, 1, b"Write the report", b"Shred the report")
    rewrite(any_server, moved, 4, moved.id.encode(), gapped.id.encode())
    execute(any_server, f"DELETE FROM missionlog_events WHERE {ONE_EVENT}", stream=stream_of(gapped), version=2)
    execute(
        any_server, "UPDATE missionlog_blobs SET content = :new WHERE content = :old", new=b"x", old=SECRET.encode()
    )
    found = missionlog("verify", "--store")
    assert (found.code, "FAILED: 4 found" in found.out) == (1, True)
    for fault in (
        f"{edited.id}/1 was edited",
        f"{gapped.id}/2 is missing",
        f"{moved.id}/4 was edited",
        "names, was edited",
    ):
        assert fault in found.out

    rebuilt = missionlog("rebuild")
    assert (rebuilt.code, f"{gapped.id}/2 is missing" in rebuilt.out) == (1, True)
    assert len(view_rows(any_server)["missionlog_view_missions"]) == len(live["missionlog_view_missions"])


def test_a_checkpoint_reveals_a_deleted_mission_a_cut_tail_and_a_rewritten_head(any_server, tmp_path, missionlog):
    client, file = any_server.client, tmp_path / "checkpoint.jsonl"
    deleted, cut, rewritten, growing = (client.pause(client.start(MISSION).id, "lunch") for _ in range(4))
    file.write_text(missionlog("checkpoint").out)
    client.resume(growing.id)
    assert missionlog("verify", "--store", "--checkpoint", file).code == 0

    execute(any_server, "DELETE FROM missionlog_events WHERE originator_id = :stream", stream=stream_of(deleted))
    execute(any_server, f"DELETE FROM missionlog_events WHERE {ONE_EVENT}", stream=stream_of(cut), version=3)
    rewrite(any_server, rewritten, 3, b"lunch", b"audit")
    assert (missionlog("rebuild").code, missionlog("verify", "--store").code) == (0, 0)
    found = missionlog("verify", "--store", "--checkpoint", file)
    assert found.code == 1
    for loss in (f"{deleted.id} was deleted", f"{cut.id} had event 3", f"{rewritten.id}/3 or one before it"):
        assert loss in found.out

    file.write_text(file.read_text().replace(deleted.id, growing.id))
    assert "it was edited" in missionlog("verify", "--store", "--checkpoint", file).out
    assert any_server.client_with("admin", "acme").http.get("/checkpoint").status_code == 403


def test_verify_names_the_removed_arguments_of_an_mcp_server(server, missionlog):
    server.client.save_agent({"name": "tools", "mcp_servers": {"db": {"command": "db", "args": ["s3cret"]}}})
    assert missionlog("verify", "--store").code == 0
    execute(server, "DELETE FROM missionlog_blobs")
    assert "which workspace/default names, was removed" in missionlog("verify", "--store").out


def test_a_store_that_is_not_there_is_not_called_sound(home, missionlog):
    for command in (["verify", "--store"], ["rebuild"], ["backup", home / "copy"]):
        assert missionlog(*command).code == 2
    assert list(home.iterdir()) == []


def test_a_backup_of_a_running_server_restores_and_goes_on(
    any_server, database_url, start_server, request, home, tmp_path, missionlog, monkeypatch
):
    done, waiting = report(any_server), any_server.client.start({**MISSION, "tasks": [{"key": "a"}]})
    (tmp_path / "export").write_bytes(exported(any_server, done))
    (tmp_path / "checkpoint").write_text(missionlog("checkpoint").out)
    dump, new_home, new_url = tmp_path / "dump", tmp_path / "home", None
    shutil.copytree(home, new_home, ignore=shutil.ignore_patterns("missionlog.db*"))
    if database_url:
        new_url, tools = (
            request.getfixturevalue("postgres").new_database(),
            (_find_binaries() / "initdb").resolve().parent,
        )
        subprocess.run([tools / "pg_dump", "-Fc", "-f", dump, database_url], check=True)
        subprocess.run([tools / "pg_restore", "--no-owner", "--single-transaction", "-d", new_url, dump], check=True)
    else:
        assert [missionlog("backup", dump).code for _ in range(2)] == [0, 2]
        shutil.copy(dump, new_home / "missionlog.db")

    monkeypatch.setenv("MISSIONLOG_HOME", str(new_home))
    monkeypatch.setenv("MISSIONLOG_DATABASE_URL", new_url or "")
    assert missionlog("verify", "--store", "--checkpoint", tmp_path / "checkpoint").code == 0
    assert "which is trusted" in missionlog("verify", tmp_path / "export").out
    restored = start_server()
    assert restored.client.mission(done.id) == done
    assert [artifact.content for artifact in restored.client.artifacts(done.id)] == [SECRET]
    restored.client.complete(restored.claim("task", waiting))
    restored.client.complete(restored.claim("evaluation", waiting), satisfied("a"))
    assert [row.status for row in restored.client.missions()] == ["satisfied", "satisfied"]
    assert any_server.client.mission(waiting.id).status == "running"
