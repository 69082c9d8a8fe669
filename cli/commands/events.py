"""The commands that print events: a mission's, those that a search finds, or those to come."""

import json
from typing import Annotated

import typer

from missionlog.cli.commands import ids
from missionlog.cli.commands.options import After, AsJson, AsJsonLines, OneMission, Types
from missionlog.cli.local.connection import connect
from missionlog.cli.render.actors import acting
from missionlog.cli.render.terminal import clock, in_utc, print_json, print_table, say
from missionlog.contracts.models import CloudEvent
from missionlog.domain.mission import feed

app = typer.Typer()


def _who(event: CloudEvent) -> str:
    return acting(event.actor, event.tokenname, event.tokenid)


@app.command()
def events(mission: ids.LatestMission = None, after: After = 0, as_json: AsJson = False) -> None:
    """List a mission's events. With --json they are CloudEvents, with their data."""
    with connect() as client:
        found = list(client.events(ids.latest_mission(client, mission), after))
    if as_json:
        return print_json([event.model_dump(mode="json", exclude_unset=True) for event in found])
    rows = [(str(int(event.sequence)), clock(event.time), event.name, _who(event)) for event in found]
    return print_table(("Version", "Time", "Event", "Actor"), rows, "No events after that version.")


@app.command(rich_help_panel="Audit")
def search(
    types: Types = None,
    actor: Annotated[str | None, typer.Option(help="A person, or a token's name.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 2030-01-31T12:00:00Z.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME")] = None,
    as_json: AsJsonLines = False,
) -> None:
    """Find events across missions, oldest first."""
    with connect() as client:
        for event in client.search(types or (), actor=actor, since=since, until=until):
            if as_json:
                print(json.dumps(event.model_dump(mode="json")))
            else:
                place = f"{event.subject} {int(event.sequence):<4}"
                say(f"{in_utc(event.time)}  {place} {event.name:<20} {_who(event)}")


@app.command(rich_help_panel="Listen")
def tail(
    mission: OneMission = None,
    conversation: Annotated[str | None, typer.Option(help="Only this conversation and its missions.")] = None,
    types: Types = None,
    after: Annotated[int | None, typer.Option(min=0, help="A position; 0 is the start. Default: now.")] = None,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many events.")] = None,
    as_json: AsJsonLines = False,
) -> None:
    """Print events as they happen."""
    with connect() as client:
        mission_id = mission and ids.mission_id(client, mission)
        received = client.subscribe(mission_id=mission_id, conversation=conversation, types=types or (), after=after)
        for number, (position, envelope, event) in enumerate(received, 1):
            if as_json:
                print(json.dumps(envelope.model_dump(mode="json", exclude_unset=True)), flush=True)
            else:
                line = feed.feed_line(event) if event else None
                say(f"{position}  {clock(envelope.time)}  {envelope.subject}  {envelope.name}  {line or ''}".rstrip())
            if number == count:
                break
        received.close()
