"""A workspace's secrets. A value's row changes in the same commit as the event that names it."""

import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from missionlog.commands.handlers.workspaces import read_workspace
from missionlog.commands.messages.workspaces import RemoveSecret, SaveSecret
from missionlog.commands.runtime import direct, requests
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.commands.runtime.writer import Writer
from missionlog.domain.shared.access import HOST_WORKSPACE
from missionlog.domain.shared.event import Event
from missionlog.domain.workspace import secret_rules
from missionlog.domain.workspace.workspace import SecretsReencrypted, Workspace
from missionlog.store.log.streams import workspace_stream
from missionlog.store.tables import secret_values
from missionlog.store.tables.secret_values import Reencrypted

_ACTION = "change another workspace's secrets"


async def save(writer: Writer, request: Request, command: SaveSecret) -> None:
    workspace, name = request.actor.workspace_to_administer(command.workspace, _ACTION), command.name
    secret_rules.must_be_usable(name, command.value)
    value_id, database = secrets.token_hex(16), writer.database
    encrypted = await database.run(database.keyring.encrypt, command.value.strip(), workspace)
    rule = partial(secret_rules.save, name=name, value_id=value_id)
    await _change(writer, request, workspace, name, rule, {value_id: encrypted})


async def remove(writer: Writer, request: Request, command: RemoveSecret) -> None:
    workspace = request.actor.workspace_to_administer(command.workspace, _ACTION)
    await _change(writer, request, workspace, command.name, partial(secret_rules.remove, name=command.name), {})


async def _change(
    writer: Writer,
    request: Request,
    workspace: str,
    name: str,
    rule: Callable[[Workspace], list[Event]],
    new_values: Mapping[str, str],
) -> None:
    def decide(tx: Tx) -> str | None:
        state = read_workspace(tx, workspace)
        tx.emit(workspace_stream(workspace), rule(state))
        return state.secrets.get(name)

    def change(commit: direct.DirectCommit) -> None:
        secret_values.replace(commit.connection, workspace, commit.decide(decide), new_values)
        commit.append()

    while True:
        with suppress(direct.Overtaken):
            return await direct.commit(writer, request, {}, change)


async def rotate(writer: Writer, request: Request) -> Reencrypted:
    request.actor.must_be_host_admin("rotate the key that encrypts secrets")
    await writer.database.run(writer.database.keyring.renew)
    done = await secret_values.encrypt_again(writer.database)

    def record(tx: Tx) -> None:
        tx.emit(workspace_stream(HOST_WORKSPACE), [SecretsReencrypted(**done._asdict())])

    await requests.submit(writer, request, record)
    return done
