"""Starting the mission that `run` asks for, once, and only if it can work."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from missionlog.agents.environment import sandbox
from missionlog.agents.files import git
from missionlog.cli.local.connection import Connection, database_id
from missionlog.cli.render.terminal import plain
from missionlog.cli.run.notes import Notes
from missionlog.cli.run.unfinished import UnfinishedRun, take_unfinished_run
from missionlog.cli.run.worktree import Worktree
from missionlog.client import ApiError
from missionlog.contracts.models import MissionView
from missionlog.domain.mission.rules import lifecycle
from missionlog.domain.mission.spec import MissionSpec
from missionlog.domain.shared.access import Actor
from missionlog.domain.shared.errors import Invalid, Refusal


class StartedMission(NamedTuple):
    mission: MissionView
    unfinished: UnfinishedRun
    is_new: bool


def must_have_model(connection: Connection) -> None:
    if connection.has_model is False:
        where = "" if connection.is_own else " for `missionlog serve` and start it again"
        raise Invalid(
            f"this needs a model, and no key is set: set ANTHROPIC_API_KEY{where} (or ANTHROPIC_BASE_URL, for a local "
            "model). A mission of shell tasks and checks needs neither"
        )


def _must_be_able_to_work(connection: Connection, spec: MissionSpec, actor: Actor) -> None:
    spec = lifecycle.admit(spec, connection.client.agent(spec.agent), actor)
    if lifecycle.needs_model(spec):
        must_have_model(connection)
    if sandbox.is_needed(spec) and connection.is_on_this_machine and (why := sandbox.unavailable()):
        raise Invalid(why)


@contextmanager
def start(connection: Connection, spec: MissionSpec, in_worktree: bool) -> Iterator[StartedMission]:
    """The mission that the same command left unfinished, or else a new one."""
    who = connection.client.whoami()
    if (
        who.host_admin
        and connection.is_on_this_machine
        and not spec.research
        and "workdir" not in spec.model_fields_set
    ):
        spec = spec.model_copy(update={"workdir": os.getcwd()})
    _must_be_able_to_work(connection, spec, Actor(who.name, who.workspace, who.role))
    settings = connection.settings
    command = repr((settings.url or database_id(settings), who.workspace, in_worktree, spec.model_dump_json()))
    while True:
        with take_unfinished_run(settings.home / "tickets", command) as unfinished:
            if not unfinished.mission_id:
                yield StartedMission(
                    _start_anew(connection, spec, in_worktree, unfinished), unfinished, unfinished.is_new
                )
                return
            if mission := _mission_to_go_on_with(connection, unfinished.mission_id):
                yield StartedMission(mission, unfinished, is_new=False)
                return
            unfinished.discard()


def _mission_to_go_on_with(connection: Connection, mission_id: str) -> MissionView | None:
    """One that ended just as its command was killed counts too, since nobody has been told of the outcome."""
    try:
        mission = connection.client.mission(mission_id)
    except ApiError as error:
        if error.status != 404:
            raise
        return None
    is_known_to_be_over = mission.status == "cancelled" or (
        mission.settled and Notes(connection.settings, mission_id).was_left_in_order
    )
    return None if is_known_to_be_over else mission


def _start_anew(connection: Connection, spec: MissionSpec, in_worktree: bool, unfinished: UnfinishedRun) -> MissionView:
    worktree = Worktree(spec.workdir, connection.settings.home, unfinished.key) if in_worktree else None
    try:
        if worktree:
            workdir = worktree.make()
            checkout = git.top_level(Path(spec.workdir or ""))
            spec = spec.model_copy(update={"workdir": str(workdir), "checkout": str(checkout)})
        tree = (
            _snapshot(Path(spec.workdir), connection.settings.home)
            if spec.workdir and connection.is_on_this_machine
            else None
        )
        mission = connection.client.start(spec, key=unfinished.key)
    except (ApiError, Refusal, git.GitError) as error:
        if unfinished.is_new and getattr(error, "status", 0) < 500:  # after a 5xx the mission may exist
            unfinished.discard()
            if worktree:
                worktree.remove()
        raise
    if tree:
        Notes(connection.settings, mission.id).keep_snapshot(tree)
    unfinished.fill_in(mission.id)
    return mission


def _snapshot(directory: Path, home: Path) -> str | None:
    """What the final diff starts from. A mission can do without."""
    if not (repo := git.top_level(directory)):
        return None
    if repo in home.parents and not (home / ".gitignore").exists():
        (home / ".gitignore").write_text("*\n")  # or the token and the log would be stored in the repository
    try:
        return git.snapshot(directory)
    except git.GitError as error:
        print(plain(f"There will be no diff, as {error}"), file=sys.stderr)
        return None
