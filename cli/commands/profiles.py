"""The commands for agents' profiles."""

import click

from missionlog.app import plain_yaml
from missionlog.app.documents import Document
from missionlog.cli.commands import options
from missionlog.cli.commands.group import Commands
from missionlog.cli.commands.options import has_subcommand
from missionlog.cli.local.connection import connect
from missionlog.cli.render.terminal import print_json, print_table, say
from missionlog.domain.mission.spec import Profile

app = Commands()


@app.group("agents", invoke_without_command=True)
@options.workspace
@options.as_json
@click.pass_context
def agents(context: click.Context, workspace: str | None, as_json: bool) -> None:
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
@click.argument("name")
@options.workspace
@options.as_json
def show_agent(name: str, workspace: str | None, as_json: bool) -> None:
    """Print a profile, in the form that `apply` takes."""
    with connect() as client:
        profile = client.agent(name, workspace)
    if as_json:
        return print_json(profile)
    fields = {"name": profile.name} | profile.model_dump(mode="json", exclude_defaults=True)
    return say(plain_yaml.written(fields).rstrip("\n"))


@agents.command("apply")
@click.argument("file")
@options.workspace
def apply_agents(file: str, workspace: str | None) -> None:
    """Make or replace the profile, or the list of profiles, in a YAML or JSON file."""
    document = Document.read(file)
    profiles = document.validate(list[Profile]) if isinstance(document.value, list) else [document.validate(Profile)]
    with connect() as client:
        for profile in profiles:
            say(f"Saved agent {client.save_agent(profile, workspace).name}.")


@agents.command("remove")
@click.argument("name")
@options.workspace
def remove_agent(name: str, workspace: str | None) -> None:
    """Remove a profile. Missions that have started keep their copy."""
    with connect() as client:
        client.remove_agent(name, workspace)
    say(f"Removed agent {name}.")
