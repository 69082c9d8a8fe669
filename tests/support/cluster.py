"""Roles as real `missionlog serve` processes, on one database and one set of Kafka topics."""

import json
import secrets
import sqlite3
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import httpx2
import psycopg
from kafka import KafkaConsumer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from tests.support.commands import Serve
from tests.support.servers import PATIENCE_S, eventually

EVERY_ROLE = ("api", "relay", "projections", "planner", "worker", "worker", "evaluator")
SESSION_S = 6  # the least that a broker allows by default


def kafka_settings(kafka):
    """With topics of their own. The sweep is off, so that it cannot hide a wake-up that was lost."""
    return {
        "kafka": kafka.bootstrap,
        "kafka_prefix": f"test-{secrets.token_hex(4)}",
        "kafka_partitions": 4,
        "kafka_session_s": SESSION_S,
        "sweep_s": 0,
    }


def metrics(server):
    """As in `metrics(server)["jobs_due:task"]`."""
    families = text_string_to_metric_families(httpx2.get(f"{server.url}/metrics", timeout=PATIENCE_S).text)
    return {
        ":".join([sample.name.removeprefix("missionlog_"), *sample.labels.values()]): sample.value
        for family in families
        for sample in family.samples
    }


def patiently(condition, timeout_s=PATIENCE_S):
    """For a condition that is costly to look at."""
    return eventually(condition, timeout_s, pause_s=0.2)


def records_of(kafka, topic):
    """All that is on the topic now."""
    with KafkaConsumer(bootstrap_servers=kafka.bootstrap, enable_auto_commit=False) as consumer:
        partitions = [
            TopicPartition(topic, number) for number in patiently(lambda: consumer.partitions_for_topic(topic))
        ]
        consumer.assign(partitions)
        consumer.seek_to_beginning()
        ends, records = consumer.end_offsets(partitions), []
        while any(consumer.position(partition) < end for partition, end in ends.items()):
            records += [record for some in consumer.poll(500, 10_000).values() for record in some]
        return records


def duplicates_in(heard):
    return len(heard) - len({event["id"] for _, event in heard})


def assert_heard_equals_log(heard, log):
    """Less duplicates, and in order for each subject."""
    first_seen = defaultdict(dict)
    for key, event in heard:
        assert first_seen[key].setdefault(event["id"], event) == event
    assert first_seen.keys() == log.keys()
    for subject, stored in log.items():
        told = [(e["id"], e["type"], int(e["sequence"]), e["data"]) for e in first_seen[subject].values()]
        assert told == [(e["id"], f"missionlog.{e['type']}", n, e["data"]) for n, e in enumerate(stored, start=1)]


class Cluster(ExitStack):
    """With no URL it is on SQLite, and Kafka may be None. Keywords are settings. Leaving the block kills all."""

    def __init__(self, database_url, kafka, home, env=None, **settings):
        super().__init__()
        self.database_url, self.kafka = database_url, kafka
        self.database = database_url or Path(home, "missionlog.db")
        on_kafka = kafka_settings(kafka) if kafka else {}
        self.settings = {"home": home, "database_url": database_url or "", "drain_s": 0.5, **on_kafka, **settings}
        self.env = {f"MISSIONLOG_{name.upper()}": str(value) for name, value in self.settings.items()} | (env or {})
        self.processes = defaultdict(list)

    def start(self, *roles, **options):
        """One process for each argument, all at once."""

        def serve(role):
            process = self.enter_context(Serve("--role", role, env=self.env, **options))
            self.processes[role].append(process)
            return process

        with ThreadPoolExecutor() as threads:
            return list(threads.map(serve, roles))

    def living(self, role):
        started = [each for roles, group in self.processes.items() if role in roles.split(",") for each in group]
        return [each for each in started if each.process.poll() is None]

    def wait_for_groups(self, *roles):
        """Until every process of these roles has been given partitions."""
        patiently(lambda: all(metrics(each)["consumer_partitions"] for role in roles for each in self.living(role)))

    def logged_errors(self):
        """Apart from the Kafka client's own, which tell of the broker's outages."""
        lines = [line for group in self.processes.values() for each in group for line in each.err.splitlines()]
        entries = [_logged(line) for line in lines]
        return [e for e in entries if e["level"] == "error" and not e.get("logger", "").startswith("kafka")]

    def log(self, kind="mission"):
        """Each subject's events as they are stored, read with nothing of missionlog's."""
        events, connect = defaultdict(list), psycopg.connect if self.database_url else sqlite3.connect
        with closing(connect(self.database)) as connection:
            for stream, state in connection.execute(
                f"SELECT originator_id, state FROM missionlog_events WHERE originator_id LIKE '{kind}/%' "
                "ORDER BY originator_version"
            ):
                events[stream.rpartition("/")[2]].append(json.loads(state))
        return dict(events)

    def heard(self, server, kind="mission"):
        """The key and the event of each record, once the relay has caught up."""
        patiently(lambda: metrics(server).get("relay_lag_events") == 0)
        records = records_of(self.kafka, f"{self.settings['kafka_prefix']}.{kind}s")
        return [(record.key.decode(), json.loads(record.value)) for record in records]

    def assert_topic_equals_log(self, server):
        assert_heard_equals_log(self.heard(server), self.log())


def _logged(line):
    try:
        return json.loads(line) if line.startswith("{") else {"level": "error", "event": line}
    except ValueError:  # a limit on the size of files cuts the process's log short too
        return {"level": "error" if '"level": "error"' in line else "warning", "event": line}
