"""Missions whose files are on a volume that no worker is on."""

from tests.support.servers import eventually

SPEC = {"goal": "Work", "tasks": [{"key": "work", "run": "true"}]}


def report_after_a_lease(server):
    server.clock.skip(server.settings.lease_s + 1)
    server.call(server.engine.volume_watch.report_stranded())


def test_a_mission_whose_volume_has_no_worker_says_so_until_one_takes_its_job(start_server, database_url, tmp_path):
    api = start_server(roles={"api"}, volume="far", database_url=database_url, lease_s=0.2)
    mission = api.client.start({**SPEC, "workdir": str(tmp_path)})
    [cause] = api.wait(mission, lambda now: now.waiting_for).waiting_for
    assert "no worker is running on volume 'far'" in cause
    assert "'far'" in api.client.http.get("/notifications").text
    report_after_a_lease(api)

    start_server(roles={"worker"}, volume="far", database_url=database_url)
    assert api.wait(mission, lambda now: now.ended_at).status == "completed"
    assert api.event_names(mission).count("MissionDelayed") == 1


def test_a_mission_that_only_waits_for_a_slot_is_not_reported_until_its_worker_is_gone(start_server, tmp_path):
    api = start_server(roles={"api"})
    worker = start_server(roles={"worker"}, worker_slots=1, lease_s=3600)
    api.client.start({**SPEC, "tasks": [{"key": "long", "run": "touch started; sleep 600"}], "workdir": str(tmp_path)})
    eventually((tmp_path / "started").exists)
    queued = api.client.start({**SPEC, "workdir": str(tmp_path)})
    report_after_a_lease(api)
    assert api.client.mission(queued.id).waiting_for == []

    worker.stop()
    api.clock.skip(3600)
    report_after_a_lease(api)
    assert "volume 'local'" in api.client.mission(queued.id).waiting_for[0]


def test_a_worker_under_a_new_host_name_goes_on_in_its_data_directory_but_not_in_a_users(
    start_server, postgres, monkeypatch, tmp_path
):
    url = postgres.new_database()
    tasks = [{"key": "first", "run": "touch made"}, {"key": "second", "run": "test -e made", "wait_for": "go"}]
    monkeypatch.setattr("socket.gethostname", lambda: "before")
    before = start_server(database_url=url)
    own, users = (before.client.start({**SPEC, "tasks": tasks, **more}) for more in ({}, {"workdir": str(tmp_path)}))
    for mission in (own, users):
        before.wait(mission, lambda now: now.tasks[0].status == "completed")
    before.stop()

    monkeypatch.setattr("socket.gethostname", lambda: "after")
    after = start_server(database_url=url)
    for mission in (users, own):
        after.client.signal(mission.id, "go")
    assert after.wait(own, lambda now: now.ended_at).status == "completed"
    report_after_a_lease(after)
    assert "MISSIONLOG_VOLUME=before" in after.client.mission(users.id).waiting_for[0]
