"""The commands that serve until they are stopped."""

from contextlib import ExitStack

import click

from missionlog.app.settings import ROLES, Role, Settings
from missionlog.cli.commands.group import Commands
from missionlog.cli.local.connection import advertise_server, connect
from missionlog.cli.render.terminal import console, dashboard_address, say
from missionlog.domain.shared.errors import Invalid

app = Commands()


@app.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8470, show_default=True, help="0 takes a free one.")
@click.option("--role", multiple=True, metavar="ROLE,...", help=f"Any of {', '.join(sorted(ROLES))}. Default: all.")
def serve(host: str, port: int, role: tuple[str, ...]) -> None:
    """Serve the API and the dashboard, and run every mission."""
    from missionlog.app import observability
    from missionlog.app.engine import Engine
    from missionlog.app.listening import listen, url_of
    from missionlog.app.server import serve_until_signalled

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


def _roles(given: tuple[str, ...]) -> frozenset[Role]:
    names = {name.strip() for each in given for name in each.split(",")}
    if unknown := sorted(names - ROLES):
        raise Invalid(f"--role: there is no role {unknown[0]!r}; the roles are {', '.join(sorted(ROLES))}")
    return frozenset(role for role in ROLES if role in names)


@app.command(heading="Administer")
@click.option("--host-powers", is_flag=True, help="Let the agent give commands and host directories.")
def mcp(host_powers: bool) -> None:
    """Serve missionlog's tools to an MCP client, over standard input and output."""
    from missionlog.cli.commands import mcp_server

    with connect(works=True) as client:
        mcp_server.serve(client, host_powers)
