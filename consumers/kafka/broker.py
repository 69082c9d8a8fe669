"""Reaching the broker: the topics, the clients, and the thread that each client runs on."""

import asyncio
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from kafka.errors import KafkaError, TopicAlreadyExistsError

from missionlog.consumers.kafka.library_internals import open_client
from missionlog.store.errors import Unavailable

CONNECT_S = 5.0
CLOSE_S = 2


@dataclass(frozen=True)
class Broker:
    servers: str
    prefix: str
    partitions: int
    replicas: int | None  # None leaves it to the broker
    session_s: float
    security: Mapping[str, Any] = field(repr=False)  # kafka-python's options for TLS and SASL

    def topic(self, kind: str) -> str:
        return f"{self.prefix}.{kind}s"

    def connect(self, client_type: Any, **options: Any) -> Any:
        try:
            return open_client(
                client_type,
                CONNECT_S,
                bootstrap_servers=[server.strip() for server in self.servers.split(",")],
                client_id="missionlog",
                bootstrap_timeout_ms=CONNECT_S * 1000,
                reconnect_backoff_max_ms=1000,  # or a restarted broker is left idle for up to half a minute
                **self.security,
                **options,
            )
        except KafkaError as error:
            # A broker hangs up as it refuses a password, and the library often loses the refusal.
            if str(self.security["security_protocol"]).startswith("SASL"):
                raise KafkaError(f"{error}; if the broker is up, check the SASL user name and password") from error
            raise

    def create_topics(self, admin: Any, kinds: Iterable[str]) -> None:
        """Only those that are missing, so that an account which may not create any can use ones made for it."""
        topics = [self.topic(kind) for kind in kinds]
        shape = {"num_partitions": self.partitions, "replication_factor": self.replicas or -1}
        for topic in sorted(set(topics) - set(admin.list_topics())):
            # Balances are folded from the first event, so retention must not take that away.
            kept = {"retention.ms": "-1"} if topic == self.topic("account") else {}
            with suppress(TopicAlreadyExistsError):  # another process was quicker
                admin.create_topics({topic: {**shape, "configs": kept}})
        admin.wait_for_topics(topics)


async def on_own_thread(work: Callable[[threading.Event], None], name: str) -> None:
    """Cancelling this sets the event. A thread that is stuck on a dead broker does not keep the process alive."""
    stop, done = threading.Event(), Future[Exception | None]()

    def run() -> None:
        try:
            work(stop)
        except Exception as error:
            done.set_result(error)
        else:
            done.set_result(None)

    ended = asyncio.wrap_future(done)
    threading.Thread(target=run, name=f"missionlog-{name}", daemon=True).start()
    try:
        error = await asyncio.shield(ended)
    finally:
        stop.set()
        await asyncio.wait([ended], timeout=CLOSE_S)
    if isinstance(error, KafkaError):
        raise Unavailable(f"the {name} cannot use Kafka, and tries again: {error}") from error
    if error:
        raise error
