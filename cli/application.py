"""Every command under one roof, and the one place where an error becomes a message and an exit code."""

import sys
from importlib import import_module
from io import TextIOWrapper

import click

from missionlog.cli.commands.group import Commands
from missionlog.cli.overview import PURPOSE, overview
from missionlog.cli.render.terminal import Exit, plain
from missionlog.domain.shared.errors import Invalid

# Every module in cli/commands/ that has commands, under its heading in the overview.
GROUPS = {
    "Start": ("running", "chat", "schedules", "serve", "doctor"),
    "Look": ("listing", "reading", "outputs", "files", "events"),
    "Steer": ("steering",),
    "Answer": (),
    "Listen": ("outbound",),
    "Audit": ("audit",),
    "Administer": ("profiles", "admin", "tenancy"),
}
WITHOUT_MODELS = ("listing", "admin")  # they print the JSON of answers, and import no Pydantic to do it


def _commands_in(module: str) -> dict[str, click.Command]:
    group: Commands = import_module(f"missionlog.cli.commands.{module}").app
    return dict(group.commands)


def _commands_for(name: str | None) -> dict[str, click.Command]:
    """Modules are imported until one has the command, those that import the least first."""
    modules = [module for listed in GROUPS.values() for module in listed]
    modules.sort(key=lambda module: (module not in WITHOUT_MODELS, module in GROUPS["Start"]))
    commands: dict[str, click.Command] = {}
    for module in modules:
        commands |= _commands_in(module)
        if name in commands:
            break
    return commands


def app_with(name: str | None = None) -> click.Group:
    """It has the command of that name. If there is none, it has them all."""
    app = Commands(commands=_commands_for(name), help=PURPOSE, context_settings={"help_option_names": ["-h", "--help"]})
    return click.version_option(package_name="missionlog", message="missionlog %(version)s")(app)


def run(arguments: list[str]) -> None:
    if arguments in ([], ["--help"], ["-h"]):
        print(overview({heading: list(map(_commands_in, modules)) for heading, modules in GROUPS.items()}))
        return
    if isinstance(sys.stdout, TextIOWrapper):  # a locale that lacks a character must not end a mission's command
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        for argument in arguments:
            if argument != argument.encode(errors="replace").decode():
                raise Invalid(f"the argument {argument[:60]!a} is not UTF-8 text")
        app_with(arguments[0])(arguments, prog_name="missionlog")
    except Exception as error:
        from missionlog.cli.failures import EXPECTED, describe  # here, as it imports much that a success does not need

        if not isinstance(error, EXPECTED):
            raise
        print(f"missionlog: {plain(describe(error))}", file=sys.stderr)
        sys.exit(Exit.BAD_INPUT)
