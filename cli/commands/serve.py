"""The commands that serve until they are stopped."""

from contextlib import ExitStack
from typing import Annotated

import typer

from missionlog.app.settings import ROLES, Role, Settings
from missionlog.cli.local.connection import advertise_server, connect
from missionlog.cli.render.terminal import console, dashboard_address, say
from missionlog.domain.shared.errors import Invalid

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes a free one.")] = 8470,
    role: Annotated[
        list[str] | None, typer.Option(metavar="ROLE,...", help=f"Any of {', '.join(sorted(ROLES))}. Default: all.")
    ] = None,
) -> None:
    """Serve the API and the dashboard, and run every mission."""
    from missionlog.app import observability
    from missionlog.app.engine import Engine
    from missionlog.app.server import listen, serve_until_signalled, url_of

    settings, roles = Settings(), _roles(role) if role else ROLES
    observability.configure(settings)
    listener = listen(host, port)
    engine, url = Engine(settings, roles), url_of(listener)
    with ExitStack() as stack:

        def announce() -> None:
            if "api" in roles:
                has_model = settings.has_model if "worker" in roles else None
                stack.enter_context(advertise_server(settings.location, url, has_model))
            say(f"Serving {'every role' if roles == ROLES else ', '.join(sorted(roles))} at {url}")
            if "api" in roles:
                say(f"Dashboard: {dashboard_address(url, engine.token, console())}")

        serve_until_signalled(engine, listener, announce)


def _roles(given: list[str]) -> frozenset[Role]:
    names = {name.strip() for each in given for name in each.split(",")}
    if unknown := sorted(names - ROLES):
        raise Invalid(f"--role: there is no role {unknown[0]!r}; the roles are {', '.join(sorted(ROLES))}")
    return frozenset(role for role in ROLES if role in names)


@app.command(rich_help_panel="Administer")
def mcp(
    host_powers: Annotated[
        bool, typer.Option("--host-powers", help="Let the agent give commands and host directories.")
    ] = False,
) -> None:
    """Serve missionlog's tools to an MCP client, over standard input and output."""
    from missionlog.cli.commands import mcp_server

    with connect(works=True) as client:
        mcp_server.serve(client, host_powers)
