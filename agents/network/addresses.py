"""Which addresses a tenant or a sandbox may have this host connect to."""

import asyncio
import socket
from ipaddress import ip_address, ip_network

_GLOBAL_UNICAST = ip_network("2000::/3")  # outside it are loopback, link-local, mapped, NAT64 and the rest
# `is_global` passes these, in some versions of Python or in all.
_SPECIAL = (
    ip_network("192.0.0.0/24"),  # protocol assignments, with Oracle Cloud's metadata service
    ip_network("192.88.99.0/24"),  # 6to4 relays
    ip_network("168.63.129.16/32"),  # Azure's host agent
    ip_network("2001::/23"),  # protocol assignments, with Teredo
    ip_network("2002::/16"),  # 6to4, which wraps any IPv4 address
)


def is_public(text: str) -> bool:
    address = ip_address(text)
    if address.is_multicast or any(address in network for network in _SPECIAL):
        return False
    return address.is_global and (address.version == 4 or address in _GLOBAL_UNICAST)


def is_plainly_private(host: str) -> bool:
    """What can be told with no lookup. What a name stands for can change, so that is checked on each connection."""
    try:
        found = socket.getaddrinfo(host.encode(), None, flags=socket.AI_NUMERICHOST)  # also reads 0x7f.1 and the like
    except socket.gaierror:
        return f".{host.lower().rstrip('.')}".endswith(".localhost")
    return not is_public(str(found[0][4][0]))


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))
