"""The hosts that a sandbox may reach, as people write them: `example.org`, `*.example.com`, `10.0.0.5:8080`."""

import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv6Address, ip_address
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

WEB_PORTS = (80, 443)  # what a host with no port stands for
_WRITTEN = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[^:]+))(?::(?P<port>[0-9]{1,5}))?")
# The last label starts with a letter, as a resolver takes `0x7f.1` and `2130706433` for addresses.
_NAME = re.compile(r"(\*\.(?=.+\.))?([a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z][a-z0-9_-]{0,62}")
_MAX_NAME_CHARS = 253


class HostAndPort(NamedTuple):
    name: str  # or an address, with no brackets
    port: int | None = None

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return f"{name}:{self.port}" if self.port else name

    def covers(self, wanted: "HostAndPort") -> bool:
        is_under = self.name.startswith("*.") and wanted.name.endswith(self.name[1:])
        return (is_under or self.name == wanted.name) and wanted.port in ((self.port,) if self.port else WEB_PORTS)

    @property
    def is_web_name(self) -> bool:
        is_name = bool(_NAME.fullmatch(self.name)) and not f".{self.name}".endswith(".localhost")
        return is_name and self.port in (None, *WEB_PORTS)

    def as_listed(self) -> str:
        """The entry that a person would add to allow it."""
        return str(HostAndPort(self.name) if self.port in WEB_PORTS else self)


def parse_host(text: str) -> HostAndPort:
    if found := _WRITTEN.fullmatch(text.strip().lower()):
        port = int(found["port"]) if found["port"] else None
        with suppress(ValueError):
            name = str(IPv6Address(found["address"])) if found["address"] else _name(found["name"])
            if port is None or 0 < port < 2**16:
                return HostAndPort(name, port)
    # What stands before an @ may be a password.
    raise ValueError(
        f"{text.rpartition('@')[2][:100]!r} is not a host; write one name or address with an optional port, "
        "and no scheme, user or path, such as example.org, *.example.com, 10.0.0.5:8080 or [fd00::5]"
    )


def _name(written: str) -> str:
    name = written.removesuffix(".").encode("idna").decode()
    return name if len(name) <= _MAX_NAME_CHARS and _NAME.fullmatch(name) else str(ip_address(name))


def is_listed(wanted: HostAndPort, hosts: Iterable[str]) -> bool:
    return any(parse_host(host).covers(wanted) for host in hosts)


HostName = Annotated[str, AfterValidator(lambda text: str(parse_host(text)))]
