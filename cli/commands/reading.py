"""The commands that only look."""

import sys
from itertools import islice
from typing import Annotated, get_args

import typer

from missionlog.cli.commands import ids
from missionlog.cli.commands.options import After, AsJson, At, Metadata, metadata_filter
from missionlog.cli.local.connection import connect, open_connection
from missionlog.cli.local.driving import next_steps
from missionlog.cli.render import changes, views
from missionlog.cli.render.terminal import (
    console,
    day_and_time,
    money,
    print_json,
    print_prose,
    print_table,
    say,
    styled,
)
from missionlog.cli.run.questions import show_approval, show_proposals
from missionlog.domain.shared.choices import Status
from missionlog.domain.shared.errors import Invalid

app = typer.Typer()
STATUSES = [name for group in get_args(Status) for name in get_args(group)]
Limit = Annotated[int, typer.Option(min=1, help="The most to list.")]


@app.command()
def ls(
    words: Annotated[str | None, typer.Argument(metavar="WORDS", help="In the id, title or goal.")] = None,
    active: Annotated[bool | None, typer.Option("--active/--history", help="Default: both.")] = None,
    status: Annotated[str | None, typer.Option(help="Such as paused or satisfied.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    owner: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    metadata: Metadata = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List missions, the one that changed last first."""
    if status is not None and status not in STATUSES:
        raise Invalid(f"--status: there is no status {status!r}; there are {', '.join(STATUSES)}")
    with connect() as client:
        found = client.missions(
            None if active is None else "active" if active else "history",
            agent=agent,
            owner=owner,
            status=status,
            q=words,
            metadata=metadata_filter(metadata),
        )
        missions, has_more = list(islice(found, limit)), next(found, None)
    if as_json:
        print_json(missions)
    else:
        rows = [
            (
                row.id,
                views.status(row.status, row.pause_reason or ("approval" if row.open_approvals else None)),
                f"{row.iteration}/{row.max_iterations}",
                f"{row.tokens_used:,}",
                views.one_line(row.title),
            )
            for row in missions
        ]
        is_narrowed = any(each is not None for each in (words, active, status, agent, owner, metadata))
        if_empty = "No mission fits." if is_narrowed else "No missions. Start one with `missionlog run`."
        print_table(("Id", "Status", "Iter.", "Tokens", "Title"), rows, if_empty)
    if has_more:
        print(f"There are more than these {limit}; raise --limit to see them.", file=sys.stderr)


@app.command()
def show(
    mission: ids.LatestMission = None,
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """Show a mission, now or as it was."""
    with open_connection() as connection:
        shown = connection.client.mission(ids.latest_mission(connection.client, mission), at)
        steps = [] if at else next_steps(connection, shown)
        changed = [] if as_json else changes.summary(connection.client, shown, at)
    if as_json:
        return print_json(shown)
    output = console()
    output.print(views.overview(shown))
    facts = f"\nA {shown.kind} of {shown.owner}, started {day_and_time(shown.created_at)}, at version {shown.version}."
    directory = f"\nWorking directory: {shown.workdir}" if shown.workdir else ""
    goal = f"\nGoal: {shown.goal}" if shown.goal != shown.title else ""
    output.print(styled(facts + directory + goal), soft_wrap=True)
    print_prose(output, *views.outcome(shown), *changed)
    show_proposals(output, shown)
    if steps := [step for step in steps if step not in views.waits(shown)]:
        say("\n".join(["", *steps]))
    return None


@app.command()
def tasks(mission: ids.LatestMission = None, as_json: AsJson = False) -> None:
    """List a mission's tasks, in every iteration."""
    with connect() as client:
        found = list(client.tasks(ids.latest_mission(client, mission)))
    if as_json:
        return print_json(found)
    rows = [
        (
            str(task.iteration),
            task.key,
            views.status(task.status),
            str(task.attempts),
            f"{task.tokens:,}",
            views.one_line(views.task_note(task)),
        )
        for task in found
    ]
    return print_table(("Iter.", "Key", "Status", "Tries", "Tokens", ""), rows, "No tasks have been planned.")


@app.command()
def feed(mission: ids.LatestMission = None, after: After = 0, as_json: AsJson = False) -> None:
    """Tell what happened, in words."""
    with connect() as client:
        items = list(client.feed(ids.latest_mission(client, mission), after))
    if as_json:
        return print_json(items)
    return print_prose(console(), *map(views.feed_line, items))


@app.command(rich_help_panel="Answer")
def approvals(
    mission: Annotated[str | None, typer.Argument(metavar="ID", help="Default: every mission.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Also those that have been decided.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the tool calls that wait for approval, each with its exact payload."""
    with connect() as client:
        found = list(client.approvals(mission and ids.mission_id(client, mission), None if every else "pending"))
    if as_json:
        return print_json(found)
    output = console()
    for approval in found:
        output.print(views.status(approval.status, approval.decided_by), styled(f"in “{approval.mission_title}”"))
        show_approval(output, approval)
    return None if found else say("No approvals." if every else "Nothing waits for approval.")


@app.command()
def inbox(limit: Limit = 50, as_json: AsJson = False) -> None:
    """List stall warnings, and each time that a mission began to wait for a person. Newest first."""
    with connect() as client:
        notices = list(islice(client.notifications(), limit))
    if as_json:
        return print_json(notices)
    rows = [
        (day_and_time(each.time), each.mission_id, styled(each.text, "yellow" if each.priority == "high" else ""))
        for each in notices
    ]
    return print_table(("Time", "Mission", ""), rows, "The inbox is empty.")


@app.command()
def stats(days: Annotated[int, typer.Option(help="How many days to list.")] = 30, as_json: AsJson = False) -> None:
    """Count missions and spend."""
    with connect() as client:
        figures = client.stats(days)
    if as_json:
        return print_json(figures)
    counts = ", ".join(f"{count:,} {status}" for status, count in sorted(figures.by_status.items()))
    say(f"Missions: {counts or 'none'}\nSpend: {figures.tokens_used:,} tokens, {money(figures.credits)} credits\n")
    rows = [(str(day.day), f"{day.missions:,}", f"{day.tokens:,}", money(day.credits)) for day in figures.days]
    return print_table(("Day", "Missions", "Tokens", "Credits"), rows, "Nothing in these days.")
