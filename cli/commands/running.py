"""The commands that run a mission and follow it."""

import os
import subprocess
import sys
import time

import click

from missionlog.cli.commands import ids, options
from missionlog.cli.commands.group import Commands
from missionlog.cli.local.connection import Connection, open_connection
from missionlog.cli.local.driving import is_driven, next_steps, print_dashboard, unless_too_late
from missionlog.cli.render.terminal import console, print_json, print_prose, styled
from missionlog.cli.run.arguments import mission_from_arguments, with_options
from missionlog.cli.run.following import MissionWatcher, catching_signals
from missionlog.cli.run.notes import Notes
from missionlog.cli.run.starting import StartedMission, start, start_continuation
from missionlog.contracts.models import MissionView
from missionlog.domain.shared.errors import Invalid

app = Commands()
detach_option = click.option("--detach", is_flag=True, help="Return at once, and leave it running.")
checks_option = click.option("--check", multiple=True, metavar="COMMAND", help="It must exit 0. Repeatable.")
unchanged_option = click.option(
    "--unchanged", multiple=True, metavar="GLOB", help="Files that must stay as they are. Repeatable."
)
may_change_option = click.option(
    "--may-change", multiple=True, metavar="GLOB", help="Tests or settings that are part of the work. Repeatable."
)
env_option = click.option(
    "--env", multiple=True, metavar="NAME", help="A variable to pass on to the checks. Repeatable."
)
rubric_option = click.option(
    "--rubric", multiple=True, metavar="TEXT|FILE", help="What a model judges the work by. Repeatable."
)
no_review_option = click.option("--no-review", is_flag=True, help="Let no model read the changes once the checks pass.")
budget_option = click.option("--budget", metavar="COUNT", help="Tokens, such as 2M, or money, such as '$5'.")
agent_option = click.option("--agent", metavar="NAME", help="The agent profile.")
model_option = click.option("--model", metavar="NAME", help="One model for every role.")
propose_option = click.option("--propose", is_flag=True, help="Show the plan before anything runs.")
no_sandbox_option = click.option("--no-sandbox", is_flag=True, help="Let commands reach all that you can.")
allow_host_option = click.option(
    "--allow-host", multiple=True, metavar="HOST[:PORT]", help="A host that commands may reach. Repeatable."
)
web_option = click.option("--web/--no-web", default=None, help="Let workers search and read the web.")
_RECENT_EVENTS = 60


@app.command(context_settings={"allow_extra_args": True})
@click.argument("target", metavar="GOAL_OR_FILE", help="A goal, or YAML, JSON or /mission text.")
@checks_option
@unchanged_option
@may_change_option
@env_option
@click.option("--setup", metavar="COMMAND", help="Installs what the project needs.")
@rubric_option
@no_review_option
@budget_option
@click.option("--max-iterations", type=int, metavar="N", help="Default: 20.")
@agent_option
@model_option
@propose_option
@click.option("--workdir", metavar="DIR", help="Where to work. Default: here.")
@click.option("--worktree", is_flag=True, help="Work in a new git worktree, from HEAD.")
@allow_host_option
@web_option
@no_sandbox_option
@detach_option
@options.as_json
@click.pass_context
def run(
    context: click.Context,
    target: str,
    check: tuple[str, ...],
    unchanged: tuple[str, ...],
    may_change: tuple[str, ...],
    env: tuple[str, ...],
    setup: str | None,
    rubric: tuple[str, ...],
    no_review: bool,
    budget: str | None,
    max_iterations: int | None,
    agent: str | None,
    model: str | None,
    propose: bool,
    workdir: str | None,
    worktree: bool,
    allow_host: tuple[str, ...],
    web: bool | None,
    no_sandbox: bool,
    detach: bool,
    as_json: bool,
) -> None:
    """Run a goal or a mission file, and follow it to its verdict.

    Ctrl-C pauses it. The same command, or `missionlog resume`, goes on, also after a crash.

    Exits 0 for satisfied or completed, 1 for another ending, 2 for bad input, and 3 when the mission waits for a
    person.
    """
    _must_have_no_stray_word(context)
    if workdir is not None and worktree:
        raise Invalid("give --workdir or --worktree, not both")
    spec = mission_from_arguments(
        target,
        rubric=rubric,
        checks=check,
        unchanged=unchanged,
        may_change=may_change,
        env=env,
        review=False if no_review else None,
        budget=budget,
        max_iterations=max_iterations,
        agent=agent,
        model=model,
        propose=propose or None,
        web=web,
        setup=setup,
        workdir=workdir and os.path.realpath(os.path.expanduser(workdir)),
        hosts=allow_host,
        sandbox=False if no_sandbox else None,
    )
    with (
        open_connection(works=not detach) as connection,
        catching_signals() as signals,
        start(connection, spec, worktree) as started,
    ):
        code = _follow(MissionWatcher(connection, signals, as_json=as_json), connection, started, detach, as_json)
    sys.exit(code)


@app.command("continue", context_settings={"allow_extra_args": True})
@ids.mission_id_argument
@click.argument("goal", help="What to do next.")
@checks_option
@unchanged_option
@may_change_option
@env_option
@rubric_option
@no_review_option
@budget_option
@click.option("--max-iterations", type=int, metavar="N", help="Default: as before.")
@agent_option
@model_option
@propose_option
@web_option
@no_sandbox_option
@detach_option
@options.as_json
@click.pass_context
def continue_(
    context: click.Context,
    mission: str,
    goal: str,
    check: tuple[str, ...],
    unchanged: tuple[str, ...],
    may_change: tuple[str, ...],
    env: tuple[str, ...],
    rubric: tuple[str, ...],
    no_review: bool,
    budget: str | None,
    max_iterations: int | None,
    agent: str | None,
    model: str | None,
    propose: bool,
    web: bool | None,
    no_sandbox: bool,
    detach: bool,
    as_json: bool,
) -> None:
    """Go on from an ended mission, with a new goal.

    The new mission has the same files, checks and settings, and is told what the earlier one did. Criteria are added
    to its checks. It is followed, and exits, as with `run`.
    """
    _must_have_no_stray_word(context)
    with open_connection(works=not detach) as connection, catching_signals() as signals:
        earlier = connection.client.mission(ids.mission_id(connection.client, mission))
        # The server keeps the checks by itself. They are sent again only for these two options to change them.
        kept = [each.model_dump(exclude_none=True) for each in earlier.rubric if each.check and (may_change or env)]
        changes = with_options(
            {"goal": goal, "rubric": kept},
            rubric=rubric,
            checks=check,
            unchanged=unchanged,
            may_change=may_change,
            env=env,
            review=False if no_review else None,
            budget=budget,
            max_iterations=max_iterations,
            agent=agent,
            model=model,
            propose=propose or None,
            web=web,
            sandbox=False if no_sandbox else None,
        )
        with start_continuation(connection, earlier.id, changes) as started:
            code = _follow(MissionWatcher(connection, signals, as_json=as_json), connection, started, detach, as_json)
    sys.exit(code)


def _must_have_no_stray_word(context: click.Context) -> None:
    if context.args:
        raise Invalid(f"{context.args[0]!r} is a word too many; put the goal, and each command or glob, in quotes")


def _follow(
    watcher: MissionWatcher, connection: Connection, started: StartedMission, detach: bool, as_json: bool
) -> int:
    """Gives the exit code."""
    mission, unfinished, is_new = started
    earlier = "" if is_new else ", which this command started earlier"
    watcher.output.print(f"Mission {mission.id}{earlier}", soft_wrap=True)
    if mission.pause_reason in ("user", "provider"):  # running it again is the answer to either
        with unless_too_late():
            mission = connection.client.resume(mission.id)
    if detach:
        unfinished.discard()
        _detach(connection, mission, as_json)
        return 0
    code = watcher.follow(mission, after=0 if is_new else _recent(mission))
    if connection.client.mission(mission.id).settled:
        unfinished.discard()
    return code


@app.command(heading="Steer")
@ids.active_mission_argument
@options.reason
@detach_option
@options.as_json
def resume(mission: str | None, reason: str, detach: bool, as_json: bool) -> None:
    """Go on with a paused or interrupted mission.

    If no server or other command is running it, this one does, as `run` would.
    """
    with open_connection() as connection:
        mission_id = ids.active_mission(connection.client, mission)
        version = (before := connection.client.mission(mission_id)).version
        # One that has ended may still be owed its summary.
        resumed = before if before.result and not before.settled else connection.client.resume(mission_id, reason)
        if detach or is_driven(connection, mission_id):
            _detach(connection, resumed, as_json)
            return
    with open_connection(works=True) as connection, catching_signals() as signals:
        code = MissionWatcher(connection, signals, as_json=as_json).follow(resumed, after=version)
    sys.exit(code)


@app.command(heading="Look")
@ids.latest_mission_argument
@options.as_json
def watch(mission: str | None, as_json: bool) -> None:
    """Follow a mission live, and answer what it asks. Ctrl-C leaves it running. Exits as `run` does."""
    with open_connection() as connection, catching_signals() as signals:
        shown = connection.client.mission(ids.latest_mission(connection.client, mission))
        code = MissionWatcher(connection, signals, as_json=as_json, watches=True).follow(shown, after=_recent(shown))
    sys.exit(code)


@app.command(hidden=True)
@click.argument("mission_id")
def drive(mission_id: str) -> None:
    """The process that `--detach` leaves behind."""
    with open_connection(works=True) as connection, catching_signals() as signals:
        MissionWatcher(connection, signals, stays=True).follow(connection.client.mission(mission_id))


def _recent(mission: MissionView) -> int:
    return max(0, mission.version - _RECENT_EVENTS)


def _detach(connection: Connection, mission: MissionView, as_json: bool) -> None:
    if not is_driven(connection, mission.id):
        _start_driver(Notes(connection.location, mission.id), mission.id, str(connection.location.home))
    output = console(stderr=as_json)
    print_dashboard(connection, output, mission.id)
    follow = f"It runs in the background. Follow it with:\n  missionlog watch {mission.id}"
    steps = next_steps(connection, mission) if mission.pause_reason else []
    print_prose(output, styled("\n".join(steps or [follow])))
    if as_json:
        print_json(mission)


def _start_driver(notes: Notes, mission_id: str, home: str) -> None:
    # -P keeps the current directory, where a mission's agents write, off the module path.
    command = [sys.executable, "-P", "-m", "missionlog.cli", "drive", mission_id]
    with notes.log.open("a") as log:
        driver = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=os.environ | {"MISSIONLOG_HOME": home},
            start_new_session=True,
        )
    while not notes.driver() and driver.poll() is None:
        time.sleep(0.05)
    if driver.returncode:
        raise Invalid(f"the background process failed; see {notes.log}, then `missionlog resume {mission_id}`")
