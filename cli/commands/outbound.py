"""The commands for webhooks and channels, which differ only in how they are added and listed."""

import sys
from collections.abc import Callable, Iterable

import click

from missionlog.cli.commands import ids, options
from missionlog.cli.commands.group import Commands
from missionlog.cli.local.connection import connect
from missionlog.cli.render.terminal import day_and_time, print_json, print_table, say
from missionlog.client import Client
from missionlog.contracts.endpoints import Failure

app = Commands()
webhook = Commands("webhook", help="Send events to a URL.")
channel = Commands("channel", help="Tell people when a mission ends, stalls or waits.")
app.add_command(webhook)
app.add_command(channel)

endpoint_name_argument = click.argument("given", metavar="ID|NAME", help="A webhook's id, or a channel's name.")


@webhook.command("add")
@click.argument("url")
@options.types
@options.one_mission
@click.option("--allow-private", is_flag=True, help="Let it reach a private address.")
@options.workspace
@options.as_json
def add_webhook(
    url: str, types: tuple[str, ...], mission: str | None, allow_private: bool, workspace: str | None, as_json: bool
) -> None:
    """Send events from now on to URL, and show the signing secret this once."""
    with connect() as client:
        if mission and not workspace:  # another workspace's missions cannot be listed
            mission = ids.mission_id(client, mission)
        made = client.add_webhook(
            url, types=types, mission_id=mission, allow_private=allow_private, workspace=workspace
        )
    if as_json:
        print_json(made)
    else:
        say(f"Added {made.id}. Its secret is not shown again:\n{made.secret}")


@webhook.command("ls")
@options.workspace
@options.as_json
def list_webhooks(workspace: str | None, as_json: bool) -> None:
    """List the webhooks, with what each is owed."""
    with connect() as client:
        found = list(client.webhooks(workspace))
    if as_json:
        print_json(found)
    else:
        rows = [
            (each.id, "disabled" if each.disabled else "on", str(each.owed), str(each.failed), each.url)
            for each in found
        ]
        print_table(("Id", "State", "Owed", "Failed", "URL"), rows, "There are no webhooks.")


@channel.command("add")
@click.argument("name")
@click.argument("url", help="An Apprise URL, or - to read it from standard input.")
@options.workspace
def add_channel(name: str, url: str, workspace: str | None) -> None:
    """Add a channel, or give it another URL."""
    with connect() as client:
        client.save_channel(name, sys.stdin.readline().strip() if url == "-" else url, workspace)
    say(f"Saved. A mission with `notify: {name}` tells it when it ends, stalls or waits.")


@channel.command("ls")
@options.workspace
@options.as_json
def list_channels(workspace: str | None, as_json: bool) -> None:
    """List the channels. Their URLs are never shown."""
    with connect() as client:
        found = list(client.channels(workspace))
    if as_json:
        print_json(found)
    else:
        rows = [(each.name, str(each.owed), str(each.failed), each.scheme) for each in found]
        print_table(("Name", "Owed", "Failed", "Service"), rows, "There are no channels.")


def _add_delivery_commands(
    group: click.Group,
    find: Callable[[Client, str, str | None], str],
    remove: Callable[[Client, str, str | None], None],
    failures: Callable[[Client, str, str | None], Iterable[Failure]],
    retry: Callable[[Client, str, str | None], int],
) -> None:
    @group.command("rm")
    @endpoint_name_argument
    @options.workspace
    def remove_endpoint(given: str, workspace: str | None) -> None:
        """Remove it, and drop what it is owed."""
        with connect() as client:
            remove(client, name := find(client, given, workspace), workspace)
        say(f"Removed {name}.")

    @group.command("failures")
    @endpoint_name_argument
    @options.workspace
    @options.as_json
    def list_failures(given: str, workspace: str | None, as_json: bool) -> None:
        """List the deliveries that have failed."""
        with connect() as client:
            found = list(failures(client, find(client, given, workspace), workspace))
        if as_json:
            return print_json(found)
        rows = [
            (one.event_id, str(one.attempts), day_and_time(one.retry_at) if one.retry_at else "given up", one.error)
            for one in found
        ]
        return print_table(("Event", "Attempts", "Next", "Error"), rows, "Nothing has failed.")

    @group.command("retry")
    @endpoint_name_argument
    @options.workspace
    def retry_failures(given: str, workspace: str | None) -> None:
        """Try every failed delivery again. This also turns a disabled webhook on."""
        with connect(works=True) as client:
            say(f"Deliveries to try again: {retry(client, find(client, given, workspace), workspace)}.")


_add_delivery_commands(webhook, ids.webhook_id, Client.remove_webhook, Client.webhook_failures, Client.retry_webhook)
_add_delivery_commands(
    channel, lambda _, name, __: name, Client.remove_channel, Client.channel_failures, Client.retry_channel
)
