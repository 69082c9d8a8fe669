"""A workspace's secrets. A value is stored before the event that names it, and removed after the one that drops it."""

import secrets
from collections.abc import Callable

from missionlog.commands.handlers.workspaces import read_workspace
from missionlog.commands.messages.workspaces import RemoveSecret, SaveSecret
from missionlog.commands.runtime import requests
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.commands.runtime.writer import Writer
from missionlog.domain.shared.access import HOST_WORKSPACE
from missionlog.domain.shared.errors import Refusal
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
    value_id = secrets.token_hex(16)
    await secret_values.save(writer.database, workspace, value_id, command.value.strip())
    try:
        await _change(writer, request, workspace, name, lambda state: secret_rules.save(state, name, value_id))
    except Refusal:
        await secret_values.remove(writer.database, value_id)
        raise


async def remove(writer: Writer, request: Request, command: RemoveSecret) -> None:
    workspace = request.actor.workspace_to_administer(command.workspace, _ACTION)
    await _change(writer, request, workspace, command.name, lambda state: secret_rules.remove(state, command.name))


async def _change(
    writer: Writer, request: Request, workspace: str, name: str, rule: Callable[[Workspace], list[Event]]
) -> None:
    def change(tx: Tx) -> str | None:
        state = read_workspace(tx, workspace)
        tx.emit(workspace_stream(workspace), rule(state))
        return state.secrets.get(name)

    if old_value := await requests.submit(writer, request, change):
        await secret_values.remove(writer.database, old_value)


async def rotate(writer: Writer, request: Request) -> Reencrypted:
    request.actor.must_be_host_admin("rotate the key that encrypts secrets")
    await writer.database.run(writer.database.keyring.renew)
    done = await secret_values.encrypt_again(writer.database)

    def record(tx: Tx) -> None:
        tx.emit(workspace_stream(HOST_WORKSPACE), [SecretsReencrypted(**done._asdict())])

    await requests.submit(writer, request, record)
    return done
