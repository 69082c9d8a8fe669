"""The commands that steer a mission, or answer it. Each says what it did, and what is still needed."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress

import click

from missionlog.cli.commands import ids, options
from missionlog.cli.commands.group import Commands
from missionlog.cli.commands.options import metadata_filter
from missionlog.cli.local.connection import Connection, connect, open_connection
from missionlog.cli.local.driving import is_driven, next_steps
from missionlog.cli.render.terminal import plain, print_json, say
from missionlog.cli.render.views import spend
from missionlog.cli.run import plans
from missionlog.client import Client
from missionlog.contracts.models import ApprovalView, Cancelled, MissionView
from missionlog.domain.mission.spec import TaskSpec
from missionlog.domain.shared.errors import Invalid

app = Commands()
SETTLING_S = 2
key_argument = click.argument("key", metavar="TASK", help="The task's key.")
approval_id_argument = click.argument("approval", help="Its id, from `missionlog approvals`.")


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
@ids.active_mission_argument
@options.reason
@options.as_json
def pause(mission: str | None, reason: str, as_json: bool) -> None:
    """Start nothing new. Running tasks finish."""
    _apply(mission, lambda client, id: client.pause(id, reason), "Running tasks will finish.", as_json)


@app.command()
@click.argument("mission", metavar="[ID]", required=False, help="The mission.")
@options.metadata
@click.option("--cascade", is_flag=True, help="Interrupt running tasks, too.")
@options.reason
@options.as_json
def cancel(mission: str | None, metadata: tuple[str, ...], cascade: bool, reason: str, as_json: bool) -> None:
    """End a mission, or all that have some metadata. Running tasks finish, unless --cascade is given."""
    if (mission is None) != bool(metadata):
        raise Invalid("give either a mission's id, or --metadata KEY=VALUE")
    if mission is not None:
        return _apply(mission, lambda client, id: client.cancel(id, reason, cascade=cascade), "Done.", as_json)
    with connect() as client:
        cancelled = client.cancel_missions(metadata_filter(metadata), reason, cascade=cascade)
    if as_json:
        return print_json(Cancelled(cancelled=cancelled))
    return say("\n".join(f"Cancelled {each}." for each in cancelled) or "No active mission fits.")


@app.command()
@ids.mission_id_argument
@click.argument("count", required=False, help="In all: 2M (tokens), '$5' or none.")
@click.option("--max-iterations", type=int, metavar="N", help="It can only be raised.")
@options.as_json
def budget(mission: str, count: str | None, max_iterations: int | None, as_json: bool) -> None:
    """Change the budget or the number of iterations."""
    if (count is None) == (max_iterations is None):
        raise Invalid("give either a count, such as 2M or none, or --max-iterations")
    if max_iterations is None:
        _apply(mission, lambda client, id: client.set_budget(id, count), "The budget is set.", as_json)
    else:
        done = f"Up to {max_iterations} iterations."
        _apply(mission, lambda client, id: client.set_max_iterations(id, max_iterations), done, as_json)


@app.command()
@ids.mission_id_argument
@click.argument("text")
@options.as_json
def steer(mission: str, text: str, as_json: bool) -> None:
    """Tell running and later work something."""
    _apply(mission, lambda client, id: client.steer(id, text), "Running and later work will get this.", as_json)


@app.command()
@ids.mission_id_argument
@click.argument("name")
@click.option("--data", default="null", show_default=True, metavar="JSON", help="Given to the tasks that wait for it.")
@options.as_json
def signal(mission: str, name: str, data: str, as_json: bool) -> None:
    """Send a signal that tasks wait for. It stays set."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"""--data is not JSON ({error}); write text as '"text"'""") from None
    _apply(mission, lambda client, id: client.signal(id, name, value), f"Sent {name}.", as_json)


@app.command(heading="Answer")
@ids.mission_id_argument
@click.argument("host", metavar="HOST[:PORT]", help="Such as example.org or 10.0.0.5:8080.")
@options.as_json
def allow_host(mission: str, host: str, as_json: bool) -> None:
    """Let the mission's commands reach one more host, from now on."""
    _apply(mission, lambda client, id: client.allow_host(id, host), f"Commands may now reach {host}.", as_json)


@app.command(heading="Answer")
@ids.active_mission_argument
@options.as_json
def accept(mission: str | None, as_json: bool) -> None:
    """Accept a proposed rubric. `missionlog show` has it beside the present one."""
    _apply(mission, Client.accept_rubric, "The proposed rubric is now the rubric.", as_json)


@app.command(heading="Answer")
@ids.mission_id_argument
@options.reason
@options.as_json
def reject(mission: str, reason: str, as_json: bool) -> None:
    """Reject a proposed rubric, which ends the mission. `resume` keeps the present rubric and goes on."""
    _apply(mission, lambda client, id: client.reject_rubric(id, reason), "Rejected.", as_json)


@app.command(heading="Answer")
@ids.active_mission_argument
@click.option("--single-agent", is_flag=True, help="Give it all to one agent instead.")
@options.as_json
def launch(mission: str | None, single_agent: bool, as_json: bool) -> None:
    """Launch a proposed plan."""
    _apply(mission, lambda client, id: client.launch(id, single_agent=single_agent), "Launched.", as_json)


@app.command(heading="Answer")
@ids.mission_id_argument
@click.argument("file", required=False, help="The plan to put in its place.")
@options.as_json
def plan(mission: str, file: str | None, as_json: bool) -> None:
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
@ids.mission_id_argument
@key_argument
@click.argument("prompt", default="", help="What an agent is to do.")
@click.option("--run", metavar="COMMAND", help="A command to run instead.")
@click.option("--after", multiple=True, metavar="TASK", help="A dependency. Repeatable.")
@options.as_json
def add_task(mission: str, key: str, prompt: str, run: str | None, after: tuple[str, ...], as_json: bool) -> None:
    """Add a task."""
    if not prompt.strip() and run is None:
        raise Invalid("give the task a prompt, or a command with --run")
    task = TaskSpec(key=key, prompt=prompt, run=run, depends_on=after)
    _apply(mission, lambda client, id: client.add_task(id, task), f"Added {key}.", as_json)


@app.command()
@ids.mission_id_argument
@key_argument
@click.argument("directive")
@options.as_json
def redirect(mission: str, key: str, directive: str, as_json: bool) -> None:
    """Give one task a new directive, which it takes at its next checkpoint."""
    _apply(mission, lambda client, id: client.redirect(id, key, directive), f"Redirected {key}.", as_json)


@app.command()
@ids.mission_id_argument
@key_argument
@options.reason
@options.as_json
def stop(mission: str, key: str, reason: str, as_json: bool) -> None:
    """Stop one task. Those that depend on it are skipped."""
    _apply(mission, lambda client, id: client.stop_task(id, key, reason), f"Stopped {key}.", as_json)


@app.command(heading="Answer")
@approval_id_argument
@options.reason
@options.as_json
def approve(approval: str, reason: str, as_json: bool) -> None:
    """Let a tool call run, with exactly the payload that `missionlog approvals` shows."""
    _decide(approval, Client.approve, reason, as_json)


@app.command(heading="Answer")
@approval_id_argument
@options.reason
@options.as_json
def deny(approval: str, reason: str, as_json: bool) -> None:
    """Refuse a tool call. The agent is told the reason."""
    _decide(approval, Client.deny, reason, as_json)


def _decide(given: str, decision: Callable[[Client, str, str], ApprovalView], reason: str, as_json: bool) -> None:
    with open_connection() as connection:
        client = connection.client
        decided = decision(client, ids.approval_id(client, given), reason)
        done = f"The call of {decided.tool} is {decided.status}."
        _tell(connection, client.mission(decided.mission_id), done, decided if as_json else None)
