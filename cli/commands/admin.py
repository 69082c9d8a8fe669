"""The commands for a workspace: tokens, credits, and what has been parked."""

import sys
from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any, get_args

import click

from missionlog.cli.commands import ids, options
from missionlog.cli.commands.group import Commands
from missionlog.cli.commands.options import has_subcommand
from missionlog.cli.local.connection import connect, connect_for_json
from missionlog.cli.render.terminal import day_and_time, money, print_json, print_table, say
from missionlog.domain.shared.access import Role

app = Commands()


@app.group("tokens", invoke_without_command=True)
@options.workspace
@options.as_json
@click.pass_context
def tokens(context: click.Context, workspace: str | None, as_json: bool) -> None:
    """List, make and revoke tokens."""
    if has_subcommand(context):
        return None
    with connect_for_json() as client:
        found = list(client.each_json("/tokens", workspace=workspace))
    if as_json:
        return print_json(found)
    rows = [(token["id"], token["role"], token["name"], _expiry(token["expires_at"])) for token in found]
    return print_table(
        ("Id", "Role", "Name", "Expires"), rows, "No tokens. Make one with `missionlog tokens make ROLE`."
    )


def _expiry(time: str | None) -> str:
    return datetime.fromisoformat(time).isoformat(timespec="minutes") if time else "never"


@tokens.command("make")
@click.argument("role", type=click.Choice(get_args(Role)))
@click.option("--name", help="Who the log says did what this token does.")
@click.option("--expires-at", metavar="TIME", help="As in 2030-01-31T12:00Z.")
@options.workspace
@options.as_json
def make_token(role: Role, name: str | None, expires_at: str | None, workspace: str | None, as_json: bool) -> None:
    """Make a token, and print it alone. It cannot be shown again."""
    with connect() as client:
        made = client.make_token(role, name, workspace, expires_at)
    if as_json:
        return print_json(made)
    print(f"Made token {made.id}. Keep it now, as it cannot be shown again:", file=sys.stderr)
    return say(made.token)


@tokens.command("revoke")
@click.argument("token_id", metavar="ID")
def revoke_token(token_id: str) -> None:
    """Revoke a token."""
    with connect() as client:
        if "~" not in token_id:  # a whole id may be another workspace's, which the list leaves out
            token_id = ids.unique("token", token_id, ids.ids_at(client, "/tokens"))
        client.revoke_token(token_id)
    say(f"Revoked token {token_id}.")


@app.group("credits", invoke_without_command=True)
@options.workspace
@options.as_json
@click.pass_context
def credits(context: click.Context, workspace: str | None, as_json: bool) -> None:
    """Show or grant credits. One credit is US$0.01."""
    if not has_subcommand(context):
        with connect_for_json() as client:
            _print_balance(client.get_json("/credits", workspace=workspace), as_json)


@credits.command("grant")
@click.argument("amount")
@options.workspace
@options.as_json
def grant_credits(amount: str, workspace: str | None, as_json: bool) -> None:
    """Grant credits. From its first grant on, a workspace can only launch what its balance covers."""
    with connect() as client:
        _print_balance(client.grant_credits(amount, workspace).model_dump(mode="json"), as_json)


def _print_balance(balance: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(balance)
    elif balance["metered"]:
        held = f" ({money(balance['held'])} of that held by running work)" if Decimal(balance["held"]) else ""
        available = f"{money(balance['balance'])} available{held}"
        say(f"{available}, {money(balance['reserved'])} reserved, {money(balance['charged'])} charged")
    else:
        say("This workspace is unmetered, as it has never been granted credits.")


@app.command()
@options.as_json
def whoami(as_json: bool) -> None:
    """Show the token's name, role and workspace."""
    with connect_for_json() as client:
        who = client.get_json("/me")
    if as_json:
        return print_json(who)
    role = "the host admin" if who["host_admin"] else who["role"]
    return say(f"{who['name']}, {role}, in workspace {who['workspace']}")


@app.command()
@options.as_json
def parked(as_json: bool) -> None:
    """List what a fault has set aside."""
    with connect_for_json() as client:
        found = list(client.each_json("/parked"))
    if as_json:
        return print_json(found)
    rows = [(each["id"], each["kind"], day_and_time(each["parked_at"]), each["error"]) for each in found]
    return print_table(("Id", "Kind", "Since", "Error"), rows, "Nothing is parked.")


@app.command()
@click.argument("parked_id", metavar="ID", help="From `missionlog parked`.")
def retry(parked_id: str) -> None:
    """Try something parked again."""
    with connect() as client:
        parked_id = ids.unique("parked item", parked_id, ids.ids_at(client, "/parked"))
        client.retry_parked(parked_id)
    say(f"{parked_id} will be tried again by the server, or by `missionlog resume` if none is running.")
