"""Checking that each part which missions depend on works."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from missionlog.agents.environment import sandbox
from missionlog.agents.files import git
from missionlog.app.prices import load_prices
from missionlog.app.settings import Settings
from missionlog.cli.commands import options
from missionlog.cli.commands.group import Commands
from missionlog.cli.local.connection import connect, local_server
from missionlog.cli.render.terminal import console, print_json, say, styled, table
from missionlog.client import ApiError, Unreachable
from missionlog.domain.mission.known_guests import KNOWN_GUESTS
from missionlog.domain.shared.errors import Refusal
from missionlog.store.errors import Unavailable, Undecodable

app = Commands()
_STYLES = {"ok": "green", "missing": "yellow", "broken": "red"}


class Diagnosis(NamedTuple):
    """What is `missing` only limits which missions can run."""

    state: Literal["ok", "missing", "broken"]
    detail: str


@app.command()
@options.as_json
def doctor(as_json: bool) -> None:
    """Check the database, broker, sandbox, key and guests, and say what to do. Exits 1 if one is broken."""
    settings = Settings()
    checks: dict[str, Callable[[Settings], Diagnosis]] = {
        "database": _database,
        "server": _server,
        "broker": _broker,
        "sandbox": _sandbox,
        "git": _git,
        "key": _key,
        "prices": _prices,
        **{name: partial(_guest, name) for name in KNOWN_GUESTS},
    }
    found = {part: check(settings) for part, check in checks.items()}
    if as_json:
        print_json({part: finding._asdict() for part, finding in found.items()})
    else:
        rows, commands = [], []
        for part, (state, detail) in found.items():
            sentence, *more = detail.split("\n\n", 1)
            rows.append((part, styled(state, _STYLES[state]), sentence))
            commands += [f"\nFor the {part}:\n\n{each}" for each in more]
        console().print(table(("", "", ""), rows))
        for each in commands:  # a table would indent and wrap them, and then they could not be pasted
            say(each)
    sys.exit(any(finding.state == "broken" for finding in found.values()))


def _database(settings: Settings) -> Diagnosis:
    from missionlog.store.log.database import Database

    try:
        settings.make_home()
        Database(settings.database).close()
    except Undecodable as error:
        return Diagnosis("broken", str(error))
    except OSError as error:
        return Diagnosis("broken", f"{settings.home}: {error.strerror}. Set MISSIONLOG_HOME to a writable directory")
    except (Unavailable, Refusal) as error:
        remedy = (
            "Start PostgreSQL, or correct MISSIONLOG_DATABASE_URL; its user must be allowed to create tables"
            if settings.database_url
            else f"Make {settings.database} writable, restore it from a backup, or choose another MISSIONLOG_HOME"
        )
        return Diagnosis("broken", f"{error}. {remedy}")
    return Diagnosis("ok", "PostgreSQL" if settings.database_url else f"SQLite, in {settings.database}")


def _server(settings: Settings) -> Diagnosis:
    if not settings.url and not local_server(settings.location):
        return Diagnosis("ok", "none is running, so each command starts the engine itself")
    try:
        with connect() as client:
            return Diagnosis("ok", f"{client.url}, as {client.whoami().name}")
    except Refusal as error:
        return Diagnosis("broken", str(error))
    except (ApiError, Unreachable) as error:
        return Diagnosis("broken", f"{error}. Check MISSIONLOG_URL and MISSIONLOG_TOKEN")


def _broker(settings: Settings) -> Diagnosis:
    if not settings.kafka:
        return Diagnosis("ok", "none is set, and one process needs none")
    from kafka import KafkaAdminClient
    from kafka.errors import KafkaError

    from missionlog.app.cluster import broker_of

    try:
        with closing(broker_of(settings).connect(KafkaAdminClient)) as admin:
            admin.list_topics()
    except (KafkaError, OSError) as error:
        return Diagnosis(
            "broken", f"{settings.kafka}: {error}. Start Kafka, or correct MISSIONLOG_KAFKA and its options"
        )
    return Diagnosis("ok", f"Kafka at {settings.kafka}")


def _sandbox(settings: Settings) -> Diagnosis:
    why = sandbox.unavailable()
    return Diagnosis("missing", why) if why else Diagnosis("ok", "bubblewrap starts")


def _git(settings: Settings) -> Diagnosis:
    try:
        return Diagnosis("ok", git.run(Path("/"), "version").decode().strip())
    except git.GitError as error:
        return Diagnosis("missing", f"{error}. Install it for diffs, --worktree and research")


def _key(settings: Settings) -> Diagnosis:
    if not settings.has_model:
        return Diagnosis(
            "missing", "set ANTHROPIC_API_KEY to use Claude; missions of shell tasks and checks need no key"
        )
    from missionlog.agents.providers.provider import load_provider
    from missionlog.app.executors import model_config

    return Diagnosis(*asyncio.run(load_provider(model_config(settings)).diagnose(settings.model)))


def _prices(settings: Settings) -> Diagnosis:
    try:
        prices = load_prices(settings.prices, settings.provider)
    except Refusal as error:
        return Diagnosis("broken", str(error))
    if unpriced := sorted(model for model in {settings.model, settings.small_model} if model not in prices):
        return Diagnosis(
            "missing", f"credits will be unknown; add {', '.join(unpriced)} to a file in MISSIONLOG_PRICES"
        )
    return Diagnosis("ok", f"{settings.model} and {settings.small_model} have prices")


def _guest(name: str, settings: Settings) -> Diagnosis:
    from missionlog.agents.guests import installation
    from missionlog.domain.mission.guest import Guest

    guest = Guest.model_validate({"like": name})
    if not (program := installation.find_program(guest)):
        return Diagnosis("missing", f"`{guest.program}` {installation.why_missing(guest)}")
    if guest.sign_in and not installation.has_credential(guest):
        places = " or ".join([*guest.env, *guest.sign_in.files])
        return Diagnosis("missing", f"{program} is installed, but it signs in by itself, and there is no {places}")
    return Diagnosis("ok", f"{program}; use it with --agent {name}")
