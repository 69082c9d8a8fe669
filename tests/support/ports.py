"""Ports for the servers that tests start."""

import random
import socket
from contextlib import suppress

# Below those that the kernel hands out, so that no other socket is given one while its server starts or is down.
_PORTS = range(20_000, 32_768)
_untried = iter(random.SystemRandom().sample(_PORTS, len(_PORTS)))


def free_port() -> int:
    """A loopback port that is unused now, and that this process has not given out before."""
    for port in _untried:
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port
    raise RuntimeError("No port is free.")
