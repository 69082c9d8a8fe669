"""One Kafka client's place in a consumer group. All of this belongs to the thread that polls.

Offsets are committed for Kafka's own tools and as a sign of life, and are never read back: with each assignment the
client goes to the end of its partitions.
"""

import time
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.errors import KafkaError, KafkaTimeoutError
from kafka.partitioner import murmur2

from missionlog.consumers.kafka.broker import Broker
from missionlog.store.log.streams import kind_of, subject_of

KINDS = ("mission", "conversation")
POLL_MS = 250
SILENT_SESSIONS = 3  # a rebalance waits one for a dead member; after this many, a new client is made
Topics = dict[str, tuple[str, int]]  # for each kind of stream, its topic and that topic's number of partitions


@dataclass(frozen=True)
class PartitionShare:
    """The streams whose records go to some partitions."""

    partitions: Collection[TopicPartition]
    topics: Topics

    def holds(self, stream: str) -> bool:
        topic, count = self.topics[kind_of(stream)]
        hashed = murmur2(subject_of(stream).encode()) & 0x7FFFFFFF  # as Kafka's producers place a key
        return TopicPartition(topic, hashed % count) in self.partitions


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """It is of no more use after it has raised."""

    def __init__(self, broker: Broker, group: str) -> None:
        self._broker = broker
        with closing(broker.connect(KafkaAdminClient)) as admin:
            broker.create_topics(admin, KINDS)
        session_ms = int(broker.session_s * 1000)
        self._consumer = broker.connect(
            KafkaConsumer,
            group_id=group,
            auto_offset_reset="none",  # a gap in the topic raises, and the new start recovers what was in it
            session_timeout_ms=session_ms,
            max_poll_interval_ms=session_ms,
            heartbeat_interval_ms=session_ms // 10,
            auto_commit_interval_ms=session_ms // 2,
            default_offset_commit_callback=self._on_commit,
            metadata_max_age_ms=session_ms,  # or added partitions go unheard for up to five minutes
            max_poll_records=10_000,
            metrics_enabled=False,
        )
        self._partitions: Collection[TopicPartition] | None = None  # None during a rebalance
        self._topics: Topics = {}
        self._is_settled = False  # `new_share` has given these partitions
        self._confirmed_at = time.monotonic()
        self.unread = 0

    def subscribe(self) -> None:
        self._consumer.subscribe([self._broker.topic(kind) for kind in KINDS], listener=self)
        self._consumer.topics()  # fetches metadata, without which a leader would assign nothing at the first poll
        self._topics = self._known_topics()

    def poll(self) -> list[bytes | None]:
        for_partition = self._consumer.poll(POLL_MS)
        # The library would rebalance by itself, but forgets to finish that if a poll ends in the middle of it.
        if self._known_topics() != self._topics:
            raise KafkaError("the number of partitions has changed")
        # It never raises for brokers that are gone, and never asks the bootstrap servers for others.
        if time.monotonic() - self._confirmed_at > SILENT_SESSIONS * self._broker.session_s:
            raise KafkaTimeoutError("its group does not answer")
        self.unread = sum(
            max((self._consumer.highwater(partition) or 0) - records[-1].offset - 1, 0)
            for partition, records in for_partition.items()
        )
        return [record.value for records in for_partition.values() for record in records]

    def new_share(self) -> PartitionShare | None:
        """Once for each assignment, as soon as no later record of its partitions can be missed."""
        if self._is_settled or self._partitions is None:
            return None
        if any(self._consumer.position(partition, POLL_MS) is None for partition in self._partitions):
            return None
        self._is_settled, self._confirmed_at = True, time.monotonic()
        return PartitionShare(self._partitions, self._topics)

    def close(self) -> None:
        self._consumer.close(timeout_ms=500)  # leaving the group hands its partitions on at once

    def _known_topics(self) -> Topics:
        known = {}
        for kind in KINDS:
            topic = self._broker.topic(kind)
            if not (partitions := self._consumer.partitions_for_topic(topic)):
                raise KafkaError(f"the broker does not list {topic}")
            known[kind] = topic, len(partitions)
        return known

    # The library calls these during `poll`. The first two run on its I/O thread, where nothing may block.

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self._partitions, self._is_settled = None, False

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        if assigned:
            self._consumer.seek_to_end(*assigned)
        self._partitions, self._is_settled = assigned, False

    def _on_commit(self, offsets: object, answer: Any) -> None:
        if self._is_settled and not isinstance(answer, Exception):
            self._confirmed_at = time.monotonic()
