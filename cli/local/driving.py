"""Whether some process runs a mission, and what to tell a person when none does."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

from missionlog.cli.local.connection import Connection
from missionlog.cli.render import views
from missionlog.cli.render.terminal import Exit, dashboard_address
from missionlog.cli.run.notes import Notes
from missionlog.cli.run.questions import answering_commands, question_of
from missionlog.client import ApiError
from missionlog.contracts.models import MissionView


@contextmanager
def unless_too_late() -> Iterator[None]:
    """For a command that the mission may have made pointless by now, as by ending."""
    try:
        yield
    except ApiError as error:
        if error.status != 409:
            raise


@contextmanager
def driving(connection: Connection, mission: MissionView) -> Iterator[None]:
    """Have the command's own engine run the mission, and let other commands know."""
    if not connection.is_own:
        yield
        return
    with unless_too_late():  # any command makes the engine adopt the mission, and this one changes nothing
        connection.client.set_max_iterations(mission.id, mission.max_iterations)
    with Notes(connection.location, mission.id).driving(connection.client.url):
        yield


def is_driven(connection: Connection, mission_id: str) -> bool:
    return not connection.is_own or Notes(connection.location, mission_id).driver() is not None


def exit_code(mission: MissionView) -> Exit:
    if not mission.result:
        return Exit.WAITS
    return Exit.SUCCESS if mission.status in ("satisfied", "completed") else Exit.OTHER_ENDING


def next_steps(connection: Connection, mission: MissionView) -> list[str]:
    """What a person must do for an active mission to get any further."""
    if mission.result:
        return []
    stands_still = not is_driven(connection, mission.id)
    go_on = f"\n  missionlog resume {mission.id}"
    if mission.pause_reason == "user" and not mission.open_approvals:
        return [f"Go on with:{go_on}"]
    if question_of(mission):
        lines = [*views.waits(mission), "To answer:", *answering_commands(mission)]
        return lines + [f"Then go on with:{go_on}"] * (stands_still and not mission.pause_reason)
    return [f"No process is running it now. Go on with:{go_on}"] * stands_still


def print_dashboard(connection: Connection, output: Console, mission_id: str) -> None:
    url = connection.client.url
    if connection.is_own and not connection.works:
        url = Notes(connection.location, mission_id).driver() or ""
    if url:
        output.print(f"Dashboard: {dashboard_address(url, connection.token, output, mission_id)}", soft_wrap=True)
