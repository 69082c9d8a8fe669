"""Webhooks and channels. What makes a URL usable is known to the code that sends to it, so that check is passed in."""

from base64 import b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import urlsplit

from missionlog.commands.handlers.idempotency import change_tables_once
from missionlog.commands.handlers.workspaces import read_workspace
from missionlog.commands.messages.endpoints import AddWebhook, RemoveEndpoint, RetryDeliveries, SaveChannel
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.direct import DirectCommit
from missionlog.commands.runtime.requests import Request
from missionlog.commands.runtime.writer import Writer
from missionlog.contracts.endpoints import Retried
from missionlog.contracts.models import Identified
from missionlog.domain.shared.access import Actor
from missionlog.domain.shared.errors import NotFound
from missionlog.domain.workspace import audit
from missionlog.store.log.cloudevent import event_names
from missionlog.store.log.streams import audit_stream, mission_stream
from missionlog.store.tables import deliveries, endpoints
from missionlog.store.tables.endpoints import Endpoint


async def add_webhook(
    writer: Writer, request: Request, command: AddWebhook, check_url: Callable[[str, bool], None]
) -> Endpoint:
    workspace, url, mission_id = _administered(request.actor, command.workspace), command.url, command.mission_id
    if command.allow_private:
        request.actor.must_be_host_admin("let a webhook reach a private address")
    check_url(url, command.allow_private)
    if mission_id and not (await writer.repository.get(mission_stream(workspace, mission_id))).state:
        raise NotFound(f"no mission {mission_id!r}")
    name = "wh_" + request.new_id("webhook id")[:16]
    secret = "whsec_" + b64encode(bytes.fromhex(request.secret("webhook secret"))).decode()
    head, types = await writer.database.head(), sorted(event_names(command.types))
    webhook = Endpoint(workspace, "webhook", name, url, command.allow_private, head, secret, types, mission_id)
    added = audit.WebhookAdded(
        id=name,
        host=urlsplit(url).hostname or "",
        types=tuple(types),
        mission_id=mission_id,
        allow_private=command.allow_private,
    )
    name, is_new = await _save(writer, request, webhook, added)
    if not is_new:  # another token derives another secret, so a retry is told the stored one
        with suppress(NotFound):
            return await endpoints.get(writer.database, workspace, "webhook", name)
    return webhook._replace(name=name)


async def save_channel(
    writer: Writer, request: Request, command: SaveChannel, check_url: Callable[[str, bool], Awaitable[None]]
) -> Endpoint:
    workspace, trusted = _administered(request.actor, command.workspace), request.actor.is_host_admin
    await check_url(command.url, trusted)
    channel = Endpoint(workspace, "channel", command.name, command.url, trusted, await writer.database.head())
    await _save(
        writer, request, channel, audit.ChannelSaved(name=command.name, scheme=command.url.partition("://")[0].lower())
    )
    return channel


async def remove(writer: Writer, request: Request, command: RemoveEndpoint) -> None:
    workspace = _administered(request.actor, command.workspace)
    endpoint = await endpoints.get(writer.database, workspace, command.kind, command.name)
    is_webhook = command.kind == "webhook"
    removed = audit.WebhookRemoved(id=command.name) if is_webhook else audit.ChannelRemoved(name=command.name)

    def change(commit: DirectCommit) -> Identified:
        endpoints.remove(commit.connection, endpoint.id)
        _record(commit, workspace, removed)
        return Identified(id=endpoint.id)

    await change_tables_once(writer, request, Identified, change)


async def retry(writer: Writer, request: Request, command: RetryDeliveries) -> Retried:
    workspace, now = _administered(request.actor, command.workspace), writer.clock().timestamp()
    endpoint = await endpoints.get(writer.database, workspace, command.kind, command.name)

    def change(commit: DirectCommit) -> Retried:
        count = deliveries.retry(commit.connection, endpoint, now)
        _record(commit, workspace, audit.DeliveriesRetried(kind=command.kind, name=command.name, deliveries=count))
        return Retried(deliveries=count)

    return await change_tables_once(writer, request, Retried, change)


def _administered(actor: Actor, workspace: str | None) -> str:
    return actor.workspace_to_administer(workspace, "manage another workspace's webhooks and channels")


async def _save(writer: Writer, request: Request, endpoint: Endpoint, event: audit.AuditEvent) -> tuple[str, bool]:
    """The name that the first try saved it under, and whether this was that try."""
    # A receipt may outlast its workspace, so it holds no name that a person chose.
    saved = Identified(id=endpoint.name if endpoint.kind == "webhook" else "")

    def change(commit: DirectCommit) -> Identified:
        _record(commit, endpoint.workspace, event)
        endpoints.save(writer.database, commit.connection, endpoint)
        return saved

    answer = await change_tables_once(writer, request, Identified, change)
    return answer.id, answer is saved


def _record(commit: DirectCommit, workspace: str, event: audit.AuditEvent) -> None:
    def record(tx: Tx) -> None:
        read_workspace(tx, workspace)  # a deleted one takes no more
        tx.emit(audit_stream(workspace), [event])

    commit.decide(record)
