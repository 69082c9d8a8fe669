"""Putting events on their topics, so that none overtakes an earlier one of its stream."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource
from kafka.errors import KafkaTimeoutError

from missionlog.consumers.kafka.broker import Broker
from missionlog.consumers.kafka.library_internals import ClosableProducer
from missionlog.store.log.cloudevent import RELAYED_KINDS, to_message
from missionlog.store.log.stored import LoggedEvent
from missionlog.store.log.streams import STORE_STREAM, kind_of, subject_of

BATCH_BYTES = 512 * 1024
FRAMING_BYTES = 512  # more than a key, the headers and a batch's own fields take
ACKNOWLEDGE_S = 30
LOOK_UP_S = 0.1  # how often a waiting thread sees whether it should stop
HEADERS = [("content-type", b"application/cloudevents+json; charset=UTF-8")]


class Producer:
    """It is of no more use after a failure. A new one goes on from the last event that was acknowledged."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        with closing(broker.connect(KafkaAdminClient)) as admin:
            broker.create_topics(admin, RELAYED_KINDS)
            self._limits = {kind: _size_limit(admin, broker.topic(kind)) for kind in RELAYED_KINDS}
        self._client = broker.connect(
            ClosableProducer,
            acks="all",
            enable_idempotence=True,  # a retry neither repeats nor overtakes
            linger_ms=1000,  # `flush` says when a batch is whole
            batch_size=min(BATCH_BYTES, *self._limits.values()),
            max_block_ms=5000,
            metrics_enabled=False,
        )
        self._failure: Exception | None = None

    def publish(self, events: Sequence[LoggedEvent], is_stopped: Callable[[], bool]) -> None:
        """Returns only if the broker has acknowledged them all."""
        sent = []
        for stored in events:
            key = subject_of(str(stored.originator_id)).encode()
            for topic, partition, message in self._records(stored):
                if not self._failure:
                    record = self._client.send(topic, message, key, HEADERS, partition)
                    sent.append(record.add_errback(self._send_no_more))
        deadline = time.monotonic() + ACKNOWLEDGE_S
        while self._failure or not all(record.succeeded() for record in sent):
            if self._failure:
                raise self._failure
            if is_stopped() or time.monotonic() > deadline:
                raise KafkaTimeoutError("the broker has not acknowledged the records")
            self._client.flush(LOOK_UP_S)

    def close(self) -> None:
        """Drops what is unsent."""
        self._client.close(timeout=0)

    def _records(self, stored: LoggedEvent) -> Iterator[tuple[str, int | None, bytes]]:
        """Each with its topic, and its partition unless the key chooses that."""
        if (kind := kind_of(str(stored.originator_id))) in RELAYED_KINDS:
            yield self._broker.topic(kind), None, self._message(stored, kind)
        elif stored.originator_id == STORE_STREAM:  # any partition may hold events that were lost
            message = to_message(stored, max_payload_bytes=len(stored.state))
            for topic in map(self._broker.topic, RELAYED_KINDS):
                for partition in self._client.partitions_for(topic):
                    yield topic, partition, message

    def _message(self, stored: LoggedEvent, kind: str) -> bytes:
        message = to_message(stored)
        # A credit event is a few hundred bytes, and the API has no path to one.
        if len(message) + FRAMING_BYTES > self._limits[kind] and kind != "account":
            return to_message(stored, max_payload_bytes=0)
        return message

    def _send_no_more(self, error: Exception) -> None:
        """After some errors the library goes on with the records behind. This runs on its thread before it can."""
        self._failure = self._failure or error
        self.close()


def _size_limit(admin: KafkaAdminClient, topic: str) -> int:
    """An account that may not describe the topic is told nothing, and then the limit is taken to be no obstacle."""
    name = "max.message.bytes"
    told = admin.describe_configs([ConfigResource("topic", topic, [name])], config_filter="all")["topic"][topic]
    return int(told[name]["value"]) if name in told else BATCH_BYTES
