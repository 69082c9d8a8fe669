"""The commands that show what a mission did to files, and that undo or commit it."""

import os
import re
import sys
from pathlib import Path

import click

from missionlog.agents.files import git
from missionlog.cli.commands import ids, options
from missionlog.cli.commands.group import Commands
from missionlog.cli.local.connection import Connection, connect, open_connection
from missionlog.cli.render import changes as render
from missionlog.cli.render.downloads import print_download
from missionlog.cli.render.terminal import console, print_json, print_table, say
from missionlog.contracts.files import GitPerson
from missionlog.domain.shared.errors import Invalid
from missionlog.domain.shared.wording import brief, counted

app = Commands()
one_task_option = click.option("--task", metavar="KEY", help="As this task left it, merged or not.")
file_path_argument = click.argument("path", help="In the mission's directory.")


@app.command()
@ids.latest_mission_argument
@one_task_option
@options.at
def diff(mission: str | None, task: str | None, at: str | None) -> None:
    """Show what a mission changed in files, as a patch for `git apply`."""
    with connect() as client:
        mission_id = ids.latest_mission(client, mission)
        patch = client.diff(mission_id, task, at, binary=not sys.stdout.isatty())
        if not print_download(patch, render.diff_style):
            undone = render.undone(client.mission(mission_id, at))
            console(stderr=True).print("No changes.", *undone, sep="\n", soft_wrap=True)


@app.command()
@ids.latest_mission_argument
@click.option("--task", metavar="KEY", help="Only this task's.")
@options.at
@click.option("--net", is_flag=True, help="Only one line for each file in the diff.")
@options.as_json
def changes(mission: str | None, task: str | None, at: str | None, net: bool, as_json: bool) -> None:
    """List every change to a file, with the task and the call that made it."""
    with connect() as client:
        found = list(client.changes(ids.latest_mission(client, mission), task, at, net=net))
    if as_json:
        return print_json(found)
    rows = [render.change_row(change) for change in found]
    return print_table(("Version", "Time", "By", "Tool", "State", "Change", "Path"), rows, "No changes.")


@app.command()
@ids.mission_id_argument
@file_path_argument
@one_task_option
@options.at
def cat(mission: str, path: str, task: str | None, at: str | None) -> None:
    """Print one of a mission's files, as the mission left it."""
    with open_connection() as connection:
        mission_id = ids.mission_id(connection.client, mission)
        print_download(connection.client.file(mission_id, _in_directory(connection, mission_id, path), task, at))


@app.command()
@ids.mission_id_argument
@file_path_argument
@one_task_option
@options.at
@options.as_json
def blame(mission: str, path: str, task: str | None, at: str | None, as_json: bool) -> None:
    """Show who changed each line of a file, and why."""
    with open_connection() as connection:
        mission_id = ids.mission_id(connection.client, mission)
        found = connection.client.blame(mission_id, _in_directory(connection, mission_id, path), task, at)
    return print_json(found) if as_json else say("\n".join(render.blame(found)))


@app.command(heading="Steer")
@ids.mission_id_argument
@click.option("--task", metavar="KEY", help="Only this task's changes.")
@click.option("--redo", is_flag=True, help="Take back the last undo instead.")
@options.as_json
def undo(mission: str, task: str | None, redo: bool, as_json: bool) -> None:
    """Take a mission's changes out of its directory, and keep your own edits."""
    with connect() as client:
        mission_id = ids.mission_id(client, mission)
        done = client.undo(mission_id, task, redo=redo)
    if as_json:
        return print_json(done)
    if done.version is None:
        return say("The files are like that already, so nothing was changed.")
    did = f"{'Put back' if redo else 'Undid'} the changes to {counted(done.changed, 'file')}"
    way_back = [] if redo else [f"To put them back: missionlog undo {mission_id} --redo"]
    return say("\n".join([did, *render.some_paths(done.paths, done.changed), *way_back]))


@app.command(heading="Steer")
@ids.mission_id_argument
@click.option("--branch", metavar="NAME", help="A new branch. Yours stays as it is.")
@options.as_json
def commit(mission: str, branch: str | None, as_json: bool) -> None:
    """Make one git commit of only a mission's changes."""
    with open_connection() as connection:
        mission_id = ids.mission_id(connection.client, mission)
        directory = _local_directory(connection, mission_id) or Path.cwd()
        author, committer = (_git_person(directory, role) for role in ("AUTHOR", "COMMITTER"))
        done = connection.client.commit(mission_id, branch, author=author, committer=committer)
    if as_json:
        return print_json(done)
    say(f"Committed as {done.commit[:12]}" + (f" on the new branch {done.branch}" if done.branch else ""))
    if done.left_out:
        say(f"Left out, as git ignores them or a nested repository has them: {brief(', '.join(done.left_out), 1000)}")
    return None


def _local_directory(connection: Connection, mission_id: str) -> Path | None:
    workdir = connection.client.mission(mission_id).workdir if connection.is_on_this_machine else None
    return Path(workdir).resolve() if workdir and os.path.isdir(workdir) else None


def _in_directory(connection: Connection, mission_id: str, path: str) -> str:
    """As in git, a path counts from the current directory if that is inside the mission's."""
    directory, place = _local_directory(connection, mission_id), Path(os.path.abspath(path))
    if directory and directory in place.parents and (os.path.isabs(path) or Path.cwd().is_relative_to(directory)):
        return str(place.relative_to(directory))
    return os.path.normpath(path)


def _git_person(directory: Path, role: str) -> GitPerson:
    """Who git takes this user to be. A server that does the work has another environment, and may be another user."""
    own = {name: value for name, value in os.environ.items() if re.match(rf"GIT_({role}_|CONFIG)|EMAIL$", name)}
    try:
        name, _, rest = git.line(directory, "var", f"GIT_{role}_IDENT", env=own).partition(" <")
    except git.GitError as error:
        cause = str(error).splitlines()[-1]
        raise Invalid(f"git cannot say who you are ({cause}); set user.name and user.email with `git config`") from None
    return GitPerson(name=name, email=rest.partition(">")[0])
