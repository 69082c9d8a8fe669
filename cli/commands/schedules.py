"""The commands for schedules."""

import os
import sys
from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from missionlog.cli.commands.ids import unique
from missionlog.cli.commands.options import AsJson
from missionlog.cli.local.connection import Connection, connect, open_connection
from missionlog.cli.render.terminal import print_json, print_table, say
from missionlog.client import Client
from missionlog.contracts.schedules import ScheduleView
from missionlog.domain.shared.wording import brief

app = typer.Typer()
schedule = typer.Typer(help="Start a mission at set times.", no_args_is_help=True)
app.add_typer(schedule, name="schedule")

ScheduleId = Annotated[str, typer.Argument(metavar="ID", help="The schedule.")]


@schedule.command("add")
def add_schedule(
    cron: Annotated[str, typer.Argument(help="Five fields in quotes, as in '30 6 * * MON-FRI'.")],
    target: Annotated[str, typer.Argument(metavar="GOAL_OR_FILE", help="As for `run`.")],
    timezone: Annotated[str, typer.Option(metavar="NAME", help="Such as Europe/Berlin.")] = "UTC",
    workdir: Annotated[
        str | None, typer.Option(metavar="DIR", help="Where to work. Default: a new directory each time.")
    ] = None,
    budget: Annotated[str | None, typer.Option(metavar="COUNT", help="For each mission, such as 2M or '$5'.")] = None,
    allow_overlap: Annotated[
        bool, typer.Option("--allow-overlap", help="Start a mission even while the last one is not over.")
    ] = False,
    as_json: AsJson = False,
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
def list_schedules(as_json: AsJson = False) -> None:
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
def pause_schedule(given: ScheduleId, as_json: AsJson = False) -> None:
    """Let it start nothing until it is resumed."""
    with open_connection() as connection:
        paused = connection.client.pause_schedule(_schedule_id(connection.client, given))
    _tell(connection, paused, "Paused", as_json)


@schedule.command("resume")
def resume_schedule(given: ScheduleId, as_json: AsJson = False) -> None:
    """Let it go on from its next time."""
    with open_connection() as connection:
        resumed = connection.client.resume_schedule(_schedule_id(connection.client, given))
    _tell(connection, resumed, "Resumed", as_json)


@schedule.command("rm")
def remove_schedule(given: ScheduleId) -> None:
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
