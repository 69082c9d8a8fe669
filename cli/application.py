"""Every command under one roof, and the one place where an error becomes a message and an exit code."""

import sys
from importlib.metadata import PackageNotFoundError, version
from io import TextIOWrapper
from typing import Annotated

import typer
from pydantic import ValidationError

from missionlog.agents.files.git import GitError
from missionlog.cli.commands import (
    admin,
    audit,
    chat,
    doctor,
    events,
    files,
    outbound,
    outputs,
    reading,
    running,
    schedules,
    serve,
    steering,
)
from missionlog.cli.overview import overview
from missionlog.cli.render.terminal import Exit, plain
from missionlog.client import ApiError, Unreachable
from missionlog.domain.shared.errors import Invalid, Refusal, explain
from missionlog.store.errors import Unavailable, Undecodable

EXPECTED = (
    Refusal,
    ApiError,
    Unreachable,
    Unavailable,
    Undecodable,
    ValidationError,
    GitError,
    OSError,
    PackageNotFoundError,
)

# Every module of commands, under its heading in the overview.
GROUPS = {
    "Start": (running.app, chat.app, schedules.app, serve.app, doctor.app),
    "Look": (reading.app, outputs.app, files.app, events.app),
    "Steer": (steering.app,),
    "Answer": (),
    "Listen": (outbound.app,),
    "Audit": (audit.app,),
    "Administer": (admin.app,),
}

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for modules in GROUPS.values():
    for module in modules:
        app.add_typer(module)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"missionlog {version('missionlog')}")
        raise typer.Exit


@app.callback()
def _options(_: Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True)] = False) -> None:
    """Keeps AI agents working on a goal until the evidence shows it is met."""


def run(arguments: list[str]) -> None:
    if arguments in ([], ["--help"], ["-h"]):
        print(overview(GROUPS))
        return
    if isinstance(sys.stdout, TextIOWrapper):  # a locale that lacks a character must not end a mission's command
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        for argument in arguments:
            if argument != argument.encode(errors="replace").decode():
                raise Invalid(f"the argument {argument[:60]!a} is not UTF-8 text")
        app(arguments, prog_name="missionlog")
    except EXPECTED as error:
        print(f"missionlog: {plain(describe(error))}", file=sys.stderr)
        sys.exit(Exit.BAD_INPUT)


def describe(error: Exception) -> str:
    match error:
        case ValidationError(title="Settings"):
            return explain(
                {**each, "loc": [f"MISSIONLOG_{each['loc'][0]}".upper()]} if each["loc"] else each
                for each in error.errors()
            )
        case ValidationError():
            return explain(error.errors())
        case ApiError(status=401):
            return f"{error}; set MISSIONLOG_TOKEN to a token of that server"
        case Unreachable():
            return f"{error}; start it with `missionlog serve`, or correct MISSIONLOG_URL"
        case OSError(filename=str(name), strerror=str(cause)):
            return f"{name}: {cause}"
    return str(error)
