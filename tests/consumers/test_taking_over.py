"""A directory that is in the log goes on wherever there is a worker."""

import shutil
from datetime import timedelta
from hashlib import sha256
from pathlib import Path

from missionlog.agents.environment import sandbox
from missionlog.commands.handlers.consequences import change
from missionlog.domain.mission import events as e
from missionlog.domain.mission.files.changes import FileChange, FileVersion
from missionlog.store.tables import heartbeats
from tests.audit.histories import MISSION
from tests.support.messages import MessagesServer, by_turn, call, finish
from tests.support.parts import require

TASKS = [
    {"key": "first", "run": "mkdir out; echo one > out/a; chmod +x out/a"},
    {"key": "second", "run": "test -x out/a && cat given out/a > both", "wait_for": "go"},
]


def half_done(server):
    mission = server.client.start(
        {"goal": "Work", "tasks": TASKS, "files": {"given": server.client.upload(b"in\n").id}}
    )
    return server.wait(mission, lambda now: now.tasks[0].status == "completed")


def lose(server):
    server.stop()
    shutil.rmtree(server.settings.home)


def look_for_stranded_missions(server, live=()):
    """A lease later, with a fresh sign of life from each of these volumes."""
    server.clock.skip(server.settings.lease_s + 1)
    for volume in live:
        server.call(heartbeats.renew(server.engine.database, {f"volume/{volume}": server.clock() + timedelta(hours=1)}))
    server.call(server.engine.volume_watch.report_stranded())


def test_a_mission_ends_on_another_host_with_a_tasks_unmerged_changes(start_server, postgres, tmp_path, monkeypatch):
    require(sandbox.unavailable())
    worker = by_turn(
        call("write_file", path="draft", content="unmerged\n"),
        call("wait", reason="For the other host", signal="go"),
        call("shell", command="cat given out/a draft > all"),
        finish("Done"),
    )
    url, tasks = postgres.new_database(), [TASKS[0], {"key": "model", "prompt": "Work", "depends_on": ["first"]}]
    with MessagesServer(worker=worker) as api:
        for name, value in api.env.items():
            monkeypatch.setenv(name, value)
        first = start_server(database_url=url, volume="first", home=tmp_path / "first")
        files = {"given": first.client.upload(b"in\n").id}
        mission = first.client.start({"goal": "Work", "tasks": tasks, "files": files})
        mission = first.wait(mission, lambda now: now.tasks[1].status == "blocked")
        assert not Path(mission.workdir, "draft").exists()
        lose(first)

        second = start_server(database_url=url, volume="second", home=tmp_path / "second")
        second.client.signal(mission.id, "go")
        look_for_stranded_missions(second, live=["second"])
        mission = second.wait(mission)
    assert (mission.status, mission.workdir) == ("completed", str(tmp_path / "second/work" / mission.id))
    assert Path(mission.workdir, "all").read_text() == "in\none\nunmerged\n"
    assert not (tmp_path / "first").exists()


def test_the_same_volume_goes_on_after_its_data_directory_is_deleted(start_server, postgres):
    url = postgres.new_database()
    server = start_server(database_url=url, volume="one")
    mission = half_done(server)
    lose(server)
    server = start_server(database_url=url, volume="one")
    server.client.signal(mission.id, "go")
    assert server.wait(mission).status == "completed"
    assert Path(mission.workdir, "both").read_text() == "in\none\n"


def test_a_directory_stays_while_its_volume_lives_and_moves_once_there_is_another(start_server, postgres, tmp_path):
    url = postgres.new_database()
    first = start_server(database_url=url, volume="first")
    api = start_server(database_url=url, volume="api", home=tmp_path / "api", roles={"api"})
    mission = half_done(first)
    first.stop()
    api.client.signal(mission.id, "go")
    look_for_stranded_missions(api, live=["first", "other"])
    assert (api.client.mission(mission.id).workdir, api.client.mission(mission.id).waiting_for) == (mission.workdir, [])

    api.clock.skip(3600)
    look_for_stranded_missions(api)
    assert "start one on any host" in api.client.mission(mission.id).waiting_for[0]

    start_server(database_url=url, volume="second", home=tmp_path / "second", roles={"worker"})
    look_for_stranded_missions(api, live=["second"])
    assert Path(api.wait(mission).workdir) == tmp_path / "second/work" / mission.id
    assert (tmp_path / "second/work" / mission.id / "both").read_text() == "in\none\n"


def test_a_workdir_stays_where_it_is(start_server, postgres, tmp_path):
    url = postgres.new_database()
    api = start_server(database_url=url, volume="first", roles={"api"})
    mission = api.client.start({"goal": "Work", "tasks": TASKS, "workdir": str(tmp_path)})
    look_for_stranded_missions(api, live=["second"])
    assert "MISSIONLOG_VOLUME=first" in api.client.mission(mission.id).waiting_for[0]


def test_a_host_takes_back_a_merge_that_was_withdrawn_after_it_had_read_it(server):
    mission = server.client.start({**MISSION, "files": {"kept": server.client.upload(b"kept").id}})
    stream, engine = f"mission/default/{mission.id}", server.engine

    async def directory_after(event):
        state = await engine.writer.submit(lambda tx: change(tx, stream, lambda _: [event]))
        return sorted(path.name for path in (await engine.directories.open(state)).directory.iterdir())

    kept = FileVersion(kind="file", mode=0o644, size=4, sha256=sha256(b"kept").hexdigest())
    renaming = [FileChange(path="kept", before=kept), FileChange(path="moved", after=kept)]
    assert server.call(directory_after(e.FilesMerged(changes=renaming, merge="m", cause="task"))) == ["moved"]
    assert server.call(directory_after(e.MergeWithdrawn(merge="m"))) == ["kept"]
