"""Webhooks and channels."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from missionlog.api.calls import Admin, Caller, Cursor, Limit, OptionalName, PathName, Reader, token_router
from missionlog.commands.handlers import endpoints as handlers
from missionlog.commands.messages.endpoints import AddWebhook, RemoveEndpoint, RetryDeliveries, SaveChannel
from missionlog.consumers.notifications import channels, webhooks
from missionlog.contracts import endpoints as m
from missionlog.contracts.models import Identified, Page
from missionlog.projections.queries.paging import offset_of, sliced
from missionlog.store.log.cloudevent import TYPE_PREFIX
from missionlog.store.tables import deliveries, endpoints
from missionlog.store.tables.endpoints import Endpoint, Kind

V = TypeVar("V", bound=m.Backlog)
router = token_router(tags=["webhooks and channels"])


@router.post("/webhooks", status_code=201)
async def add_webhook(caller: Admin, body: m.NewWebhook, workspace: OptionalName = None) -> m.WebhookMade:
    """It is sent the events from now on. The secret is shown this once."""
    command = AddWebhook(body.url, body.types, body.mission_id, body.allow_private, workspace=workspace)
    webhook = await handlers.add_webhook(caller.services.writer, caller.request, command, webhooks.check)
    return m.WebhookMade(**vars(_webhook_view(webhook)), secret=webhook.secret)


@router.get("/webhooks")
async def list_webhooks(
    caller: Admin, workspace: OptionalName = None, cursor: Cursor = None, limit: Limit = 100
) -> Page[m.WebhookView]:
    chosen, following = sliced(await _listed(caller, workspace, "webhook"), cursor, limit)
    return Page(items=await _views(caller, chosen, _webhook_view), next_cursor=following)


@router.get("/webhooks/{name}")
async def get_webhook(caller: Admin, name: PathName, workspace: OptionalName = None) -> m.WebhookView:
    return (await _views(caller, [await _get(caller, workspace, "webhook", name)], _webhook_view))[0]


@router.post("/channels")
async def save_channel(caller: Admin, body: m.NewChannel, workspace: OptionalName = None) -> m.ChannelView:
    """Makes the channel, or gives the one of that name another URL."""
    command = SaveChannel(body.name, body.url, workspace=workspace)
    return _channel_view(await handlers.save_channel(caller.services.writer, caller.request, command, channels.check))


@router.put("/channels/{name}")
async def put_channel(
    caller: Admin, name: PathName, body: m.ChannelUrl, workspace: OptionalName = None
) -> m.ChannelView:
    return await save_channel(caller, m.NewChannel(name=name, url=body.url), workspace)


@router.get("/channels")
async def list_channels(
    caller: Reader, workspace: OptionalName = None, cursor: Cursor = None, limit: Limit = 100
) -> Page[m.ChannelView]:
    chosen, following = sliced(await _listed(caller, workspace, "channel"), cursor, limit)
    return Page(items=await _views(caller, chosen, _channel_view), next_cursor=following)


@router.get("/channels/{name}")
async def get_channel(caller: Reader, name: PathName, workspace: OptionalName = None) -> m.ChannelView:
    return (await _views(caller, [await _get(caller, workspace, "channel", name)], _channel_view))[0]


def _add_shared_routes(kind: Kind) -> None:
    @router.delete(f"/{kind}s/{{name}}", name=f"remove_{kind}")
    async def remove(caller: Admin, name: PathName, workspace: OptionalName = None) -> Identified:
        """What it is still owed is dropped."""
        await handlers.remove(caller.services.writer, caller.request, RemoveEndpoint(kind, name, workspace=workspace))
        return Identified(id=name)

    @router.get(f"/{kind}s/{{name}}/failures", name=f"list_{kind}_failures")
    async def list_failures(
        caller: Admin, name: PathName, workspace: OptionalName = None, cursor: Cursor = None, limit: Limit = 100
    ) -> Page[m.Failure]:
        """Deliveries that were tried and have not arrived, oldest first."""
        endpoint = await _get(caller, workspace, kind, name)
        rows = await deliveries.failures(caller.services.database, endpoint, offset_of(cursor), limit + 1)
        items = [
            m.Failure(**row._asdict(), type=TYPE_PREFIX + row.event_name, retry_at=row.due_at) for row in rows[:limit]
        ]
        return Page(items=items, next_cursor=str(rows[limit - 1].position) if len(rows) > limit else None)

    @router.post(f"/{kind}s/{{name}}/retry", name=f"retry_{kind}")
    async def retry(caller: Admin, name: PathName, workspace: OptionalName = None) -> m.Retried:
        """Every failed delivery is tried again now, also those that were given up."""
        command = RetryDeliveries(kind, name, workspace=workspace)
        return await handlers.retry(caller.services.writer, caller.request, command)


_add_shared_routes("webhook")
_add_shared_routes("channel")


def _chosen(caller: Caller, workspace: str | None) -> str:
    return caller.actor.workspace_for(workspace, "manage another workspace's webhooks and channels")


async def _get(caller: Caller, workspace: str | None, kind: Kind, name: str) -> Endpoint:
    return await endpoints.get(caller.services.database, _chosen(caller, workspace), kind, name)


async def _listed(caller: Caller, workspace: str | None, kind: Kind) -> list[Endpoint]:
    return await endpoints.listed(caller.services.database, _chosen(caller, workspace), kind)


async def _views(caller: Caller, chosen: Sequence[Endpoint], view: Callable[[Endpoint], V]) -> list[V]:
    counts = await deliveries.counts(caller.services.database, chosen)
    return [view(each).model_copy(update={"owed": counts[each.id][0], "failed": counts[each.id][1]}) for each in chosen]


def _webhook_view(webhook: Endpoint) -> m.WebhookView:
    types = [TYPE_PREFIX + name for name in webhook.types]
    return m.WebhookView(
        id=webhook.name,
        url=webhook.url,
        types=types,
        mission_id=webhook.mission_id,
        allow_private=webhook.trusted,
        disabled=webhook.disabled,
    )


def _channel_view(channel: Endpoint) -> m.ChannelView:
    return m.ChannelView(name=channel.name, scheme=channels.scheme_of(channel.url))
