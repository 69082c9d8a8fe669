"""What a command says when it stops following a mission."""

from pathlib import Path

from rich.console import Console

from missionlog.agents.files.git import GitError
from missionlog.cli.local.connection import Connection
from missionlog.cli.local.driving import next_steps
from missionlog.cli.render import views
from missionlog.cli.render.terminal import print_prose, styled
from missionlog.cli.run.notes import Notes
from missionlog.cli.run.questions import show_approval, show_proposals
from missionlog.contracts.models import MissionView
from missionlog.store.errors import HostFault

DIFF_LINES = 300
DIFF_COLUMNS = 1000


def report_ending(output: Console, mission: MissionView, notes: Notes) -> dict[str, str]:
    """Gives the fields that are attached to the mission's JSON."""
    output.print("", views.overview(mission), sep="\n")
    attached = _show_changes(output, mission, notes)
    print_prose(output, *views.outcome(mission))
    if mission.workdir and Path(mission.workdir) != Path.cwd():
        output.print(styled(f"Working directory: {mission.workdir}"), soft_wrap=True)
    return attached


def report_standstill(output: Console, mission: MissionView, connection: Connection, was_asked: bool) -> None:
    output.print("", views.overview(mission, with_activity=False), sep="\n")
    if not was_asked:
        show_proposals(output, mission)
        for approval in connection.client.approvals(mission.id, "pending"):
            output.print()
            show_approval(output, approval)
    if steps := next_steps(connection, mission):
        print_prose(output, styled("\n".join(["", *steps])))


def _show_changes(output: Console, mission: MissionView, notes: Notes) -> dict[str, str]:
    try:
        file = notes.patch(mission.workdir) if mission.settled else None
    except (GitError, HostFault) as error:  # the outcome stands without it
        print_prose(output, styled(f"\nThere is no diff, as {error}", "yellow"))
        return {}
    if not file:
        return {}
    if patch := file.read_bytes().decode():
        lines = patch.removesuffix("\n").split("\n")
        output.print("", views.diff(line[:DIFF_COLUMNS] for line in lines[:DIFF_LINES]), sep="\n", soft_wrap=True)
        more = f"… and {len(lines) - DIFF_LINES:,} more lines. " if len(lines) > DIFF_LINES else ""
        output.print(styled(f"\n{more}The diff is saved in {file}"), soft_wrap=True)
    return {"diff": patch, "diff_file": str(file)}
