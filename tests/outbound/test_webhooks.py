import logging
from datetime import UTC, datetime

import pytest
from cloudevents.core.bindings.http import HTTPMessage, from_http_event
from standardwebhooks import Webhook, WebhookVerificationError

from missionlog.consumers.notifications import notifier, webhooks
from missionlog.store.tables import deliveries, endpoints
from tests.support.servers import EXTERNAL, eventually, refusal

SPEC = {"goal": "Ship it", "rubric": "It is shipped", **EXTERNAL}


def add(client, receiver, **options):
    return client.add_webhook(receiver.url, allow_private=True, **options)


def test_other_peoples_clients_verify_and_read_every_event_in_order(receiver, start_server, database_url, caplog):
    caplog.set_level(logging.INFO)
    server = start_server(database_url=database_url)
    server.client.start(SPEC)  # before the webhook
    webhook = add(server.client, receiver)
    mission = server.client.start(SPEC | {"goal": "Señal ✓"})
    server.client.signal(mission.id, "big", "x" * 300_000)
    logged = list(server.client.events(mission.id))
    assert [event["id"] for event in receiver.received(len(logged))] == [event.id for event in logged]

    for post, event in zip(receiver.posts, logged, strict=True):
        Webhook(webhook.secret).verify(post.body, post.headers)
        read = from_http_event(HTTPMessage(post.headers, post.body))
        assert (read.get_id(), read.get_type(), read.get_time()) == (event.id, event.type, event.time)
        assert read.get_data() == (None if read.get_extension("dataref") else event.data)
    assert read.get_extension("dataref")
    with pytest.raises(WebhookVerificationError):
        Webhook(webhook.secret).verify(post.body + b" ", post.headers)

    log = b"".join(stored.state for stored in server.call(server.engine.database.read(0, 1000)).events).decode()
    assert webhook.secret not in log + caplog.text + server.client.send("GET", "/webhooks").text
    assert receiver.url not in log + caplog.text


def test_a_webhook_gets_only_its_workspace_types_and_mission(start_receiver, server):
    by_type, by_mission, tenant = start_receiver(), start_receiver(), server.client_with("admin", "acme")
    first, second = tenant.start(SPEC), tenant.start(SPEC)
    add(server.client, by_type, types=["MissionEnded"], workspace="acme")
    add(server.client, by_mission, mission_id=second.id, workspace="acme")
    server.client.cancel(server.client.start(SPEC).id)
    tenant.cancel(first.id), tenant.cancel(second.id)
    ended = [(event["type"], event["subject"]) for event in by_type.received(2)]
    assert ended == [("missionlog.MissionEnded", first.id), ("missionlog.MissionEnded", second.id)]
    assert {event["subject"] for event in by_mission.received(2)} == {second.id}


def test_a_failure_backs_off_survives_a_restart_is_given_up_and_can_be_retried(
    receiver, start_server, database_url, clock, monkeypatch
):
    monkeypatch.setattr(deliveries, "RETRY_PAUSES_S", (1000, 5000))
    server, receiver.status = start_server(database_url=database_url), 500
    webhook = add(server.client, receiver, types=["MissionStarted"])
    mission = server.client.start(SPEC)

    def failure_after(attempts):
        [failure] = eventually(
            lambda: [f for f in server.client.webhook_failures(webhook.id) if f.attempts == attempts]
        )
        assert len(receiver.posts) == attempts
        return failure

    for attempts, pause_s in enumerate(deliveries.RETRY_PAUSES_S, 1):
        failure = failure_after(attempts)
        assert 0.8 * pause_s <= (failure.retry_at - failure.failed_at).total_seconds() < pause_s
        server.restart()
        clock.skip(pause_s)
    failure = failure_after(3)
    assert (failure.event_id, failure.retry_at) == (f"mission/default/{mission.id}/1", None)
    assert "500" in failure.error and server.client.webhook(webhook.id).failed == 1

    receiver.status = 204
    assert server.client.retry_webhook(webhook.id) == 1
    eventually(lambda: server.client.webhook(webhook.id).owed == 0)
    assert len(receiver.posts) == 4 and len({post.headers["webhook-id"] for post in receiver.posts}) == 1


def test_a_410_disables_a_webhook_until_a_retry_and_it_misses_nothing(
    start_receiver, start_server, database_url, clock
):
    server, gone, healthy = start_server(database_url=database_url), start_receiver(), start_receiver()
    gone.status = 410
    webhook = add(server.client, gone, types=["MissionStarted"])
    add(server.client, healthy, types=["MissionStarted"])
    started = [server.client.start(SPEC).id]
    [failure] = eventually(lambda: list(server.client.webhook_failures(webhook.id)))
    assert ("disabled" in failure.error, failure.retry_at) == (True, None)
    assert server.client.webhook(webhook.id).disabled

    clock.skip(10**6)
    started += [server.client.start(SPEC).id for _ in range(2)]
    healthy.received(3)
    server.restart()  # a server that stops sends all that is due
    assert (len(gone.posts), server.client.webhook(webhook.id).owed) == (1, 1)

    gone.status = 200
    server.client.retry_webhook(webhook.id)
    assert [event["subject"] for event in gone.received(4)[1:]] == started
    assert not server.client.webhook(webhook.id).disabled


def test_retry_after_rests_the_whole_webhook(receiver, start_server, database_url, clock):
    server, receiver.status, receiver.retry_after = start_server(database_url=database_url), 429, "1000"
    webhook = add(server.client, receiver, types=["MissionStarted"])
    started = [server.client.start(SPEC).id]
    [failure] = eventually(lambda: list(server.client.webhook_failures(webhook.id)))
    assert 1000 < (failure.retry_at - failure.failed_at).total_seconds() <= 1200
    receiver.status = 200
    started.append(server.client.start(SPEC).id)
    clock.skip(500)
    server.restart()  # a server that stops sends all that is due
    assert (len(receiver.posts), server.client.webhook(webhook.id).owed) == (1, 2)
    clock.skip(700)
    assert [event["subject"] for event in receiver.received(3)[1:]] == started


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("120", 120),
        ("Tue, 01 Jan 2030 00:02:00 GMT", 120),
        ("Tue Jan  1 00:02:00 2030", 120),
        ("Mon, 01 Jan 2029 00:00:00 GMT", 0),
        ("9" * 5000, 24 * 3600),
        *((unreadable, 0) for unreadable in ("", "-5", "soon", "nan", "Tue, 01 Jan 99999999999 00:00:00 GMT")),
    ],
    ids=lambda value: str(value)[:30],
)
def test_retry_after_is_read_as_seconds_or_a_date_and_is_bounded(header, seconds):
    assert webhooks.retry_after_s(header, datetime(2030, 1, 1, tzinfo=UTC)) == seconds


def test_an_endpoint_that_hangs_holds_up_no_other(start_receiver, server):
    hanging, healthy = start_receiver(), start_receiver()
    hanging.answering.clear()
    stuck = add(server.client, hanging, types=["MissionStarted"])
    add(server.client, healthy, types=["MissionStarted"])
    for count in range(1, 4):
        server.client.start(SPEC)
        hanging.received(1), healthy.received(count)
    assert len(hanging.posts) == 1 and server.client.webhook(stuck.id).owed == 3
    hanging.answering.set()
    assert hanging.received(3) == healthy.received(3)


def test_several_notifiers_send_each_event_once(receiver, start_server, database_url, monkeypatch):
    monkeypatch.setattr(notifier, "EVENTS_A_READ", 3)
    servers = [start_server(database_url=database_url) for _ in range(2)]
    add(servers[0].client, receiver, types=["MissionStarted"])
    started = [server.client.start(SPEC).id for _ in range(10) for server in servers]
    receiver.received(len(started))
    for server in servers:
        server.stop()
    assert [post.json()["subject"] for post in receiver.posts] == started


def test_making_a_webhook_honours_an_idempotency_key(receiver, start_server, database_url):
    client = start_server(database_url=database_url).client
    made = add(client, receiver, key="k")
    assert add(client, receiver, key="k") == made and len(list(client.webhooks())) == 1
    assert refusal(add, client, receiver, key="k", types=["MissionEnded"]).status == 422
    client.remove_webhook(made.id)
    assert add(client, receiver, key="k") == made and not list(client.webhooks())
    assert client.send("POST", "/webhooks", {"url": receiver.url, "allow_private": True}).status_code == 201


def test_only_its_own_admins_see_or_change_a_webhook(receiver, server, monkeypatch):
    operator, tenant = server.client_with("operator"), server.client_with("admin", "acme")
    webhook = add(server.client, receiver, types=["MissionEnded"])
    assert refusal(list, operator.webhooks()).status == 403
    assert refusal(add, operator, receiver).status == 403
    assert refusal(add, tenant, receiver).status == 403
    assert refusal(tenant.remove_webhook, webhook.id).status == 404
    assert refusal(tenant.remove_webhook, webhook.id, "default").status == 403
    assert not list(tenant.webhooks())
    monkeypatch.setattr(endpoints, "MAX_ENDPOINTS", 1)
    assert refusal(add, server.client, receiver).status == 409 and len(list(server.client.webhooks())) == 1


def test_an_unusable_webhook_is_refused(receiver, server):
    for url in (
        "ftp://127.0.0.1/",
        "nonsense",
        "http://",
        "http://127.0.0.1:99999/",
        "http://a:b@127.0.0.1/",
        "http://[",
    ):
        assert refusal(server.client.add_webhook, url, allow_private=True).status == 422, url
    assert refusal(add, server.client, receiver, types=["RequestRecorded"]).status == 422
    assert refusal(add, server.client, receiver, mission_id="none").status == 404
    assert not list(server.client.webhooks())
