"""After a restore, subscribers are told, and get the new events under ids and positions that they have not seen."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from decimal import Decimal
from itertools import islice

import pytest

from missionlog.store.restores import watch
from tests.audit import independent_verifier
from tests.audit.histories import MISSION, execute, exported
from tests.outbound.conftest import start_receiver  # noqa: F401
from tests.support.postgres import copy_database
from tests.support.servers import eventually


@pytest.fixture
def back_up(request, home, tmp_path, missionlog, monkeypatch):
    """Takes a backup as the docs say, and gives the function that restores it in a new place."""

    def take(database_url):
        new_home = tmp_path / "home"
        shutil.copytree(home, new_home, ignore=shutil.ignore_patterns("missionlog.db*"))
        new_url = copy_database(database_url, request.getfixturevalue("postgres")) if database_url else ""
        if not database_url:
            assert missionlog("backup", new_home / "missionlog.db").code == 0

        def restore():
            monkeypatch.setenv("MISSIONLOG_HOME", str(new_home))
            monkeypatch.setenv("MISSIONLOG_DATABASE_URL", new_url)

        return restore

    return take


def until(name, received):
    taken = []
    with closing(received):
        while not taken or taken[-1].envelope.name != name:
            taken.append(next(received))
    return taken


def notices(server):
    return list(server.client.search("StoreRestored"))


def test_a_subscriber_and_a_webhook_are_told_and_get_each_new_event_under_a_new_id(
    any_server,
    database_url,
    back_up,
    start_server,
    start_receiver,  # noqa: F811
):
    client, receiver, tenant = (
        any_server.client,
        start_receiver(),
        any_server.client.make_token("auditor", None, "acme"),
    )
    client.grant_credits(100), client.grant_credits(5, "acme")
    mission = client.start(MISSION)
    client.add_webhook(receiver.url, allow_private=True, mission_id=mission.id)
    restore = back_up(database_url)
    client.grant_credits(7), client.steer(mission.id, "Lost")
    before = until("MissionSteered", client.subscribe(after=0))
    receiver.received(1)
    any_server.stop()

    restore()
    restored = start_server()
    for text in ("New", "Newer", "Newest"):  # so the log has more events than it had
        restored.client.steer(mission.id, text)
    restored.client.grant_credits(1)
    notice, *new = until("CreditsGranted", restored.client.subscribe(after=before[-1].position))
    assert [each.event.text for each in new[:3]] == ["New", "Newer", "Newest"]
    assert new[0].envelope.sequence == before[-1].envelope.sequence
    assert not {each.envelope.id for each in before} & {each.envelope.id for each in new}
    assert [each.envelope.name for each in before if each.position > notice.event.last_position] == [
        "CreditsGranted",
        "MissionSteered",
    ]
    assert {name: totals.granted for name, totals in notice.event.accounts.items()} == {"default": Decimal(100)}
    [of_tenant] = until("StoreRestored", restored.connect(tenant.token).subscribe(after=before[-1].position))
    assert list(of_tenant.event.accounts) == ["acme"]
    for narrowed in ({"mission_id": mission.id}, {"conversation": "lost"}):
        assert until("StoreRestored", restored.client.subscribe(after=before[-1].position, **narrowed)) == [notice]

    posted = receiver.received(5)
    assert [event["id"] for event in posted[1:]] == [each.envelope.id for each in (notice, *new[:3])]
    assert len({post.headers["webhook-id"] for post in receiver.posts}) == 5
    # Both ways of reading from the start cross the gap in the positions.
    everything = [*before[:-2], notice, *new]
    assert list(islice(restored.client.subscribe(after=0), len(everything))) == everything
    assert [event.id for event in restored.client.search()] == [each.envelope.id for each in everything]


def test_causes_exports_and_checks_hold_across_a_restore(
    any_server, database_url, back_up, start_server, missionlog, tmp_path
):
    mission = any_server.client.start({**MISSION, "tasks": [{"key": "a"}, {"key": "b"}]})
    claimed_before = any_server.claim("task", mission)
    back_up(database_url)()
    restored = start_server()
    claimed_after = restored.claim("task", mission)
    restored.restart()
    for job in (claimed_before, claimed_after):
        restored.client.complete(job)

    events = {event.id: event for event in restored.client.events(mission.id)}
    assert {event.causationid for event in events.values()} <= {None, *events}
    completed = [event for event in events.values() if event.name == "TaskCompleted"]
    assert ["@" in event.causationid for event in completed] == [False, True]
    causes = list(restored.client.causes(mission.id, int(completed[1].sequence)))
    assert (causes[0], causes[1].name) == (completed[1], "TaskStarted")

    (file := tmp_path / "export").write_bytes(content := exported(restored, mission))
    key = json.loads(content.splitlines()[0])["data"]["public_key"]
    assert independent_verifier.verify(content, key) == len(events)
    assert "TaskStarted" in missionlog("replay", file, "--why", int(completed[1].sequence), "--json").out
    forks = [restored.client.fork(mission.id, at=at) for at in (3, len(events))]
    assert {next(restored.client.events(fork.id)).causationid for fork in forks} <= set(events)
    assert missionlog("verify", "--store").code == 0
    assert len(notices(restored)) == 1


def copy_store(source, target):
    with closing(sqlite3.connect(source)) as store, closing(sqlite3.connect(target)) as copy:
        store.backup(copy)


@pytest.mark.parametrize("way", ["backup", "file", "file of 0.2.0", "directory"])
def test_each_way_of_putting_an_sqlite_store_back_is_noticed(server, way, home, tmp_path, missionlog):
    server.client.start(MISSION)
    server.restart()
    assert notices(server) == []
    saved = tmp_path / "saved"
    if way == "backup":
        missionlog("backup", saved)
    elif way == "directory":
        subprocess.run(["cp", "-a", home, saved], check=True)
    else:
        copy_store(home / "missionlog.db", saved)
    if way == "file":  # only then is the data directory ahead of it
        server.client.start(MISSION)
    server.stop()
    if way == "directory":
        shutil.rmtree(home)
        subprocess.run(["cp", "-a", saved, home], check=True)
    else:
        copy_store(saved, home / "missionlog.db")
    if way == "file of 0.2.0":
        execute(server, "DROP TABLE missionlog_identity")
    server.start()
    assert len(notices(server)) == 1


def test_a_store_of_0_2_0_is_upgraded_with_no_notice(any_server, home):
    any_server.client.start(MISSION)
    any_server.stop()
    execute(any_server, "DROP TABLE missionlog_identity")
    (home / "last-position.json").unlink()
    any_server.start()
    mission = any_server.client.start(MISSION)
    assert (notices(any_server), next(any_server.client.events(mission.id)).id) == (
        [],
        f"mission/default/{mission.id}/1",
    )


def test_running_servers_go_on_in_the_new_generation_after_a_failover(start_server, database_url, monkeypatch):
    monkeypatch.setattr(watch, "CHECK_EVERY_S", 0.05)
    one, other = start_server(database_url=database_url), start_server(database_url=database_url)
    mission = one.client.start(MISSION)
    execute(one, "UPDATE missionlog_identity SET identity = 'backup'")
    generation = eventually(lambda: notices(one))[0].id.partition("@")[2]
    for server in (one, other):
        server.client.steer(mission.id, "Go on")
    assert [event.id.partition("@")[2] for event in one.client.search("MissionSteered")] == [generation] * 2
    assert len(notices(other)) == 1
