"""The newest record of each partition. If the log lacks one of them, the store has been restored."""

import logging
import time
from contextlib import closing, suppress

import msgspec
from kafka import KafkaConsumer, TopicPartition
from kafka.errors import TopicAuthorizationFailedError

from missionlog.consumers.kafka.broker import Broker
from missionlog.store.log import codec
from missionlog.store.log.cloudevent import RELAYED_KINDS
from missionlog.store.log.repository import Repository

READ_S = 5

log = logging.getLogger(__name__)


class Published(msgspec.Struct):
    id: str
    time: str


def last_published(broker: Broker) -> list[Published]:
    """This blocks. The topics must exist."""
    published = []
    with closing(broker.connect(KafkaConsumer, auto_offset_reset="latest", metrics_enabled=False)) as consumer:
        try:
            for value in _last_values(consumer, [broker.topic(kind) for kind in RELAYED_KINDS]):
                with suppress(ValueError, msgspec.DecodeError, RecursionError):  # somebody else wrote it
                    published.append(msgspec.json.decode(value, type=Published))
        except TopicAuthorizationFailedError:
            log.warning("the relay may not read its topics, so it cannot compare them with the log")
    return published


def _last_values(consumer: KafkaConsumer, topics: list[str]) -> list[bytes]:
    partitions = [TopicPartition(topic, number) for topic in topics for number in consumer.partitions_for_topic(topic)]
    starts, ends = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
    filled = [partition for partition in partitions if starts[partition] < ends[partition]]
    if not filled:
        return []
    consumer.assign(filled)
    for partition in filled:
        consumer.seek(partition, ends[partition] - 1)
    last: dict[TopicPartition, bytes] = {}
    deadline = time.monotonic() + READ_S
    while len(last) < len(filled) and time.monotonic() < deadline:
        last |= {partition: records[-1].value or b"" for partition, records in consumer.poll(100).items()}
    return list(last.values())


async def is_lost(repository: Repository, event: Published) -> bool:
    """The time tells it from another event that has taken its place."""
    if (place := codec.place_of(event.id)) is None:
        return False
    stream, version = place
    found = await repository.stored(stream, version - 1, 1)
    return not found or event.time.encode() not in found[0].state
