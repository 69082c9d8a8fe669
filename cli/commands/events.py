"""The commands that print events: a mission's, those that a search finds, or those to come."""

import json

import click

from missionlog.cli.commands import ids, options
from missionlog.cli.commands.group import Commands
from missionlog.cli.local.connection import connect
from missionlog.cli.render.actors import acting
from missionlog.cli.render.terminal import clock, in_utc, print_json, print_table, say
from missionlog.contracts.models import CloudEvent
from missionlog.domain.mission import feed

app = Commands()


def _who(event: CloudEvent) -> str:
    return acting(event.actor, event.tokenname, event.tokenid)


@app.command()
@ids.latest_mission_argument
@options.after
@options.as_json
def events(mission: str | None, after: int, as_json: bool) -> None:
    """List a mission's events. With --json they are CloudEvents, with their data."""
    with connect(only_reads=True) as client:
        found = list(client.events(ids.latest_mission(client, mission), after))
    if as_json:
        return print_json([event.model_dump(mode="json", exclude_unset=True) for event in found])
    rows = [(str(int(event.sequence)), clock(event.time), event.name, _who(event)) for event in found]
    return print_table(("Version", "Time", "Event", "Actor"), rows, "No events after that version.")


@app.command(heading="Audit")
@options.types
@click.option("--actor", help="A person, or a token's name.")
@click.option("--since", metavar="TIME", help="Such as 2030-01-31T12:00:00Z.")
@click.option("--until", metavar="TIME")
@options.as_json_lines
def search(types: tuple[str, ...], actor: str | None, since: str | None, until: str | None, as_json: bool) -> None:
    """Find events across missions, oldest first."""
    with connect(only_reads=True) as client:
        for event in client.search(types, actor=actor, since=since, until=until):
            if as_json:
                print(json.dumps(event.model_dump(mode="json")))
            else:
                place = f"{event.subject} {int(event.sequence):<4}"
                say(f"{in_utc(event.time)}  {place} {event.name:<20} {_who(event)}")


@app.command(heading="Listen")
@options.one_mission
@click.option("--conversation", help="Only this conversation and its missions.")
@options.types
@click.option("--after", type=click.IntRange(min=0), help="A position; 0 is the start. Default: now.")
@click.option("--count", type=click.IntRange(min=1), help="Stop after this many events.")
@options.as_json_lines
def tail(
    mission: str | None,
    conversation: str | None,
    types: tuple[str, ...],
    after: int | None,
    count: int | None,
    as_json: bool,
) -> None:
    """Print events as they happen."""
    with connect(only_reads=True) as client:
        mission_id = mission and ids.mission_id(client, mission)
        received = client.subscribe(mission_id=mission_id, conversation=conversation, types=types, after=after)
        for number, (position, envelope, event) in enumerate(received, 1):
            if as_json:
                print(json.dumps(envelope.model_dump(mode="json", exclude_unset=True)), flush=True)
            else:
                line = feed.feed_line(event) if event else None
                say(f"{position}  {clock(envelope.time)}  {envelope.subject}  {envelope.name}  {line or ''}".rstrip())
            if number == count:
                break
        received.close()
