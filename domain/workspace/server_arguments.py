"""The arguments of an agent's MCP servers, which may hold secrets and are for the host admin alone.

Events are read by the whole workspace, so a profile in an event names a blob of the workspace's stream in their place.
Events that 0.2.0 stored have the arguments themselves, which are hidden on their way out.
"""

import json
from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import Any

from missionlog.domain.mission.spec import McpServer, Profile
from missionlog.domain.shared.access import Actor
from missionlog.domain.shared.errors import Conflict, Invalid
from missionlog.domain.shared.event import Event

HIDDEN = "[hidden]"


def to_blob(args: tuple[str, ...], salt: str) -> bytes:
    """Without the salt, the hash in the log would confirm a guess."""
    return json.dumps({"salt": salt, "args": args}).encode()


def from_blob(blob: bytes) -> tuple[str, ...]:
    return tuple(json.loads(blob)["args"])


def hashes(profile: Profile) -> list[str]:
    return [server.args_sha256 for server in profile.mcp_servers.values() if server.args_sha256]


def named_by(event: Event) -> list[str]:
    """The blobs of its workspace's stream that an event names."""
    profile = vars(event).get("profile")
    return hashes(profile) if profile else []


def are_in(profile: Profile) -> bool:
    return any(server.args for server in profile.mcp_servers.values())


def must_name_no_blob(given: Profile) -> None:
    if hashes(given):
        raise Invalid("args_sha256: only events have this field; give the server's `args`")


def must_be_allowed_to_export(profile: Profile, actor: Actor) -> None:
    """An export has each event's stored bytes, in which nothing can be hidden without breaking the hash chain."""
    if are_in(profile):
        actor.must_be_host_admin("export or replay this mission, as its events hold an MCP server's arguments")


def replaced_by_hashes(profile: Profile, save: Callable[[tuple[str, ...]], str]) -> Profile:
    """`save` stores one server's arguments, and gives the hash of their blob."""

    def replace(server: McpServer) -> McpServer:
        return server.model_copy(update={"args": (), "args_sha256": save(server.args)}) if server.args else server

    return _with_each_server(profile, replace)


def restored(profile: Profile, blobs: Mapping[str, bytes]) -> Profile:
    """As the host admin gave it."""

    def restore(server: McpServer) -> McpServer:
        if server.args_sha256 is None:
            return server
        blob = blobs.get(server.args_sha256, b"")
        if sha256(blob).hexdigest() != server.args_sha256:
            raise Conflict(
                f"blob {server.args_sha256}, with the arguments of an MCP server of agent {profile.name!r}, was "
                "removed or edited; run `missionlog verify --store`"
            )
        return server.model_copy(update={"args": from_blob(blob), "args_sha256": None})

    return _with_each_server(profile, restore)


def hidden(profile: Profile) -> Profile:
    """As anybody but the host admin sees it."""

    def hide(server: McpServer) -> McpServer:
        has_some = server.args or server.args_sha256
        return server.model_copy(update={"args": (HIDDEN,), "args_sha256": None}) if has_some else server

    return _with_each_server(profile, hide)


def hidden_in_event(data: dict[str, Any]) -> dict[str, Any]:
    """The stored `data` of any event, as it may leave."""
    profile = data.get("profile")
    if not profile or not profile.get("mcp_servers"):
        return data
    servers = {
        name: server | {"args": [HIDDEN]} if server.get("args") else server
        for name, server in profile["mcp_servers"].items()
    }
    return data | {"profile": profile | {"mcp_servers": servers}}


def _with_each_server(profile: Profile, change: Callable[[McpServer], McpServer]) -> Profile:
    return profile.model_copy(update={"mcp_servers": {name: change(it) for name, it in profile.mcp_servers.items()}})
