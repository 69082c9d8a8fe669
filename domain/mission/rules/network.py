"""Hosts that a sandbox was refused, and hosts that are allowed while the mission runs."""

from collections.abc import Mapping

from missionlog.domain.mission import events as e
from missionlog.domain.mission.hosts import parse_host
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.access import Actor
from missionlog.domain.shared.errors import Conflict
from missionlog.domain.shared.event import Event

MOST_REFUSALS = 20  # on one mission's record, as a command can ask for thousands of hosts


def note_refusals(mission: Mission, reasons: Mapping[str, str]) -> list[Event]:
    """Each host is named once. `reasons` are by host."""
    known = mission.people.refused_hosts
    new = [host for host in reasons if host not in known and not mission.ending]
    return [e.HostRefused(host=host, reason=reasons[host]) for host in new[: MOST_REFUSALS - len(known)]]


def allow(mission: Mission, actor: Actor, host: str) -> list[Event]:
    """The connection is made from the engine's machine. A name never leads to a private address that is not listed."""
    actor.must_own(mission.start.owner, "allow a host")
    if not parse_host(host).is_web_name:
        actor.must_be_host_admin("allow an address, or a port other than 80 and 443")
    mission.must_be_active()
    sandbox = mission.spec.sandbox
    if sandbox is False or (sandbox and sandbox.network is True):
        raise Conflict("the mission's commands can reach every host already")
    return [] if host in mission.allowed_hosts else [e.HostAllowed(host=host, by=actor.name)]
