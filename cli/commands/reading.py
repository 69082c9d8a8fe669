"""The commands that show one mission, and its approvals."""

import click

from missionlog.cli.commands import ids, options
from missionlog.cli.commands.group import Commands
from missionlog.cli.local.connection import connect, open_connection
from missionlog.cli.local.driving import next_steps
from missionlog.cli.render import cells, changes, views
from missionlog.cli.render.terminal import (
    console,
    day_and_time,
    print_json,
    print_prose,
    print_table,
    say,
    styled,
)
from missionlog.cli.run.questions import show_approval, show_proposals

app = Commands()


@app.command()
@ids.latest_mission_argument
@options.at
@options.as_json
def show(mission: str | None, at: str | None, as_json: bool) -> None:
    """Show a mission, now or as it was."""
    with open_connection(only_reads=True) as connection:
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
@ids.latest_mission_argument
@options.as_json
def tasks(mission: str | None, as_json: bool) -> None:
    """List a mission's tasks, in every iteration."""
    with connect(only_reads=True) as client:
        found = list(client.tasks(ids.latest_mission(client, mission)))
    if as_json:
        return print_json(found)
    rows = [
        (
            str(task.iteration),
            task.key,
            cells.status(task.status),
            str(task.attempts),
            f"{task.tokens:,}",
            cells.one_line(views.task_note(task)),
        )
        for task in found
    ]
    return print_table(("Iter.", "Key", "Status", "Tries", "Tokens", ""), rows, "No tasks have been planned.")


@app.command()
@ids.latest_mission_argument
@options.after
@options.as_json
def feed(mission: str | None, after: int, as_json: bool) -> None:
    """Tell what happened, in words."""
    with connect(only_reads=True) as client:
        items = list(client.feed(ids.latest_mission(client, mission), after))
    if as_json:
        return print_json(items)
    return print_prose(console(), *map(views.feed_line, items))


@app.command(heading="Answer")
@click.argument("mission", metavar="[ID]", required=False, help="Default: every mission.")
@click.option("--all", "every", is_flag=True, help="Also those that have been decided.")
@options.as_json
def approvals(mission: str | None, every: bool, as_json: bool) -> None:
    """List the tool calls that wait for approval, each with its exact payload."""
    with connect(only_reads=True) as client:
        found = list(client.approvals(mission and ids.mission_id(client, mission), None if every else "pending"))
    if as_json:
        return print_json(found)
    output = console()
    for approval in found:
        output.print(cells.status(approval.status, approval.decided_by), styled(f"in “{approval.mission_title}”"))
        show_approval(output, approval)
    return None if found else say("No approvals." if every else "Nothing waits for approval.")
