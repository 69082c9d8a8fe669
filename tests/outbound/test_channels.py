import asyncio
import logging
import sys

from missionlog.consumers.notifications import notifier
from missionlog.projections.maintenance.rebuild import rebuild
from tests.support.servers import EXTERNAL, eventually, refusal

SPEC = {"title": "The launch", "goal": "Ship it", "rubric": "It is shipped", "notify": "team", **EXTERNAL}


def url_of(receiver):
    return f"json://bot:hunter2@127.0.0.1:{receiver.server_port}/s3cret"


def test_a_mission_tells_its_channel_when_it_waits_and_ends_and_nothing_twice(receiver, start_server, database_url):
    server = start_server(database_url=database_url)
    client = server.client
    client.save_channel("team", url_of(receiver))
    client.cancel(client.start(SPEC | {"notify": None}).id)
    mission = client.start(SPEC | {"tasks": [{"key": "deploy"}]})
    client.ask_approval(server.claim("task", mission), "deploy", {})
    client.pause(mission.id)  # the person knows
    client.cancel(mission.id)
    waits, ended = receiver.received(2)
    assert waits["title"] == "The launch" and "Approval needed" in waits["message"]
    assert "cancelled" in ended["message"] and mission.id in ended["message"]

    server.restart()
    server.call(rebuild(server.engine.database))
    last = client.cancel(client.start(SPEC).id)
    assert [last.id in told["message"] for told in receiver.received(3)] == [False, False, True]


def test_a_stall_is_told_as_a_warning(receiver, server):
    server.client.save_channel("team", url_of(receiver))
    job = server.claim("task", server.client.start(SPEC | {"tasks": [{"key": "loop"}]}))
    for _ in range(12):
        server.client.heartbeat(job, progress=10)
    told = receiver.received(1)[0]
    assert told["type"] == "warning" and "STALL" in told["message"]


def test_a_commands_own_engine_sends_the_last_notice_before_it_exits(receiver, start_server, monkeypatch):
    monkeypatch.setattr(notifier, "POLL_S", 1000)
    monkeypatch.setattr(notifier, "LAST_CALL_S", 60)
    server = start_server(own_missions_only=True)
    server.client.save_channel("team", url_of(receiver))
    server.client.cancel(server.client.start(SPEC).id)
    server.stop()
    assert len(receiver.posts) == 1


def test_a_failed_notice_is_kept_and_no_secret_is_shown(start_receiver, server, caplog):
    caplog.set_level(logging.INFO)
    broken, working, client = start_receiver(), start_receiver(), server.client
    broken.status = 500
    shown = client.save_channel("team", url_of(broken)).model_dump_json()
    client.cancel(client.start(SPEC).id)
    shown += eventually(lambda: list(client.channel_failures("team")))[0].error
    shown += client.send("GET", "/channels").text + caplog.text
    shown += str(refusal(client.save_channel, "other", "nothing://hunter2"))
    shown += "".join(stored.state.decode() for stored in server.call(server.engine.database.read(0, 1000)).events)
    assert "hunter2" not in shown and "s3cret" not in shown

    client.send("PUT", "/channels/team", {"url": url_of(working)})
    client.retry_channel("team")
    assert "cancelled" in working.received(1)[0]["message"]


def test_a_tenant_may_add_only_services_with_a_fixed_address(receiver, server, tmp_path):
    tenant, discord = server.client_with("admin", "acme"), f"discord://{'1' * 24}/{'t' * 64}"
    for url in (url_of(receiver), "syslog://", f"{discord}?template={tmp_path}/file"):
        assert refusal(tenant.save_channel, "team", url).status == 403
    assert refusal(server.client_with("operator", "acme").save_channel, "team", discord).status == 403
    assert tenant.save_channel("chat", discord).scheme == "discord"  # no mission names it, so nothing is sent

    server.client.save_channel("team", url_of(receiver), workspace="acme")
    tenant.cancel(tenant.start(SPEC).id)
    assert len(receiver.received(1)) == 1


def test_a_mission_that_names_no_channel_of_its_workspace_is_refused(receiver, server):
    server.client.save_channel("team", url_of(receiver))
    assert "no channel 'team'" in str(refusal(server.client_with("operator", "acme").start, SPEC))
    server.client.remove_channel("team")
    assert refusal(server.client.start, SPEC).status == 422


def test_without_apprise_the_error_names_the_extra(receiver, server, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert "`notify` extra" in str(refusal(server.client.save_channel, "team", url_of(receiver)))


def test_with_no_endpoint_the_notifier_reads_no_event(receiver, server, monkeypatch):
    reads = []
    monkeypatch.setattr(
        server.engine.database, "read", lambda *arguments: reads.append(arguments) or asyncio.sleep(0, [])
    )
    server.client.cancel(server.client.start(SPEC | {"notify": None}).id)
    server.stop()
    assert not reads
