"""The commands for workspaces and their secrets."""

import sys
from getpass import getpass
from typing import Any

import click
from pydantic import ByteSize, TypeAdapter, ValidationError

from missionlog.cli.commands import options
from missionlog.cli.commands.group import Commands
from missionlog.cli.commands.options import has_subcommand
from missionlog.cli.local.connection import connect
from missionlog.cli.render.terminal import Exit, print_json, print_table, say
from missionlog.contracts.tenancy import WorkspaceView, WorkspaceWithUsage
from missionlog.domain.shared.errors import Invalid

app = Commands()


@app.group("workspaces", invoke_without_command=True)
@options.as_json
@click.pass_context
def workspaces(context: click.Context, as_json: bool) -> None:
    """List, limit and delete workspaces."""
    if has_subcommand(context):
        return None
    with connect() as client:
        found = list(client.workspaces())
    if as_json:
        return print_json(found)
    rows = [(each.name, *(_shown(limit) for limit in vars(each.effective_limits).values())) for each in found]
    return print_table(("Name", "Slots", "Missions", "Requests/s", "Bytes", "Credits/day"), rows, "No workspaces.")


@workspaces.command("show")
@click.argument("name", required=False, help="By default, the token's own.")
@options.as_json
def show_workspace(name: str | None, as_json: bool) -> None:
    """Show a workspace's settings, and what it uses of its limits."""
    with connect() as client:
        _print(client.workspace(name or client.whoami().workspace), as_json)


@workspaces.command("set")
@click.argument("name")
@click.option("--slots", metavar="N|default")
@click.option("--active-missions", metavar="N|default")
@click.option("--requests-per-second", metavar="N|default")
@click.option("--stored-bytes", metavar="SIZE|default", help="As in 10GB.")
@click.option("--credits-per-day", metavar="CREDITS|default", help="One is US$0.01.")
@click.option("--retention-days", metavar="N|default", help="By default, for good.")
@click.option("--allow-run/--no-allow-run", default=None, help="Let it give `run` checks and tasks.")
@options.as_json
def set_workspace(
    name: str,
    slots: str | None,
    active_missions: str | None,
    requests_per_second: str | None,
    stored_bytes: str | None,
    credits_per_day: str | None,
    retention_days: str | None,
    allow_run: bool | None,
    as_json: bool,
) -> None:
    """Make a workspace, or change the settings that are given."""
    limits = {
        **_given("slots", slots, int),
        **_given("active_missions", active_missions, int),
        **_given("requests_per_second", requests_per_second, int),
        **_given("stored_bytes", stored_bytes, ByteSize),
        **_given("credits_per_day", credits_per_day, str),
    }
    settings = _given("retention_days", retention_days, int) | ({"limits": limits} if limits else {})
    if allow_run is not None:
        settings["allow_run"] = allow_run
    with connect() as client:
        _print(client.save_workspace(name, **settings), as_json)


def _given(name: str, written: str | None, kind: type) -> dict[str, Any]:
    if written is None:
        return {}
    try:
        return {name: None if written == "default" else TypeAdapter(kind).validate_python(written)}
    except ValidationError:
        wanted = "a size, such as 10GB" if kind is ByteSize else "a whole number"
        raise Invalid(f"--{name.replace('_', '-')}: write {wanted}, or `default`") from None


def _print(workspace: WorkspaceView, as_json: bool) -> None:
    if as_json:
        return print_json(workspace)
    used = vars(workspace.usage) if isinstance(workspace, WorkspaceWithUsage) else {}
    say(f"Workspace {workspace.name}")
    for name, limit in vars(workspace.effective_limits).items():
        in_use = used.get("credits_today" if name == "credits_per_day" else name)
        say(f"  {name}: {_shown(limit)}" + ("" if in_use is None else f" ({in_use:,} used)"))
    say(f"  retention_days: {_shown(workspace.retention_days)}")
    return say(f"  allow_run: {'yes' if workspace.allow_run else 'no'}")


def _shown(limit: object) -> str:
    return "no limit" if limit is None else f"{limit:,}"


@workspaces.command("delete")
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask.")
def delete_workspace(name: str, yes: bool) -> None:
    """Stop a workspace, and erase all that it holds. It cannot be undone."""
    if not yes and not (sys.stdin.isatty() and click.confirm(f"Erase all of workspace {name}, for good?")):
        raise Invalid("nothing was deleted; pass --yes to erase the workspace for good")
    with connect() as client:
        client.delete_workspace(name)
    say(f"Deleted workspace {name}. A server erases what it holds once its jobs have stopped.")


@app.group("secrets", invoke_without_command=True)
@options.workspace
@options.as_json
@click.pass_context
def secrets(context: click.Context, workspace: str | None, as_json: bool) -> None:
    """List, set and remove a workspace's secrets."""
    if has_subcommand(context):
        return None
    with connect() as client:
        found = list(client.secrets(workspace))
    if as_json:
        return print_json(found)
    return print_table(("Name",), [(each.name,) for each in found], "No secrets. Add one with `secrets set NAME`.")


@secrets.command("set")
@click.argument("name")
@options.workspace
def set_secret(name: str, workspace: str | None) -> None:
    """Make or replace a secret. Its value is read from standard input, so that no process list or history has it."""
    value = getpass(f"Value of {name}: ") if sys.stdin.isatty() else sys.stdin.read()
    with connect() as client:
        client.save_secret(name, value, workspace)
    say(f"Saved secret {name}.")


@secrets.command("remove")
@click.argument("name")
@options.workspace
def remove_secret(name: str, workspace: str | None) -> None:
    """Remove a secret. Jobs that are running keep the value."""
    with connect() as client:
        client.remove_secret(name, workspace)
    say(f"Removed secret {name}.")


@secrets.command("rotate")
def rotate_secrets() -> None:
    """Encrypt every secret of the store with the newest key."""
    with connect() as client:
        done = client.rotate_secrets()
    say(f"Values encrypted with the newest key: {done.values:,}.")
    if done.unreadable:
        say(f"Values that no key fits: {done.unreadable:,}. Add their key to MISSIONLOG_SECRET_KEYS, and rotate again.")
        sys.exit(Exit.BAD_INPUT)
