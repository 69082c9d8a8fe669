"""The commands for schedules."""

import os
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

import click

from missionlog.cli.commands import options
from missionlog.cli.commands.group import Commands
from missionlog.cli.commands.ids import unique
from missionlog.cli.local.connection import Connection, connect, open_connection
from missionlog.cli.render.terminal import print_json, print_table, say
from missionlog.client import Client
from missionlog.contracts.schedules import ScheduleView
from missionlog.domain.shared.wording import brief

app = Commands()
schedule = Commands("schedule", help="Start a mission at set times.")
app.add_command(schedule)

schedule_id_argument = click.argument("given", metavar="ID", help="The schedule.")


@schedule.command("add")
@click.argument("cron", help="Five fields in quotes, as in '30 6 * * MON-FRI'.")
@click.argument("target", metavar="GOAL_OR_FILE", help="As for `run`.")
@click.option("--timezone", default="UTC", show_default=True, metavar="NAME", help="Such as Europe/Berlin.")
@click.option("--workdir", metavar="DIR", help="Where to work. Default: a new directory each time.")
@click.option("--budget", metavar="COUNT", help="For each mission, such as 2M or '$5'.")
@click.option("--allow-overlap", is_flag=True, help="Start a mission even while the last one is not over.")
@options.as_json
def add_schedule(
    cron: str, target: str, timezone: str, workdir: str | None, budget: str | None, allow_overlap: bool, as_json: bool
) -> None:
    """Start this mission at each time of CRON, while a server runs."""
    from missionlog.cli.run.arguments import mission_from_arguments

    spec = mission_from_arguments(
        target, budget=budget, workdir=workdir and os.path.realpath(os.path.expanduser(workdir))
    )
    with open_connection() as connection:
        added = connection.client.add_schedule(
            cron, spec, timezone=timezone, overlap="allow" if allow_overlap else "skip"
        )
    _tell(connection, added, "Added", as_json)


@schedule.command("ls")
@options.as_json
def list_schedules(as_json: bool) -> None:
    """List the schedules, with the next time of each and what came of the last."""
    with connect() as client:
        found = list(client.schedules())
    if as_json:
        return print_json(found)
    rows = [
        (
            each.id,
            f"{each.cron} {each.timezone}",
            _in_its_zone(each, each.next_at) if each.next_at else "paused",
            f"skipped: {each.last_skip_reason}" if each.last_skip_reason else each.last_mission_id or "",
            brief(each.mission.title or each.mission.goal, 60),
        )
        for each in found
    ]
    return print_table(("Id", "When", "Next", "Last", "Mission"), rows, "There are no schedules.")


@schedule.command("pause")
@schedule_id_argument
@options.as_json
def pause_schedule(given: str, as_json: bool) -> None:
    """Let it start nothing until it is resumed."""
    with open_connection() as connection:
        paused = connection.client.pause_schedule(_schedule_id(connection.client, given))
    _tell(connection, paused, "Paused", as_json)


@schedule.command("resume")
@schedule_id_argument
@options.as_json
def resume_schedule(given: str, as_json: bool) -> None:
    """Let it go on from its next time."""
    with open_connection() as connection:
        resumed = connection.client.resume_schedule(_schedule_id(connection.client, given))
    _tell(connection, resumed, "Resumed", as_json)


@schedule.command("rm")
@schedule_id_argument
def remove_schedule(given: str) -> None:
    """Delete it. The missions that it has started stay."""
    with connect() as client:
        client.remove_schedule(name := _schedule_id(client, given))
    say(f"Removed {name}.")


def _schedule_id(client: Client, given: str) -> str:
    return unique("schedule", given, (each.id for each in client.schedules()))


def _in_its_zone(shown: ScheduleView, time: datetime) -> str:
    return f"{time.astimezone(ZoneInfo(shown.timezone)):%Y-%m-%d %H:%M %Z}"


def _tell(connection: Connection, shown: ScheduleView, done: str, as_json: bool) -> None:
    if as_json:
        print_json(shown)
    elif shown.next_at:
        say(f"{done} {shown.id}. Its next time is {_in_its_zone(shown, shown.next_at)}.")
    else:
        say(f"{done} {shown.id}.")
    if shown.next_at and connection.is_own:
        print("No server runs, so it starts nothing until you run `missionlog serve`.", file=sys.stderr)
