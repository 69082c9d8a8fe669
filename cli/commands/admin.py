"""The commands for a workspace: agents, tokens, credits, and what has been parked."""

import sys
from typing import Annotated

import typer

from missionlog.app import plain_yaml
from missionlog.app.documents import Document
from missionlog.cli.commands import ids
from missionlog.cli.commands.options import AsJson, Workspace, has_subcommand
from missionlog.cli.local.connection import connect
from missionlog.cli.render.terminal import day_and_time, money, print_json, print_table, say
from missionlog.contracts.models import Balance, TokenView
from missionlog.domain.mission.spec import Profile
from missionlog.domain.shared.access import Role

app, agents, tokens, credits = typer.Typer(), typer.Typer(), typer.Typer(), typer.Typer()
app.add_typer(agents, name="agents", invoke_without_command=True)
app.add_typer(tokens, name="tokens", invoke_without_command=True)
app.add_typer(credits, name="credits", invoke_without_command=True)


@agents.callback()
def list_agents(context: typer.Context, workspace: Workspace = None, as_json: AsJson = False) -> None:
    """List, apply and remove agent profiles."""
    if has_subcommand(context):
        return None
    with connect() as client:
        profiles = list(client.agents(workspace))
    if as_json:
        return print_json(profiles)
    rows = [(each.name, _guests_of(each), _model_of(each), ", ".join(each.require_approval)) for each in profiles]
    return print_table(("Name", "Guests", "Model", "Needs approval for"), rows, "No agents.")


def _guests_of(profile: Profile) -> str:
    return ", ".join(dict.fromkeys(guest.program for guest in profile.guests))


def _model_of(profile: Profile) -> str:
    return "its own" if profile.pays_its_own_way("worker") else profile.model or "the default"


@agents.command("show")
def show_agent(name: str, workspace: Workspace = None, as_json: AsJson = False) -> None:
    """Print a profile, in the form that `apply` takes."""
    with connect() as client:
        profile = client.agent(name, workspace)
    if as_json:
        return print_json(profile)
    fields = {"name": profile.name} | profile.model_dump(mode="json", exclude_defaults=True)
    return say(plain_yaml.written(fields).rstrip("\n"))


@agents.command("apply")
def apply_agents(file: str, workspace: Workspace = None) -> None:
    """Make or replace the profile, or the list of profiles, in a YAML or JSON file."""
    document = Document.read(file)
    profiles = document.validate(list[Profile]) if isinstance(document.value, list) else [document.validate(Profile)]
    with connect() as client:
        for profile in profiles:
            say(f"Saved agent {client.save_agent(profile, workspace).name}.")


@agents.command("remove")
def remove_agent(name: str, workspace: Workspace = None) -> None:
    """Remove a profile. Missions that have started keep their copy."""
    with connect() as client:
        client.remove_agent(name, workspace)
    say(f"Removed agent {name}.")


@tokens.callback()
def list_tokens(context: typer.Context, workspace: Workspace = None, as_json: AsJson = False) -> None:
    """List, make and revoke tokens."""
    if has_subcommand(context):
        return None
    with connect() as client:
        found = list(client.tokens(workspace))
    if as_json:
        return print_json(found)
    rows = [(token.id, token.role, token.name, _expiry(token)) for token in found]
    return print_table(
        ("Id", "Role", "Name", "Expires"), rows, "No tokens. Make one with `missionlog tokens make ROLE`."
    )


def _expiry(token: TokenView) -> str:
    return token.expires_at.isoformat(timespec="minutes") if token.expires_at else "never"


@tokens.command("make")
def make_token(
    role: Role,
    name: Annotated[str | None, typer.Option(help="Who the log says did what this token does.")] = None,
    expires_at: Annotated[str | None, typer.Option(metavar="TIME", help="As in 2030-01-31T12:00Z.")] = None,
    workspace: Workspace = None,
    as_json: AsJson = False,
) -> None:
    """Make a token, and print it alone. It cannot be shown again."""
    with connect() as client:
        made = client.make_token(role, name, workspace, expires_at)
    if as_json:
        return print_json(made)
    print(f"Made token {made.id}. Keep it now, as it cannot be shown again:", file=sys.stderr)
    return say(made.token)


@tokens.command("revoke")
def revoke_token(token_id: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """Revoke a token."""
    with connect() as client:
        if "~" not in token_id:  # a whole id may be another workspace's, which the list leaves out
            token_id = ids.unique("token", token_id, (token.id for token in client.tokens()))
        client.revoke_token(token_id)
    say(f"Revoked token {token_id}.")


@credits.callback()
def show_credits(context: typer.Context, workspace: Workspace = None, as_json: AsJson = False) -> None:
    """Show or grant credits. One credit is US$0.01."""
    if not has_subcommand(context):
        with connect() as client:
            _print_balance(client.credits(workspace), as_json)


@credits.command("grant")
def grant_credits(amount: str, workspace: Workspace = None, as_json: AsJson = False) -> None:
    """Grant credits. From its first grant on, a workspace can only launch what its balance covers."""
    with connect() as client:
        _print_balance(client.grant_credits(amount, workspace), as_json)


def _print_balance(balance: Balance, as_json: bool) -> None:
    if as_json:
        print_json(balance)
    elif balance.metered:
        held = f" ({money(balance.held)} of that held by running work)" if balance.held else ""
        available = f"{money(balance.balance)} available{held}"
        say(f"{available}, {money(balance.reserved)} reserved, {money(balance.charged)} charged")
    else:
        say("This workspace is unmetered, as it has never been granted credits.")


@app.command()
def whoami(as_json: AsJson = False) -> None:
    """Show the token's name, role and workspace."""
    with connect() as client:
        who = client.whoami()
    if as_json:
        return print_json(who)
    return say(f"{who.name}, {'the host admin' if who.host_admin else who.role}, in workspace {who.workspace}")


@app.command()
def parked(as_json: AsJson = False) -> None:
    """List what a fault has set aside."""
    with connect() as client:
        found = list(client.parked())
    if as_json:
        return print_json(found)
    rows = [(each.id, each.kind, day_and_time(each.parked_at), each.error) for each in found]
    return print_table(("Id", "Kind", "Since", "Error"), rows, "Nothing is parked.")


@app.command()
def retry(parked_id: Annotated[str, typer.Argument(metavar="ID", help="From `missionlog parked`.")]) -> None:
    """Try something parked again."""
    with connect() as client:
        parked_id = ids.unique("parked item", parked_id, (each.id for each in client.parked()))
        client.retry_parked(parked_id)
    say(f"{parked_id} will be tried again by the server, or by `missionlog resume` if none is running.")
