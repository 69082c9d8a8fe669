"""The commands that steer a mission, or answer it. Each says what it did, and what is still needed."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

import typer

from missionlog.cli.commands import ids
from missionlog.cli.commands.options import AsJson, Metadata, Reason, metadata_filter
from missionlog.cli.local.connection import Connection, connect, open_connection
from missionlog.cli.local.driving import is_driven, next_steps
from missionlog.cli.render.terminal import plain, print_json, say
from missionlog.cli.render.views import spend
from missionlog.cli.run import plans
from missionlog.client import Client
from missionlog.contracts.models import ApprovalView, Cancelled, MissionView
from missionlog.domain.mission.spec import TaskSpec
from missionlog.domain.shared.errors import Invalid

app = typer.Typer()
SETTLING_S = 2
Key = Annotated[str, typer.Argument(metavar="TASK", help="The task's key.")]
ApprovalId = Annotated[str, typer.Argument(metavar="APPROVAL", help="Its id, from `missionlog approvals`.")]


def _apply(given: str | None, command: Callable[[Client, str], MissionView], done: str, as_json: bool) -> None:
    with open_connection() as connection:
        mission = command(connection.client, ids.active_mission(connection.client, given))
        if mission.result and not is_driven(connection, mission.id):
            with suppress(TimeoutError):  # it settles once this engine has seen that a killed one holds its jobs
                mission = connection.client.wait(mission.id, lambda now: now.settled, SETTLING_S)
        _tell(connection, mission, done, mission if as_json else None)


def _tell(connection: Connection, mission: MissionView, done: str, answer: MissionView | ApprovalView | None) -> None:
    if answer:
        print_json(answer)
    status = f"has ended as {mission.status}" if mission.result else f"is {mission.status}"
    lines = [f"{done} “{mission.title}” {status} ({spend(mission)}).", *next_steps(connection, mission)]
    print(plain("\n".join(lines)), file=sys.stderr if answer else sys.stdout)


@app.command()
def pause(mission: ids.ActiveMission = None, reason: Reason = "", as_json: AsJson = False) -> None:
    """Start nothing new. Running tasks finish."""
    _apply(mission, lambda client, id: client.pause(id, reason), "Running tasks will finish.", as_json)


@app.command()
def cancel(
    mission: Annotated[str | None, typer.Argument(metavar="ID", help="The mission.")] = None,
    metadata: Metadata = None,
    cascade: Annotated[bool, typer.Option("--cascade", help="Interrupt running tasks, too.")] = False,
    reason: Reason = "",
    as_json: AsJson = False,
) -> None:
    """End a mission, or all that have some metadata. Running tasks finish, unless --cascade is given."""
    if (mission is None) == (metadata is None):
        raise Invalid("give either a mission's id, or --metadata KEY=VALUE")
    if mission is not None:
        return _apply(mission, lambda client, id: client.cancel(id, reason, cascade=cascade), "Done.", as_json)
    with connect() as client:
        cancelled = client.cancel_missions(metadata_filter(metadata), reason, cascade=cascade)
    if as_json:
        return print_json(Cancelled(cancelled=cancelled))
    return say("\n".join(f"Cancelled {each}." for each in cancelled) or "No active mission fits.")


@app.command()
def budget(
    mission: ids.MissionId,
    count: Annotated[str | None, typer.Argument(metavar="COUNT", help="In all: 2M (tokens), '$5' or none.")] = None,
    max_iterations: Annotated[int | None, typer.Option(metavar="N", help="It can only be raised.")] = None,
    as_json: AsJson = False,
) -> None:
    """Change the budget or the number of iterations."""
    if (count is None) == (max_iterations is None):
        raise Invalid("give either a count, such as 2M or none, or --max-iterations")
    if max_iterations is None:
        _apply(mission, lambda client, id: client.set_budget(id, count), "The budget is set.", as_json)
    else:
        done = f"Up to {max_iterations} iterations."
        _apply(mission, lambda client, id: client.set_max_iterations(id, max_iterations), done, as_json)


@app.command()
def steer(mission: ids.MissionId, text: str, as_json: AsJson = False) -> None:
    """Tell running and later work something."""
    _apply(mission, lambda client, id: client.steer(id, text), "Running and later work will get this.", as_json)


@app.command()
def signal(
    mission: ids.MissionId,
    name: str,
    data: Annotated[str, typer.Option(metavar="JSON", help="Given to the tasks that wait for it.")] = "null",
    as_json: AsJson = False,
) -> None:
    """Send a signal that tasks wait for. It stays set."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"""--data is not JSON ({error}); write text as '"text"'""") from None
    _apply(mission, lambda client, id: client.signal(id, name, value), f"Sent {name}.", as_json)


@app.command(rich_help_panel="Answer")
def allow_host(
    mission: ids.MissionId,
    host: Annotated[str, typer.Argument(metavar="HOST[:PORT]", help="Such as example.org or 10.0.0.5:8080.")],
    as_json: AsJson = False,
) -> None:
    """Let the mission's commands reach one more host, from now on."""
    _apply(mission, lambda client, id: client.allow_host(id, host), f"Commands may now reach {host}.", as_json)


@app.command(rich_help_panel="Answer")
def accept(mission: ids.ActiveMission = None, as_json: AsJson = False) -> None:
    """Accept a proposed rubric. `missionlog show` has it beside the present one."""
    _apply(mission, Client.accept_rubric, "The proposed rubric is now the rubric.", as_json)


@app.command(rich_help_panel="Answer")
def reject(mission: ids.MissionId, reason: Reason = "", as_json: AsJson = False) -> None:
    """Reject a proposed rubric, which ends the mission. `resume` keeps the present rubric and goes on."""
    _apply(mission, lambda client, id: client.reject_rubric(id, reason), "Rejected.", as_json)


@app.command(rich_help_panel="Answer")
def launch(
    mission: ids.ActiveMission = None,
    single_agent: Annotated[bool, typer.Option("--single-agent", help="Give it all to one agent instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Launch a proposed plan."""
    _apply(mission, lambda client, id: client.launch(id, single_agent=single_agent), "Launched.", as_json)


@app.command(rich_help_panel="Answer")
def plan(
    mission: ids.MissionId,
    file: Annotated[str | None, typer.Argument(metavar="FILE", help="The plan to put in its place.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a proposed plan as YAML, or replace it with an edited one."""
    if file is not None:
        tasks = plans.read(file)
        _apply(mission, lambda client, id: client.replace_plan(id, tasks), "The plan is replaced.", as_json)
        return
    with connect() as client:
        proposed = client.mission(ids.mission_id(client, mission))
    written = plans.as_yaml(proposed)
    if as_json:
        print_json(proposed.proposal)
    else:
        say(written.rstrip("\n"))


@app.command()
def add_task(
    mission: ids.MissionId,
    key: Key,
    prompt: Annotated[str, typer.Argument(metavar="PROMPT", help="What an agent is to do.")] = "",
    run: Annotated[str | None, typer.Option(metavar="COMMAND", help="A command to run instead.")] = None,
    after: Annotated[list[str] | None, typer.Option(metavar="TASK", help="A dependency. Repeatable.")] = None,
    as_json: AsJson = False,
) -> None:
    """Add a task."""
    if not prompt.strip() and run is None:
        raise Invalid("give the task a prompt, or a command with --run")
    task = TaskSpec(key=key, prompt=prompt, run=run, depends_on=tuple(after or ()))
    _apply(mission, lambda client, id: client.add_task(id, task), f"Added {key}.", as_json)


@app.command()
def redirect(mission: ids.MissionId, key: Key, directive: str, as_json: AsJson = False) -> None:
    """Give one task a new directive, which it takes at its next checkpoint."""
    _apply(mission, lambda client, id: client.redirect(id, key, directive), f"Redirected {key}.", as_json)


@app.command()
def stop(mission: ids.MissionId, key: Key, reason: Reason = "", as_json: AsJson = False) -> None:
    """Stop one task. Those that depend on it are skipped."""
    _apply(mission, lambda client, id: client.stop_task(id, key, reason), f"Stopped {key}.", as_json)


@app.command(rich_help_panel="Answer")
def approve(approval: ApprovalId, reason: Reason = "", as_json: AsJson = False) -> None:
    """Let a tool call run, with exactly the payload that `missionlog approvals` shows."""
    _decide(approval, Client.approve, reason, as_json)


@app.command(rich_help_panel="Answer")
def deny(approval: ApprovalId, reason: Reason = "", as_json: AsJson = False) -> None:
    """Refuse a tool call. The agent is told the reason."""
    _decide(approval, Client.deny, reason, as_json)


def _decide(given: str, decision: Callable[[Client, str, str], ApprovalView], reason: str, as_json: bool) -> None:
    with open_connection() as connection:
        client = connection.client
        decided = decision(client, ids.approval_id(client, given), reason)
        done = f"The call of {decided.tool} is {decided.status}."
        _tell(connection, client.mission(decided.mission_id), done, decided if as_json else None)
