"""Starting the mission that `run` or `continue` asks for, once, and only if it can work."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from missionlog.agents.environment import sandbox
from missionlog.agents.files import git
from missionlog.cli.local.connection import Connection
from missionlog.cli.run.notes import Notes
from missionlog.cli.run.unfinished import UnfinishedRun, name_of, take_unfinished_run
from missionlog.cli.run.uploading import upload_local_files
from missionlog.cli.run.worktree import Worktree
from missionlog.client import ApiError
from missionlog.contracts.models import MissionView
from missionlog.domain.mission.rules import lifecycle
from missionlog.domain.mission.spec import MissionSpec, Profile
from missionlog.domain.shared.access import Actor
from missionlog.domain.shared.errors import Invalid, Refusal
from missionlog.domain.workspace.secret_rules import MODEL_KEY


class StartedMission(NamedTuple):
    mission: MissionView
    unfinished: UnfinishedRun
    is_new: bool


def must_have_model(connection: Connection) -> None:
    if connection.has_model is False and MODEL_KEY not in (each.name for each in connection.client.secrets()):
        where = "" if connection.is_own else " for `missionlog serve` and start it again"
        raise Invalid(
            f"this needs a model, and no key is set: set ANTHROPIC_API_KEY{where} (or ANTHROPIC_BASE_URL, for a local "
            "model). A mission of shell tasks and checks needs neither"
        )


def _guests_must_be_installed(spec: MissionSpec, profile: Profile) -> None:
    from missionlog.agents.guests import installation

    directory = Path(spec.workdir).resolve() if spec.workdir else None
    for guest in profile.guests:
        if not installation.find_program(guest, directory):
            raise Invalid(f"the guest `{guest.program}` {installation.why_missing(guest)}")


def _must_be_able_to_work(connection: Connection, spec: MissionSpec, actor: Actor) -> None:
    profile = connection.client.agent(spec.agent)
    spec = lifecycle.admit(spec, profile, actor)
    if lifecycle.needs_model(spec, profile):
        must_have_model(connection)
    if connection.is_own:  # a server has a PATH of its own
        _guests_must_be_installed(spec, profile)
    if spec.may_need_sandbox and connection.is_on_this_machine and (why := sandbox.unavailable()):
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
    actor = Actor(who.name, who.workspace, who.role, may_run=True)  # the server knows whether it may
    _must_be_able_to_work(connection, spec, actor)
    command = (who.workspace, in_worktree, name_of(spec))
    with _once(connection, command, partial(_start_anew, connection, spec, in_worktree)) as started:
        yield started


@contextmanager
def start_continuation(connection: Connection, earlier: str, changes: dict[str, Any]) -> Iterator[StartedMission]:
    """As `start`, for `continue`."""
    if connection.is_own and not connection.has_model:  # a server may have external workers instead
        agent = changes.get("agent") or connection.client.mission(earlier).agent
        if not connection.client.agent(agent).pays_its_own_way("worker"):
            must_have_model(connection)

    def start_anew(unfinished: UnfinishedRun) -> MissionView:
        try:
            return connection.client.continue_mission(earlier, key=unfinished.key, **changes)
        except ApiError as error:
            if unfinished.is_new and error.status < 500:
                unfinished.discard()
            raise

    with _once(connection, (earlier, changes), start_anew) as started:
        yield started


@contextmanager
def _once(
    connection: Connection, command: tuple[object, ...], start_anew: Callable[[UnfinishedRun], MissionView]
) -> Iterator[StartedMission]:
    location = connection.location
    name = repr((location.url or location.database_id, *command))
    while True:
        with take_unfinished_run(location.home / "tickets", name) as unfinished:
            if not unfinished.mission_id:
                new = start_anew(unfinished)
                unfinished.fill_in(new.id)
                yield StartedMission(new, unfinished, unfinished.is_new)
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
        if error.status not in (404, 410):
            raise
        return None
    is_known_to_be_over = mission.status == "cancelled" or (
        mission.settled and Notes(connection.location, mission_id).was_left_in_order
    )
    return None if is_known_to_be_over else mission


def _start_anew(connection: Connection, spec: MissionSpec, in_worktree: bool, unfinished: UnfinishedRun) -> MissionView:
    worktree = Worktree(spec.workdir, connection.location.home, unfinished.key) if in_worktree else None
    try:
        if spec.files:
            if not unfinished.uploads:
                unfinished.keep_uploads(upload_local_files(connection.client, spec.files))
            ids = unfinished.uploads
            spec = spec.model_copy(update={"files": {path: ids.get(each, each) for path, each in spec.files.items()}})
        if worktree:
            workdir = worktree.make()
            checkout = git.top_level(Path(spec.workdir or ""))
            spec = spec.model_copy(update={"workdir": str(workdir), "checkout": str(checkout)})
        if spec.workdir and connection.is_on_this_machine:
            _keep_out_of_git(connection.location.home, Path(spec.workdir))
        mission = connection.client.start(spec, key=unfinished.key)
    except (ApiError, Refusal, git.GitError) as error:
        is_refused = getattr(error, "status", 0) < 500  # after a 5xx the mission may exist
        if is_refused:
            _delete_uploads(connection, unfinished)
        if is_refused and unfinished.is_new:
            unfinished.discard()
            if worktree:
                worktree.remove()
        raise
    return mission


def _delete_uploads(connection: Connection, unfinished: UnfinishedRun) -> None:
    for file_id in unfinished.uploads.values():
        with suppress(ApiError):  # it has expired
            connection.client.delete_upload(file_id)
    unfinished.forget_uploads()


def _keep_out_of_git(home: Path, directory: Path) -> None:
    """Or the next `git add` would store the token and the log in the repository."""
    if git.top_level(directory) in home.parents and not (home / ".gitignore").exists():
        (home / ".gitignore").write_text("*\n")
