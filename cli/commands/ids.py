"""Any unique start or end of an id stands for it."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Annotated

import typer

from missionlog.client import Client
from missionlog.domain.shared.errors import Invalid, NotFound

MissionId = Annotated[str, typer.Argument(metavar="ID", help="The mission.")]
LatestMission = Annotated[str | None, typer.Argument(metavar="ID", help="Default: the mission that changed last.")]
ActiveMission = Annotated[str | None, typer.Argument(metavar="ID", help="Default: the only active mission.")]

_WHOLE_MISSION_ID = re.compile(r"m[0-9a-f]{20}")


def unique(noun: str, given: str, ids: Iterable[str]) -> str:
    found = list(islice((each for each in ids if given and (each.startswith(given) or each.endswith(given))), 5))
    if given in found or len(found) == 1:
        return given if given in found else found[0]
    if found:
        raise Invalid(f"{given!r} fits more than one {noun} ({', '.join(found)}); give more of the id")
    raise NotFound(f"there is no {noun} {given[:100]!r}")


def mission_id(client: Client, given: str) -> str:
    if _WHOLE_MISSION_ID.fullmatch(given):
        return given
    return unique("mission", given, (row.id for row in client.missions(q=given)) if given.isalnum() else ())


def latest_mission(client: Client, given: str | None) -> str:
    if given is not None:
        return mission_id(client, given)
    for row in client.missions():
        return row.id
    raise NotFound("there is no mission yet; start one with `missionlog run`")


def active_mission(client: Client, given: str | None) -> str:
    if given is not None:
        return mission_id(client, given)
    match list(islice(client.missions("active"), 2)):
        case [only]:
            return only.id
        case []:
            raise NotFound("no mission is active")
    raise Invalid("more than one mission is active; give the id of one, from `missionlog ls`")


def approval_id(client: Client, given: str) -> str:
    if _WHOLE_MISSION_ID.fullmatch(given.rpartition(".")[0]):
        return given
    return unique("pending approval", given, (approval.id for approval in client.approvals(status="pending")))


def webhook_id(client: Client, given: str, workspace: str | None) -> str:
    return unique("webhook", given, (webhook.id for webhook in client.webhooks(workspace)))
