"""The commands for the record. Each imports what it needs, as every command pays for what is imported here."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import get_args

import click

from missionlog.app.documents import Document
from missionlog.app.settings import Settings
from missionlog.cli.commands import ids, options
from missionlog.cli.commands.group import Commands
from missionlog.cli.commands.ids import mission_id
from missionlog.cli.local.connection import connect
from missionlog.cli.render.terminal import day_and_time, plain, print_json, print_table, say
from missionlog.cli.run.arguments import criteria_from_argument
from missionlog.contracts.audit import Fork
from missionlog.contracts.erasure import Copies
from missionlog.domain.shared.errors import Invalid

app = Commands()

keys_option = click.option(
    "--key", multiple=True, metavar="PUBLIC_KEY", help="A key to trust, in hex or in a file, instead of the local ones."
)


@app.command()
@ids.mission_id_argument
def export(mission: str) -> None:
    """Print a mission's events, sessions and blobs as one signed file."""
    with connect() as client:
        _print_file(client.export(mission_id(client, mission)))


@app.command()
def checkpoint() -> None:
    """Print the signed heads of all streams, for `verify --store --checkpoint`."""
    with connect() as client:
        _print_file(client.checkpoint())


def _print_file(pieces: Iterable[bytes]) -> None:
    sys.stdout.buffer.writelines(pieces)
    sys.stdout.buffer.flush()


@app.command()
@click.argument("file", type=click.Path(path_type=Path), required=False, help="An export.")
@keys_option
@click.option("--store", is_flag=True, help="Check every chain, blob and view of the store.")
@click.option("--checkpoint", type=click.Path(path_type=Path), help="Also hold the store against this checkpoint.")
def verify(file: Path | None, key: tuple[str, ...], store: bool, checkpoint: Path | None) -> None:
    """Prove that an export, or the store, is unchanged. Exits 1 if it is not."""
    from missionlog.cli.render import verifying

    if (file is None) != (store or checkpoint is not None):
        raise Invalid("give either an export to verify, or --store")
    trusted = _trusted(key)
    if not (verifying.verify_export(file, trusted) if file else verifying.verify_store(checkpoint, trusted)):
        sys.exit(1)


def _trusted(given: tuple[str, ...]) -> set[str]:
    from missionlog.store.audit.keys import trusted_keys

    return set(map(_public_key, given)) if given else trusted_keys(Settings().home)


def _public_key(given: str) -> str:
    text = Path(given).read_text(errors="replace") if os.path.isfile(given) else given
    if not re.fullmatch(r"[0-9a-f]{64}", key := text.strip().lower()):
        raise Invalid("--key: give the 64 hex digits that `missionlog keys` prints, or a file that holds them")
    return key


@app.command()
@click.argument("source", metavar="ID|FILE", help="A mission, or an export of one.")
@options.at
@click.option("--why", type=int, metavar="VERSION", help="Only the causes behind this event.")
@click.option("--approvals", is_flag=True, help="Who decided on which payload, and when.")
@click.option("--all", "everything", is_flag=True, help="With leases, usage and other bookkeeping.")
@keys_option
@options.as_json
def replay(
    source: str, at: str | None, why: int | None, approvals: bool, everything: bool, key: tuple[str, ...], as_json: bool
) -> None:
    """Tell who did what in a mission, and why. An export is verified first."""
    from missionlog.cli.render import timeline

    is_file = Path(source).exists() or "/" in source or "." in source
    records = timeline.from_file(Path(source), _trusted(key)) if is_file else timeline.from_server(source)
    if records is None:
        sys.exit(1)
    records = timeline.until(records, at) if at else records
    if approvals:
        timeline.print_approvals(records, as_json)
    elif why is not None:
        timeline.print_causes(records, why, as_json)
    else:
        timeline.print_timeline(records, everything, as_json)


@app.command()
@ids.mission_id_argument
@options.at
@click.option("--rubric", metavar="TEXT|FILE", help="Judge the same evidence by this rubric.")
@click.option("--budget", help="Such as 2M.")
@click.option("--agent")
@click.option("--max-iterations", type=int)
@click.option("--changes", metavar="FILE", help="YAML or JSON of any settings, such as a rubric with checks.")
@options.as_json
def fork(
    mission: str,
    at: str | None,
    rubric: str | None,
    budget: str | None,
    agent: str | None,
    max_iterations: int | None,
    changes: str | None,
    as_json: bool,
) -> None:
    """Make a new mission that goes on from this one, now or as it was."""
    settings = Document.read(changes).validate(Fork).model_dump(mode="json", exclude_unset=True) if changes else {}
    criteria = None if rubric is None else criteria_from_argument(rubric)
    named = {"at": at, "rubric": criteria, "budget": budget, "agent": agent, "max_iterations": max_iterations}
    settings |= {name: value for name, value in named.items() if value is not None}
    with connect() as client:
        made = client.fork(mission_id(client, mission), **settings)
    if as_json:
        print_json(made)
    else:
        say(made.id)
        hint = "" if made.settled else f" `missionlog resume {made.id}` runs and follows it."
        print(plain(f"The fork is {made.status}.{hint}"), file=sys.stderr)


@app.command()
@ids.mission_id_argument
@options.reason
@options.as_json
def purge(mission: str, reason: str, as_json: bool) -> None:
    """Delete an ended mission's transcripts, artifacts and recorded files, for good."""
    with connect() as client:
        purged = client.purge(mission_id(client, mission), reason)
    if as_json:
        print_json(purged)
    else:
        say(f"Purged {purged.id}. Its events and its directory stay.")


@app.command()
@ids.mission_id_argument
@options.reason
@click.option(
    "--copies",
    type=click.Choice(get_args(Copies)),
    default="refuse",
    show_default=True,
    help="What to do if other missions, such as forks, hold its text.",
)
@options.as_json
def erase(mission: str, reason: str, copies: Copies, as_json: bool) -> None:
    """Remove all of an ended mission's text and files, for good."""
    with connect() as client:
        erased = client.erase(mission_id(client, mission), reason, copies=copies)
    if as_json:
        print_json(erased)
    else:
        say(f"Erased {', '.join([erased.id, *erased.copies_erased])}. Backups and a `workdir` are not touched.")


@app.command()
@click.option("--rotate", is_flag=True, help="Retire them all, and make a new one.")
@options.as_json
def keys(rotate: bool, as_json: bool) -> None:
    """List the public keys that sign exports."""
    with connect() as client:
        if rotate:
            client.rotate_keys()
        found = list(client.signing_keys())
    if as_json:
        return print_json(found)
    rows = [
        (key.public_key, day_and_time(key.added_at), day_and_time(key.retired_at) if key.retired_at else "")
        for key in found
    ]
    return print_table(("Public key", "Added", "Retired"), rows, "No keys.")


@app.command()
def rebuild() -> None:
    """Write the views anew from the log. A server may go on running."""
    from missionlog.cli.commands import upkeep

    if not upkeep.rebuild_views():
        sys.exit(1)


@app.command()
def compact() -> None:
    """Rewrite the SQLite store, to leave no trace of deleted rows. Commits wait meanwhile."""
    from missionlog.cli.commands import upkeep

    upkeep.compact_store()


@app.command()
@click.argument("file", type=click.Path(path_type=Path))
def backup(file: Path) -> None:
    """Copy the SQLite store to a new file. A server may go on running."""
    from missionlog.cli.commands import upkeep

    upkeep.back_up(file)
