"""What subscribers find on the topics."""

import json
import math
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from decimal import Decimal
from pathlib import Path

import pytest
from cloudevents.core.bindings.kafka import KafkaMessage, from_kafka
from cloudevents.core.formats.json import JSONFormat
from kafka import KafkaProducer, errors
from kafka.admin import ConfigResource
from kafka.future import Future
from kafka.net import KafkaNetClient
from kafka.protocol.producer import ProduceRequest

from missionlog.store.log.database import Database
from missionlog.store.tables.schema import cursors, identity
from tests.support import kafka as kafka_part
from tests.support.cluster import metrics, patiently, records_of
from tests.support.parts import require
from tests.support.postgres import copy_database
from tests.support.proxies import PRODUCE
from tests.support.servers import EXTERNAL, PATIENCE_S, Server, eventually

BILLING = Path(__file__).parents[2] / "examples" / "billing_subscriber.py"
BATCH = {"goal": "Grüße sammeln", "tasks": [{"key": "a"}], **EXTERNAL}


@pytest.fixture
def server(start_server, on_kafka):
    return start_server(roles={"api", "relay"}, **on_kafka)


def relayed(server):
    patiently(lambda: metrics(server)["relay_lag_events"] == 0)


def finished(server, result):
    mission = server.client.start(BATCH)
    server.client.complete(server.claim("task", mission), result)
    server.wait(mission)
    return server.client.send("GET", f"/missions/{mission.id}/events").json()["items"]


def test_kafkas_console_consumer_and_the_cloudevents_package_read_what_the_api_shows(server, kafka, topic):
    require(kafka_part.missing_java_tools())
    events = finished(server, {"summary": "Done"})
    relayed(server)

    options = ["--bootstrap-server", kafka.bootstrap, "--topic", topic, "--from-beginning"]
    options += ["--max-messages", str(len(events)), "--formatter-property", "print.key=true"]
    console = kafka.java("org.apache.kafka.tools.consumer.ConsoleConsumer", *options)
    printed = subprocess.run(console, capture_output=True, check=True, timeout=PATIENCE_S).stdout
    lines = [line.split(b"\t") for line in printed.splitlines()]
    assert [(key.decode(), json.loads(value)) for key, value in lines] == [(e["subject"], e) for e in events]

    messages = [KafkaMessage(dict(record.headers), record.key, record.value) for record in records_of(kafka, topic)]
    read = [from_kafka(message, JSONFormat()) for message in messages]
    assert [(e.get_id(), e.get_type(), e.get_data()) for e in read] == [(e["id"], e["type"], e["data"]) for e in events]


def first_seen(kafka, topic):
    events = {}
    for event in (json.loads(record.value) for record in records_of(kafka, topic)):
        events.setdefault(event["id"], event)
    return list(events.values())


def test_a_5_mb_result_travels_by_reference_and_the_relay_goes_on(server, kafka, topic):
    events = finished(server, {"summary": "Large", "citations": ["x" * 250_000] * 20})
    relayed(server)
    heard = first_seen(kafka, topic)
    assert [event["id"] for event in heard] == [event["id"] for event in events]
    [large] = [event for event in heard if event["type"] == "missionlog.TaskCompleted"]
    assert "data" not in large
    assert len(server.client.send("GET", large["dataref"].removeprefix("/v1")).content) > 5_000_000


@pytest.mark.parametrize("set_while_relaying", [False, True])
def test_what_is_over_the_topics_own_limit_travels_by_reference(server, kafka, admin, topic, set_while_relaying):
    limit = 20_000
    mission = server.client.start(BATCH)
    relayed(server)
    admin.alter_configs([ConfigResource("topic", topic, {"max.message.bytes": str(limit)})])
    patiently(lambda: str(limit) in str(admin.describe_configs([ConfigResource("topic", topic)])))
    if not set_while_relaying:
        server.restart()
    sizes = [10 * limit, 1, *range(limit - 1200, limit, 50), 1]
    for number, size in enumerate(sizes):
        server.client.signal(mission.id, f"s{number}", "x" * size)
    relayed(server)

    heard = first_seen(kafka, topic)
    assert [event["id"] for event in heard] == [event.id for event in server.client.events(mission.id)]
    signals = heard[-len(sizes) :]
    assert ["data" in signals[number] for number in (0, 1, 2, -2, -1)] == [False, True, True, False, True]
    fetched = [e.get("data") or server.client.send("GET", e["dataref"].removeprefix("/v1")).json() for e in signals]
    assert [len(data["data"]) for data in fetched] == sizes


@pytest.mark.parametrize(
    "error",
    [
        errors.NotLeaderForPartitionError,  # the library sends the batch again
        errors.OutOfOrderSequenceNumberError,  # it drops the batch, and goes on with the next
        errors.TopicAuthorizationFailedError,  # it gives up
    ],
)
def test_nothing_overtakes_a_batch_that_fails(start_server, on_kafka, kafka, topic, monkeypatch, error):
    api = start_server(roles={"api"}, **on_kafka)
    mission = api.client.start(BATCH)
    for number in range(8):  # four batches
        api.client.signal(mission.id, f"s{number}", "x" * 200_000)
    send, flush, answers = KafkaNetClient.send, KafkaProducer.flush, [Future()]

    def fail_the_first_batch(network, node, request, **options):
        if isinstance(request, ProduceRequest) and answers:
            time.sleep(0.2)  # for the others to line up behind it
            return answers.pop().failure(error())
        return send(network, node, request, **options)

    def be_slow_to_notice(producer, timeout):
        with suppress(errors.KafkaTimeoutError):
            flush(producer, timeout)
        time.sleep(0.5 if timeout else 0)

    monkeypatch.setattr(KafkaNetClient, "send", fail_the_first_batch)
    monkeypatch.setattr(KafkaProducer, "flush", be_slow_to_notice)
    start_server(roles={"relay"}, **on_kafka)
    relayed(api)
    assert not answers
    assert [event["id"] for event in first_seen(kafka, topic)] == [event.id for event in api.client.events(mission.id)]


def test_a_relay_that_stops_with_records_unsent_leaves_no_thread_to_send_them(start_server, on_kafka, make_proxy):
    proxy, before = make_proxy(), set(threading.enumerate())
    server = start_server(roles={"api", "relay"}, **on_kafka | {"kafka": proxy.bootstrap})
    proxy.delays[PRODUCE] = math.inf
    server.client.start(BATCH)
    eventually(lambda: proxy.held)
    [sender] = [thread for thread in set(threading.enumerate()) - before if "network-thread" in thread.name]
    server.stop()
    eventually(lambda: not sender.is_alive())


def test_the_billing_example_reaches_each_workspaces_totals_though_every_event_comes_twice(server, on_kafka, kafka):
    usage = {"model": "claude-opus-5-5", "input_tokens": 1234, "output_tokens": 567}
    for workspace, granted in (("acme", "100.5"), ("umbrella", "7")):
        server.client.grant_credits(granted, workspace)
        client = server.client_with("admin", workspace)
        spec = {**BATCH, "tasks": [{"key": key, "max_attempts": 1} for key in "abc"]}
        completed, failed, cancelled, running = (client.start(spec) for _ in range(4))
        for job in client.claim("task", mission_id=completed.id, limit=3):
            client.complete(job, {"summary": "Done"}, usage=usage)
        for job in client.claim("task", mission_id=failed.id, limit=3):
            client.fail(job, "It broke", retry=False)
        [job] = client.claim("task", mission_id=cancelled.id)
        client.heartbeat(job, usage=usage)
        client.cancel(cancelled.id, cascade=True)
        client.fail(job, "Stopped")
        [job] = client.claim("task", mission_id=running.id)
        client.complete(job, {"summary": "Done"}, usage={"model": "claude-opus-5-5", "output_tokens": 100})
    relayed(server)
    server.stop()
    with closing(Database(on_kafka["database_url"])) as database, database.engine.begin() as connection:
        connection.execute(cursors.delete().where(cursors.c.name.startswith("relay-")))
    server.start()
    relayed(server)
    topic = f"{on_kafka['kafka_prefix']}.accounts"
    values = [record.value for record in records_of(kafka, topic)]
    assert len(values) >= 2 * len(set(values))

    command = [sys.executable, BILLING, kafka.bootstrap, "--topic", topic, "--once"]
    printed = subprocess.run(command, capture_output=True, check=True, timeout=PATIENCE_S).stdout
    totals = {line.pop("workspace"): line for line in map(json.loads, printed.splitlines())}
    assert totals.keys() == {"acme", "umbrella"}
    for workspace, amounts in totals.items():
        ours = server.client.credits(workspace)
        expected = {"granted": ours.granted, "reserved": ours.reserved, "charged": ours.charged}
        assert all(expected.values())
        assert {name: Decimal(amount) for name, amount in amounts.items()} == {**expected, "available": ours.balance}


@pytest.mark.parametrize("sign", ["the database", "only the broker"])
def test_after_a_restore_the_billing_example_ends_with_the_restored_stores_balances(
    server, start_server, on_kafka, postgres, kafka, sign
):
    server.client.grant_credits(100, "acme")
    acme = server.client.make_token("admin", None, "acme").token
    server.connect(acme).start(BATCH)
    copy = copy_database(on_kafka["database_url"], postgres)
    for workspace in ("acme", "acme", "umbrella"):
        server.client.grant_credits(50, workspace)
    relayed(server)
    server.stop()
    if sign == "only the broker":  # as after a snapshot of the disks
        with closing(Database(copy)) as database, database.engine.begin() as connection:
            connection.execute(identity.update().values(identity=database.recorder.identity()))

    restored = start_server(roles={"api", "relay"}, **on_kafka | {"database_url": copy})
    patiently(lambda: list(restored.client.search("StoreRestored")))
    restored.client.grant_credits(7, "acme")
    relayed(restored)
    restored.restart()
    restored.client.grant_credits(1, "acme")
    relayed(restored)
    assert len(list(restored.client.search("StoreRestored"))) == 1

    topic = f"{on_kafka['kafka_prefix']}.accounts"
    grants = [event for event in first_seen(kafka, topic) if event["type"] == "missionlog.CreditsGranted"]
    assert sorted(Decimal(event["data"]["amount"]) for event in grants) == [1, 7, 50, 50, 50, 100]
    command = [sys.executable, BILLING, kafka.bootstrap, "--topic", topic, "--once"]
    printed = subprocess.run(command, capture_output=True, check=True, timeout=PATIENCE_S).stdout
    balances = {line["workspace"]: Decimal(line["available"]) for line in map(json.loads, printed.splitlines())}
    assert balances == {"acme": restored.client.credits("acme").balance, "umbrella": 0}


def test_an_erasure_is_relayed_and_the_next_relay_takes_it_for_no_restore(server, kafka, topic):
    events = finished(server, {"summary": "Hallo"})
    relayed(server)
    server.stop()
    with closing(Server(server.clock, roles={"api"}, database_url=server.settings.database_url)) as without_relay:
        without_relay.client.erase(events[0]["subject"], "asked to")  # and so the topic's last record
    server.start()
    relayed(server)
    *earlier, last = (json.loads(record.value) for record in records_of(kafka, topic))
    assert (earlier, last["type"], last["data"]["reason"]) == (events, "missionlog.MissionErased", "asked to")
    assert int(last["sequence"]) == len(events) + 1 and not list(server.client.search("StoreRestored"))
