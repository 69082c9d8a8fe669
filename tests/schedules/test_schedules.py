"""Schedules on running servers, whose clock the test moves."""

from datetime import datetime, timedelta

import pytest

from missionlog.consumers.schedules import scheduler
from tests.audit.histories import execute
from tests.support.servers import EXTERNAL, eventually, refusal

MISSION = {"goal": "Report", "tasks": [{"key": "a"}], **EXTERNAL}
HOUR = timedelta(hours=1)


@pytest.fixture(autouse=True)
def _quick_ticks(monkeypatch, clock):
    monkeypatch.setattr(scheduler, "TICK_S", 0.02)
    clock.skip((65 - clock().minute) * 60)  # so that no hour ends by itself during a test


def outcomes(client, count):
    def enough():
        found = list(client.search(["ScheduleFired", "ScheduleSkipped"]))
        return len(found) >= count and found

    return eventually(enough)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_each_time_fires_once_across_processes_and_restarts(start_server, database_url, clock):
    first, second = (start_server(database_url=database_url, roles={"api"}) for _ in range(2))
    client = first.client_with("operator", "acme", "ada")
    schedule = client.add_schedule("@hourly", MISSION, overlap="allow", key="once")
    assert client.add_schedule("@hourly", MISSION, overlap="allow", key="once") == schedule
    for count in (1, 2):
        clock.skip(3600)
        outcomes(client, count)
    first.stop(), second.stop()
    clock.skip(5 * 3600)
    first.start(), second.start()
    outcomes(client, 3)
    assert client.schedule(schedule.id).next_at == schedule.next_at + 7 * HOUR

    missions = [client.mission(row.id) for row in client.missions()]
    times = sorted(datetime.fromisoformat(mission.metadata["scheduled_at"]) for mission in missions)
    assert times == [schedule.next_at + hours * HOUR for hours in range(3)]
    assert {(mission.owner, mission.metadata["schedule_id"]) for mission in missions} == {("ada", schedule.id)}


def test_an_overlap_a_refusal_and_a_pause_each_skip_their_time(start_server, clock):
    server = start_server(roles={"api"})
    client = server.client
    client.save_agent({"name": "nightly"})
    schedule = client.add_schedule("0 * * * *", {**MISSION, "agent": "nightly"})

    def next_hour(count):
        clock.skip(3600)
        return outcomes(client, count)[count - 1].data

    mission = next_hour(1)["mission_id"]
    assert mission in next_hour(2)["reason"] == client.schedule(schedule.id).last_skip_reason
    client.cancel(mission)
    client.remove_agent("nightly")
    assert "no agent 'nightly'" in next_hour(3)["reason"]

    client.save_agent({"name": "nightly", "defaults": {"priority": "low"}})
    assert client.pause_schedule(schedule.id).paused
    clock.skip(2 * 3600)
    assert client.resume_schedule(schedule.id).next_at == schedule.next_at + 5 * HOUR
    assert client.mission(next_hour(4)["mission_id"]).priority == "low"
    assert client.schedule(schedule.id).last_skip_reason is None

    client.remove_schedule(schedule.id)
    assert (list(client.schedules()), len(list(client.missions()))) == ([], 2)
    assert execute(server, "SELECT * FROM missionlog_blobs") == []


def test_a_schedule_that_could_never_work_is_refused_with_the_cause(start_server):
    server = start_server(roles={"api"})
    client = server.client_with("operator", "acme")
    for cron, timezone, fields, status, cause in (
        ("* * * * * *", "UTC", {}, 422, "five fields"),
        ("61 * * * *", "UTC", {}, 422, "bad minute"),
        ("0 0 30 2 *", "UTC", {}, 422, "bad day-of-month"),
        ("0 0 */31 * MON#3", "UTC", {}, 422, "no date fits"),
        ("@daily", "../Mars", {}, 422, "timezone"),
        ("@daily", "UTC", {"agent": "absent"}, 422, "no agent"),
        ("@daily", "UTC", {"tasks": [{"key": "a", "depends_on": ["a"]}]}, 422, "a"),
        ("@daily", "UTC", {"files": {"a.txt": client.upload(b"a").id}}, 422, "expires"),
        ("@daily", "UTC", {"tasks": [{"key": "a", "run": "true"}]}, 403, "host admin"),
    ):
        refused = refusal(client.add_schedule, cron, MISSION | fields, timezone=timezone)
        assert (refused.status, cause in str(refused)) == (status, True), refused
    assert (list(client.schedules()), list(client.missions())) == ([], [])
