"""All that missionlog uses of kafka-python beyond its public interface, each for a fault of version 3.0.

pyproject.toml holds the library below 3.1 for the sake of this module. tests/cluster/test_kafka_library.py fails when
a workaround stops working or is no longer needed.
"""

import ssl
import time
from contextlib import suppress
from typing import Any

from kafka import KafkaProducer
from kafka.errors import KafkaError
from kafka.net import KafkaNetClient, NetworkSelector


def open_client(client_type: Any, handshake_s: float, **options: Any) -> Any:
    """A producer, consumer or admin client that creates no topic by itself, and that leaves nothing if it fails."""
    opened = []

    def network(**config: Any) -> Any:
        opened.append(client := KafkaNetClient(net=_HandshakeTimeout(handshake_s, **config), **config))
        # The clients take this option and drop it. A lost topic would come back with the broker's defaults.
        client.cluster.config["allow_auto_create_topics"] = False
        return client

    try:
        return client_type(kafka_client=network, **options)
    except BaseException:
        for each in opened:  # a constructor that fails leaves its thread and sockets open
            each.close()
        raise


class _HandshakeTimeout(NetworkSelector):  # type: ignore[misc]
    """None of the library's timeouts covers a TLS handshake, so a silent peer would hold a client for ever."""

    def __init__(self, handshake_s: float, **config: Any) -> None:
        self._handshake_s = handshake_s
        super().__init__(**config)

    def wait_read(self, fileobj: object, timeout_at: float | None = None) -> Any:
        if isinstance(fileobj, ssl.SSLSocket) and fileobj.version() is None:
            timeout_at = time.monotonic() + self._handshake_s
        return super().wait_read(fileobj, timeout_at)


class ClosableProducer(KafkaProducer):  # type: ignore[misc]
    def flush(self, timeout: float | None = None) -> None:
        """`close` calls this first, and would leave its thread sending if it raised. The records tell of failures."""
        with suppress(KafkaError):
            super().flush(timeout)
