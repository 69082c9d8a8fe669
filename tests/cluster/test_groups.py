"""Consumer groups, with an engine for each role that shares nothing with the others but PostgreSQL and Kafka."""

import asyncio
import json
import logging
import math
import re
import time
from contextlib import closing

import psycopg
import pytest
from kafka import KafkaProducer, TopicPartition

from missionlog.consumers.kafka.membership import POLL_MS
from missionlog.domain.mission.outcomes import Done, Result
from missionlog.domain.mission.rules.due import Lane
from tests.support.cluster import SESSION_S, metrics, patiently
from tests.support.proxies import FETCH, METADATA, SYNC_GROUP
from tests.support.servers import eventually

LONGER_THAN_A_POLL_S = 1.5 * POLL_MS / 1000
SHORT_SESSION_S = 1.5


def batch(key="quick", **more):
    return {"goal": "Work", "tasks": [{"key": key}], **more}


async def work(job):
    if job.task.key == "endless":
        await asyncio.Future()
    return Done(result=Result(summary="Done"))


@pytest.fixture
def api(start_server, on_kafka):
    return start_server(roles={"api", "relay"}, **on_kafka)


@pytest.fixture
def start_worker(start_server, on_kafka):
    def start(**settings):
        worker = start_server(roles={"worker"}, executors={Lane("task", "model"): work}, **on_kafka | settings)
        patiently(lambda: metrics(worker)["consumer_assignments_total"])
        return worker

    return start


def completes(api, mission):
    return api.wait(mission, until=lambda mission: mission.ended_at).status == "completed"


def test_work_from_before_a_groups_first_start_is_taken_up_and_a_long_job_blocks_nothing(
    start_server, on_kafka, start_worker
):
    api = start_server(roles={"api", "relay"}, **on_kafka | {"kafka_partitions": 1})
    endless = api.client.start(batch("endless"))
    patiently(lambda: metrics(api)["relay_lag_events"] == 0)

    worker = start_worker(lease_s=SESSION_S)
    api.wait(endless, until=lambda mission: mission.tasks[0].status == "running")
    outlasts_the_poll_interval = time.monotonic() + SESSION_S + 1
    while time.monotonic() < outlasts_the_poll_interval:
        assert completes(api, api.client.start(batch()))  # behind it, in the same partition
        time.sleep(0.5)
    assert metrics(worker)["consumer_assignments_total"] == 1
    [task] = api.client.mission(endless.id).tasks
    assert (task.status, task.attempts) == ("running", 1)
    patiently(lambda: metrics(worker)["consumer_lag_records"] == 0)


def test_what_a_leaving_member_had_only_queued_passes_to_the_one_that_stays(api, start_worker):
    leaving = start_worker(worker_slots=1)
    endless = api.client.start(batch("endless"))
    api.wait(endless, until=lambda mission: mission.tasks[0].status == "running")
    staying = start_worker()
    patiently(lambda: metrics(leaving)["consumer_partitions"] == metrics(staying)["consumer_partitions"])
    missions = [api.client.start(batch()) for _ in range(30)]
    eventually(lambda: leaving.engine.dispatcher.pools[0].queue)
    leaving.stop()
    assert all(completes(api, mission) for mission in missions)


def test_a_first_assignment_is_whole_though_the_topics_metadata_comes_late(start_worker, make_proxy, caplog):
    start_worker(volume="other").stop()  # a broker's first group is slow to start, which would hide the race
    caplog.set_level(logging.INFO, "missionlog")
    proxy = make_proxy()
    proxy.delays = dict.fromkeys([METADATA, SYNC_GROUP], LONGER_THAN_A_POLL_S)
    start_worker(kafka=proxy.bootstrap, kafka_session_s=30)  # so that no second client makes up for the first
    assert re.findall(r"gave this process (\d+) partitions", caplog.text) == ["8"]
    assert "cannot use Kafka" not in caplog.text


def test_added_partitions_are_heard_though_the_rebalance_is_slow(api, start_worker, make_proxy, admin, topic):
    proxy = make_proxy()
    worker = start_worker(kafka=proxy.bootstrap, kafka_session_s=SHORT_SESSION_S)
    proxy.delays[SYNC_GROUP] = LONGER_THAN_A_POLL_S
    admin.create_partitions({topic: 7})
    patiently(lambda: metrics(worker)["consumer_partitions"] == 7 + 4)
    api.restart()  # so that its relay uses them at once
    missions = [api.client.start(batch()) for _ in range(12)]
    assert all(completes(api, mission) for mission in missions)


def test_a_member_finds_a_broker_that_has_moved_behind_the_same_bootstrap_address(api, start_worker, make_proxy):
    bootstrap, old, new = make_proxy(), make_proxy(), make_proxy()
    bootstrap.advertised = old.port
    start_worker(kafka=bootstrap.bootstrap, kafka_session_s=SHORT_SESSION_S)
    bootstrap.advertised = new.port
    old.close()
    assert completes(api, api.client.start(batch()))


def test_work_whose_records_were_deleted_before_they_were_read_is_taken_up(api, start_worker, make_proxy, admin, topic):
    proxy = make_proxy()
    start_worker(kafka=proxy.bootstrap)
    proxy.delays[FETCH] = math.inf
    eventually(lambda: proxy.held)
    mission = api.client.start(batch())
    patiently(lambda: metrics(api)["relay_lag_events"] == 0)
    admin.delete_records({TopicPartition(topic, number): -1 for number in range(4)})  # up to the end
    proxy.delays.clear()
    assert completes(api, mission)


def test_a_lost_topic_comes_back_as_missionlog_makes_it_and_work_goes_on(api, start_worker, admin, topic):
    start_worker()
    assert completes(api, api.client.start(batch()))
    [lost] = admin.describe_topics([topic])
    admin.delete_topics([topic])

    def made_again():
        [found] = admin.describe_topics([topic])
        return found["topic_id"] != lost["topic_id"] and found["partitions"]

    assert len(patiently(made_again)) == 4  # the broker's default is one
    assert completes(api, api.client.start(batch()))


def test_each_volume_hears_of_every_mission_and_takes_only_its_own(start_server, on_kafka, start_worker, tmp_path):
    api = start_server(roles={"api", "relay"}, volume="here", **on_kafka)
    here, there = start_worker(volume="here"), start_worker(volume="there")
    missions = [api.client.start(batch(workdir=str(tmp_path))) for _ in range(12)]
    assert all(completes(api, mission) for mission in missions)
    assert metrics(here)["consumer_partitions"] == metrics(there)["consumer_partitions"]
    assert metrics(there)["events_total"] == 0


def test_foreign_damaged_and_forged_records_do_no_harm(api, start_worker, topic, kafka):
    worker = start_worker()
    foreign = [None, b"", b"\xff\x00", b"[]", b'{"id": 7}', b'{"id": "\xff"}', b'{"x":' + b"[" * 100_000]
    foreign += [json.dumps({"id": name}).encode() for name in ("mission/a/\0/1", "account/a/1", "mission/a/b/-1")]
    forged = [json.dumps({"id": "mission/default/nobody/999999999", "type": "missionlog.TaskStarted"}).encode()]
    with closing(KafkaProducer(bootstrap_servers=kafka.bootstrap)) as producer:
        for value in foreign + forged:
            producer.send(topic, value, b"key").get(30)
    patiently(lambda: metrics(worker)["consumer_ignored_total"] == len(foreign))
    assert completes(api, api.client.start(batch()))
    assert (metrics(worker)["consumer_assignments_total"], metrics(worker)["parked"]) == (1, 0)


def test_a_planner_in_another_process_hears_of_a_chat_message(api, start_server, on_kafka, model):
    planner = start_server(roles={"planner"}, api_key=model.key, base_url=model.url, **on_kafka)
    patiently(lambda: metrics(planner)["consumer_assignments_total"])
    api.client.say("general", "Compare our three hosting offers on price and support, and write a recommendation")
    eventually(lambda: model.of("classifier"))


def test_a_mission_that_cannot_be_read_is_parked_holds_up_no_other_and_can_be_retried(
    start_server, on_kafka, start_worker, logged_errors
):
    api = start_server(roles={"api", "relay"}, **on_kafka | {"kafka_partitions": 1})
    damaged = api.client.start(batch())
    list(api.client.missions())  # brings the views up to date while it can still be read

    def rename(old, new):
        with psycopg.connect(on_kafka["database_url"]) as connection:
            connection.execute(
                "UPDATE missionlog_events SET state = convert_to(replace(convert_from(state, 'UTF8'), %s, %s), 'UTF8') "
                "WHERE originator_id = %s",
                [old, new, f"mission/default/{damaged.id}"],
            )

    rename("MissionStarted", "FromTheFuture")
    worker = start_worker()
    [parked] = eventually(lambda: list(api.client.parked()))
    assert "FromTheFuture" in parked.error
    assert metrics(worker)["parked"] == 1
    assert completes(api, api.client.start(batch()))

    rename("FromTheFuture", "MissionStarted")
    api.client.retry_parked(parked.id)
    assert completes(api, damaged)
    assert all(damaged.id in record.getMessage() for record in logged_errors)
    logged_errors.clear()
