"""What a command says when it stops following a mission."""

from itertools import chain, islice
from pathlib import Path

from rich.console import Console

from missionlog.cli.local.connection import Connection
from missionlog.cli.local.driving import next_steps
from missionlog.cli.render import changes, views
from missionlog.cli.render.downloads import lines_of, styled_lines
from missionlog.cli.render.terminal import print_prose, styled
from missionlog.cli.run.notes import Notes
from missionlog.cli.run.questions import show_approval, show_proposals
from missionlog.client import Client
from missionlog.contracts.models import MissionView

DIFF_LINES = 300
DIFF_COLUMNS = 1000
MAX_ATTACHED_BYTES = 64 * 2**20


def report_ending(output: Console, mission: MissionView, client: Client) -> None:
    output.print("", views.overview(mission), sep="\n")
    if not mission.purged:
        _show_start_of_diff(output, mission, client)
    print_prose(output, *views.outcome(mission), *changes.summary(client, mission))
    if mission.workdir and not _is_current_directory(mission.workdir):
        output.print(styled(f"Working directory: {mission.workdir}"), soft_wrap=True)


def _is_current_directory(path: str) -> bool:
    try:
        return Path(path) == Path.cwd()
    except FileNotFoundError:  # the current one has been deleted, perhaps by a task that made it anew
        return False


def diff_fields(mission: MissionView, client: Client, notes: Notes) -> dict[str, str]:
    """What `--json` attaches to a mission that is over. A very large diff is only in the file."""
    if not mission.settled or mission.purged or not mission.workdir:
        return {}
    file = notes.save_patch(client.diff(mission.id, binary=False))
    if file.stat().st_size > MAX_ATTACHED_BYTES:
        return {"diff_file": str(file)}
    return {"diff": file.read_bytes().decode(errors="replace"), "diff_file": str(file)}


def report_standstill(output: Console, mission: MissionView, connection: Connection, was_asked: bool) -> None:
    output.print("", views.overview(mission, with_activity=False), sep="\n")
    if not was_asked:
        show_proposals(output, mission)
        for approval in connection.client.approvals(mission.id, "pending"):
            output.print()
            show_approval(output, approval)
    if steps := next_steps(connection, mission):
        print_prose(output, styled("\n".join(["", *steps])))


def _show_start_of_diff(output: Console, mission: MissionView, client: Client) -> None:
    every = chain.from_iterable(lines_of(client.diff(mission.id, binary=False)))
    if lines := [line[:DIFF_COLUMNS] for line in islice(every, DIFF_LINES + 1)]:
        output.print("", styled_lines(lines[:DIFF_LINES], changes.diff_style), sep="\n", soft_wrap=True)
    if len(lines) > DIFF_LINES:
        output.print(styled(f"… These are the first {DIFF_LINES} lines of the diff.", "dim"))
