"""Webhooks and channels."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from typing import TypeVar

import sqlalchemy as sql

from missionlog.api.calls import Admin, Call, Cursor, Limit, OptionalName, PathName, Reader, token_router
from missionlog.commands.handlers.idempotency import change_tables_once
from missionlog.consumers.notifications import channels, webhooks
from missionlog.contracts import endpoints as m
from missionlog.contracts.models import Identified, Page
from missionlog.domain.shared.errors import NotFound
from missionlog.projections.queries.paging import offset_of, sliced
from missionlog.store.log.cloudevent import TYPE_PREFIX, event_names
from missionlog.store.log.streams import mission_stream
from missionlog.store.tables import deliveries, endpoints
from missionlog.store.tables.endpoints import Endpoint, Kind

V = TypeVar("V", bound=m.Backlog)
router = token_router(tags=["webhooks and channels"])


@router.post("/webhooks", status_code=201)
async def add_webhook(call: Admin, body: m.NewWebhook, workspace: OptionalName = None) -> m.WebhookMade:
    """It is sent the events from now on. The secret is shown this once."""
    workspace, services = _chosen(call, workspace), call.services
    if body.allow_private:
        call.actor.must_be_host_admin("let a webhook reach a private address")
    webhooks.check(body.url, body.allow_private)
    if body.mission_id and not (await services.repository.get(mission_stream(workspace, body.mission_id))).state:
        raise NotFound(f"no mission {body.mission_id!r}")
    name = "wh_" + call.request.secret("webhook id")[:16]
    secret = "whsec_" + b64encode(bytes.fromhex(call.request.secret("webhook secret"))).decode()
    head, types = await services.database.head(), sorted(event_names(body.types))
    webhook = Endpoint(workspace, "webhook", name, body.url, body.allow_private, head, secret, types, body.mission_id)
    await _save(call, webhook)
    return m.WebhookMade(**vars(_webhook_view(webhook)), secret=secret)


@router.get("/webhooks")
async def list_webhooks(
    call: Admin, workspace: OptionalName = None, cursor: Cursor = None, limit: Limit = 100
) -> Page[m.WebhookView]:
    chosen, following = sliced(await _listed(call, workspace, "webhook"), cursor, limit)
    return Page(items=await _views(call, chosen, _webhook_view), next_cursor=following)


@router.get("/webhooks/{name}")
async def get_webhook(call: Admin, name: PathName, workspace: OptionalName = None) -> m.WebhookView:
    return (await _views(call, [await _get(call, workspace, "webhook", name)], _webhook_view))[0]


@router.post("/channels")
async def save_channel(call: Admin, body: m.NewChannel, workspace: OptionalName = None) -> m.ChannelView:
    """Makes the channel, or gives the one of that name another URL."""
    workspace, trusted = _chosen(call, workspace), call.actor.is_host_admin
    await channels.check(body.url, trusted)
    channel = Endpoint(workspace, "channel", body.name, body.url, trusted, await call.services.database.head())
    await _save(call, channel)
    return _channel_view(channel)


@router.put("/channels/{name}")
async def put_channel(call: Admin, name: PathName, body: m.ChannelUrl, workspace: OptionalName = None) -> m.ChannelView:
    return await save_channel(call, m.NewChannel(name=name, url=body.url), workspace)


@router.get("/channels")
async def list_channels(
    call: Reader, workspace: OptionalName = None, cursor: Cursor = None, limit: Limit = 100
) -> Page[m.ChannelView]:
    chosen, following = sliced(await _listed(call, workspace, "channel"), cursor, limit)
    return Page(items=await _views(call, chosen, _channel_view), next_cursor=following)


@router.get("/channels/{name}")
async def get_channel(call: Reader, name: PathName, workspace: OptionalName = None) -> m.ChannelView:
    return (await _views(call, [await _get(call, workspace, "channel", name)], _channel_view))[0]


def _add_shared_routes(kind: Kind) -> None:
    @router.delete(f"/{kind}s/{{name}}", name=f"remove_{kind}")
    async def remove(call: Admin, name: PathName, workspace: OptionalName = None) -> Identified:
        """What it is still owed is dropped."""
        await endpoints.remove(call.services.database, await _get(call, workspace, kind, name))
        return Identified(id=name)

    @router.get(f"/{kind}s/{{name}}/failures", name=f"list_{kind}_failures")
    async def list_failures(
        call: Admin, name: PathName, workspace: OptionalName = None, cursor: Cursor = None, limit: Limit = 100
    ) -> Page[m.Failure]:
        """Deliveries that were tried and have not arrived, oldest first."""
        endpoint = await _get(call, workspace, kind, name)
        rows = await deliveries.failures(call.services.database, endpoint, offset_of(cursor), limit + 1)
        items = [
            m.Failure(**row._asdict(), type=TYPE_PREFIX + row.event_name, retry_at=row.due_at) for row in rows[:limit]
        ]
        return Page(items=items, next_cursor=str(rows[limit - 1].position) if len(rows) > limit else None)

    @router.post(f"/{kind}s/{{name}}/retry", name=f"retry_{kind}")
    async def retry(call: Admin, name: PathName, workspace: OptionalName = None) -> m.Retried:
        """Every failed delivery is tried again now, also those that were given up."""
        endpoint, now = await _get(call, workspace, kind, name), call.services.writer.clock().timestamp()

        def change(connection: sql.Connection) -> m.Retried:
            return m.Retried(deliveries=deliveries.retry(connection, endpoint, now))

        return await change_tables_once(call.services.database, call.request, m.Retried, change)


_add_shared_routes("webhook")
_add_shared_routes("channel")


def _chosen(call: Call, workspace: str | None) -> str:
    return call.actor.workspace_for(workspace, "manage another workspace's webhooks and channels")


async def _get(call: Call, workspace: str | None, kind: Kind, name: str) -> Endpoint:
    return await endpoints.get(call.services.database, _chosen(call, workspace), kind, name)


async def _listed(call: Call, workspace: str | None, kind: Kind) -> list[Endpoint]:
    return await endpoints.listed(call.services.database, _chosen(call, workspace), kind)


async def _save(call: Call, endpoint: Endpoint) -> None:
    def change(connection: sql.Connection) -> Identified:
        endpoints.save(call.services.database, connection, endpoint)
        return Identified(id=endpoint.name)

    await change_tables_once(call.services.database, call.request, Identified, change)


async def _views(call: Call, chosen: Sequence[Endpoint], view: Callable[[Endpoint], V]) -> list[V]:
    counts = await deliveries.counts(call.services.database, chosen)
    return [view(each).model_copy(update={"owed": counts[each.id][0], "failed": counts[each.id][1]}) for each in chosen]


def _webhook_view(webhook: Endpoint) -> m.WebhookView:
    types = [TYPE_PREFIX + name for name in webhook.types]
    return m.WebhookView(
        id=webhook.name, url=webhook.url, types=types, mission_id=webhook.mission_id, allow_private=webhook.trusted
    )


def _channel_view(channel: Endpoint) -> m.ChannelView:
    return m.ChannelView(name=channel.name, scheme=channels.scheme_of(channel.url))
