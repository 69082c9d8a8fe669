"""The commands that list and count what is in a workspace."""

import sys
from itertools import islice
from typing import Any, get_args

import click

from missionlog.cli.commands import options
from missionlog.cli.commands.group import Commands
from missionlog.cli.commands.options import metadata_filter
from missionlog.cli.local.connection import connect_for_json, has_server
from missionlog.cli.render import cells
from missionlog.cli.render.terminal import (
    day_and_time,
    money,
    print_json,
    print_table,
    say,
    styled,
)
from missionlog.domain.mission.metadata import written_pairs
from missionlog.domain.shared.choices import Status
from missionlog.domain.shared.errors import Invalid

app = Commands()
STATUSES = [name for group in get_args(Status) for name in get_args(group)]
limit_option = click.option(
    "--limit", type=click.IntRange(1, 10**9), default=50, show_default=True, help="The most to list."
)


@app.command()
@click.argument("words", required=False, help="In the id, title or goal.")
@click.option("--active/--history", default=None, help="Default: both.")
@click.option("--status", help="Such as paused or satisfied.")
@click.option("--agent", metavar="NAME")
@click.option("--owner", metavar="NAME")
@options.metadata
@limit_option
@options.as_json
def ls(
    words: str | None,
    active: bool | None,
    status: str | None,
    agent: str | None,
    owner: str | None,
    metadata: tuple[str, ...],
    limit: int,
    as_json: bool,
) -> None:
    """List missions, the one that changed last first."""
    if status is not None and status not in STATUSES:
        raise Invalid(f"--status: there is no status {status!r}; there are {', '.join(STATUSES)}")
    view = None if active is None else "active" if active else "history"
    filters = {"view": view, "agent": agent, "owner": owner, "status": status, "q": words}
    found = _missions(filters | {"metadata": written_pairs(metadata_filter(metadata))}, limit + 1)
    missions, has_more = found[:limit], len(found) > limit
    if as_json:
        print_json(missions)
    else:
        rows = [
            (
                row["id"],
                cells.status(row["status"], row["pause_reason"] or ("approval" if row["open_approvals"] else None)),
                f"{row['iteration']}/{row['max_iterations']}",
                f"{row['tokens_used']:,}",
                cells.one_line(row["title"]),
            )
            for row in missions
        ]
        is_narrowed = metadata or any(each is not None for each in filters.values())
        if_empty = "No mission fits." if is_narrowed else "No missions. Start one with `missionlog run`."
        print_table(("Id", "Status", "Iter.", "Tokens", "Title"), rows, if_empty)
    if has_more:
        print(f"There are more than these {limit}; raise --limit to see them.", file=sys.stderr)


def _missions(filters: dict[str, Any], limit: int) -> list[dict[str, Any]]:
    if has_server():
        with connect_for_json() as client:
            return list(islice(client.each_json("/missions", **filters), limit))
    from missionlog.cli.local.own_engine import list_missions  # a command that has a server should not pay for it

    return list_missions(filters, limit)


@app.command()
@limit_option
@options.as_json
def inbox(limit: int, as_json: bool) -> None:
    """List stall warnings, and each time that a mission began to wait for a person. Newest first."""
    with connect_for_json() as client:
        notices = list(islice(client.each_json("/notifications"), limit))
    if as_json:
        return print_json(notices)
    rows = [
        (
            day_and_time(each["time"]),
            each["mission_id"],
            styled(each["text"], "yellow" if each["priority"] == "high" else ""),
        )
        for each in notices
    ]
    return print_table(("Time", "Mission", ""), rows, "The inbox is empty.")


@app.command()
@click.option("--days", default=30, show_default=True, help="How many days to list.")
@options.as_json
def stats(days: int, as_json: bool) -> None:
    """Count missions and spend."""
    with connect_for_json() as client:
        figures = client.get_json("/stats", days=days)
    if as_json:
        return print_json(figures)
    spend = f"{figures['tokens_used']:,} tokens, {money(figures['credits'])} credits"
    counts = ", ".join(f"{count:,} {status}" for status, count in sorted(figures["by_status"].items()))
    say(f"Missions: {counts or 'none'}\nSpend: {spend}\n")
    rows = [
        (day["day"], f"{day['missions']:,}", f"{day['tokens']:,}", money(day["credits"])) for day in figures["days"]
    ]
    return print_table(("Day", "Missions", "Tokens", "Credits"), rows, "Nothing in these days.")
