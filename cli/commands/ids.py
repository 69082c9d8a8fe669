"""Any unique start or end of an id stands for it."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

import click

from missionlog.client.transport import JsonClient
from missionlog.domain.shared.errors import Invalid, NotFound

mission_id_argument = click.argument("mission", metavar="ID", help="The mission.")
latest_mission_argument = click.argument(
    "mission", metavar="[ID]", required=False, help="Default: the mission that changed last."
)
active_mission_argument = click.argument(
    "mission", metavar="[ID]", required=False, help="Default: the only active mission."
)

_WHOLE_MISSION_ID = re.compile(r"m[0-9a-f]{20}")


def unique(noun: str, given: str, ids: Iterable[str]) -> str:
    found = list(islice((each for each in ids if given and (each.startswith(given) or each.endswith(given))), 5))
    if given in found or len(found) == 1:
        return given if given in found else found[0]
    if found:
        raise Invalid(f"{given!r} fits more than one {noun} ({', '.join(found)}); give more of the id")
    raise NotFound(f"there is no {noun} {given[:100]!r}")


def ids_at(client: JsonClient, route: str, **query: str | int | None) -> Iterator[str]:
    return (item["id"] for item in client.each_json(route, **query))


def mission_id(client: JsonClient, given: str) -> str:
    if _WHOLE_MISSION_ID.fullmatch(given):
        return given
    return unique("mission", given, ids_at(client, "/missions", q=given) if given.isalnum() else ())


def latest_mission(client: JsonClient, given: str | None) -> str:
    if given is not None:
        return mission_id(client, given)
    for latest in ids_at(client, "/missions", limit=1):
        return latest
    raise NotFound("there is no mission yet; start one with `missionlog run`")


def active_mission(client: JsonClient, given: str | None) -> str:
    if given is not None:
        return mission_id(client, given)
    match list(islice(ids_at(client, "/missions", view="active"), 2)):
        case [only]:
            return only
        case []:
            raise NotFound("no mission is active")
    raise Invalid("more than one mission is active; give the id of one, from `missionlog ls`")


def approval_id(client: JsonClient, given: str) -> str:
    if _WHOLE_MISSION_ID.fullmatch(given.rpartition(".")[0]):
        return given
    return unique("pending approval", given, ids_at(client, "/approvals", status="pending"))


def webhook_id(client: JsonClient, given: str, workspace: str | None) -> str:
    return unique("webhook", given, ids_at(client, "/webhooks", workspace=workspace))
