"""Keeps each workspace's credit totals from the topic `missionlog.accounts` alone. It needs only kafka-python.

    python examples/billing_subscriber.py localhost:9092          # a line of JSON at each change
    python examples/billing_subscriber.py localhost:9092 --once   # the totals so far, and exit

It holds its totals in memory, so it reads from the start each time. One that stores them must store each
workspace's `sequence`, and the ids of the restores that it has seen, in the same transaction.
"""

import argparse
import json
from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal

from kafka import KafkaConsumer, TopicPartition
from kafka.partitioner import murmur2


@dataclass
class Ledger:
    sequence: int = 0
    granted: Decimal = Decimal(0)
    charged: Decimal = Decimal(0)
    reservations: dict[str, Decimal] = field(default_factory=dict)  # what is left of each mission's

    def take(self, event: dict) -> bool:
        """Says whether the event was new. Delivery is at least once, and first deliveries are in order."""
        sequence = int(event["sequence"])
        if sequence <= self.sequence:
            return False
        if sequence != self.sequence + 1:
            raise SystemExit(f"{event['workspace']}: event {self.sequence + 1} is not on the topic any more")
        self.sequence, data = sequence, event["data"]
        match event["type"]:
            case "missionlog.CreditsGranted":
                self.granted += Decimal(data["amount"])
            case "missionlog.CreditsReserved":
                self.reservations[data["mission"]] = self.reservations.get(data["mission"], 0) + Decimal(data["amount"])
            case "missionlog.CreditsCharged":  # it draws on the reservation first
                self.charged += Decimal(data["amount"])
                if left := self.reservations.get(data["mission"]):
                    self.reservations[data["mission"]] = max(left - Decimal(data["amount"]), Decimal(0))
            case "missionlog.CreditsReleased":
                del self.reservations[data["mission"]]
        return True

    def totals(self) -> dict[str, str]:
        reserved = sum(self.reservations.values(), Decimal(0))
        available = self.granted - reserved - self.charged
        amounts = {"granted": self.granted, "reserved": reserved, "charged": self.charged, "available": available}
        return {name: format(amount, "f") for name, amount in amounts.items()}


class Partition:
    """The ledgers of the workspaces whose events are on one partition."""

    def __init__(self, number: int, count: int) -> None:
        self.number, self.count = number, count
        self.ledgers: dict[str, Ledger] = defaultdict(Ledger)
        self.restores: set[str] = set()

    def take(self, event: dict) -> list[str]:
        """Gives the workspaces whose totals it changed."""
        if event["type"] != "missionlog.StoreRestored":
            return [event["workspace"]] if self.ledgers[event["workspace"]].take(event) else []
        if event["id"] in self.restores:
            return []
        self.restores.add(event["id"])
        # What was counted may be lost, so start again from the store's own totals. A workspace with none has nothing.
        self.ledgers.update({workspace: Ledger() for workspace in self.ledgers})
        for workspace, totals in event["data"]["accounts"].items():
            if self.holds(workspace):
                left = {mission: Decimal(amount) for mission, amount in totals["reservations"].items()}
                granted, charged = Decimal(totals["granted"]), Decimal(totals["charged"])
                self.ledgers[workspace] = Ledger(totals["sequence"], granted, charged, left)
        return list(self.ledgers)

    def holds(self, workspace: str) -> bool:
        """As Kafka's producers place a key."""
        return (murmur2(workspace.encode()) & 0x7FFFFFFF) % self.count == self.number


def show(workspace: str, ledger: Ledger) -> None:
    print(json.dumps({"workspace": workspace, **ledger.totals()}), flush=True)


def follow(consumer: KafkaConsumer, topic: str, once: bool) -> None:
    partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
    if not partitions:
        raise SystemExit(f"there is no topic {topic}; a missionlog relay creates it")
    consumer.assign(partitions)
    ends = consumer.end_offsets(partitions)
    books = {each: Partition(each.partition, len(partitions)) for each in partitions}
    while not once or any(consumer.position(partition) < end for partition, end in ends.items()):
        for partition, records in consumer.poll(timeout_ms=1000).items():
            for record in records:
                for workspace in books[partition].take(json.loads(record.value)):
                    if not once:
                        show(workspace, books[partition].ledgers[workspace])
    ledgers = {workspace: ledger for book in books.values() for workspace, ledger in book.ledgers.items()}
    for workspace, ledger in sorted(ledgers.items()):
        show(workspace, ledger)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("servers", help="Kafka's bootstrap servers")
    parser.add_argument("--topic", default="missionlog.accounts")
    parser.add_argument("--once", action="store_true")
    options = parser.parse_args()
    # The default, "latest", would also pass over records when a topic has been made again.
    with KafkaConsumer(bootstrap_servers=options.servers, auto_offset_reset="earliest") as kafka:
        follow(kafka, options.topic, options.once)
