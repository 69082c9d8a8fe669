"""Every command under one roof, and the one place where an error becomes a message and an exit code."""

import sys
from importlib import import_module
from importlib.metadata import version
from io import TextIOWrapper
from typing import Annotated

import typer

from missionlog.cli.overview import overview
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


def _commands_in(module: str) -> typer.Typer:
    commands: typer.Typer = import_module(f"missionlog.cli.commands.{module}").app
    return commands


def _modules_for(name: str | None) -> list[typer.Typer]:
    """Modules are imported until one has the command, those that import the least first."""
    listed = [module for modules in GROUPS.values() for module in modules]
    listed.sort(key=lambda module: (module not in WITHOUT_MODELS, module in GROUPS["Start"]))
    searched = []
    for module in map(_commands_in, listed):
        if name in _names_in(module):
            return [module]
        searched.append(module)
    return searched


def _names_in(module: typer.Typer) -> list[str | None]:
    """Without building the commands, which takes longer than importing them."""
    functions = [each.name or each.callback.__name__ for each in module.registered_commands if each.callback]
    return [*map(typer.main.get_command_name, functions), *(each.name for each in module.registered_groups)]


def app_with(name: str | None = None) -> typer.Typer:
    """It has the command of that name. If there is none, it has them all."""
    app = typer.Typer(
        callback=_options,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for module in _modules_for(name):
        app.add_typer(module)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"missionlog {version('missionlog')}")
        raise typer.Exit


def _options(_: Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True)] = False) -> None:
    """Keeps AI agents working on a goal until the evidence shows it is met."""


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
