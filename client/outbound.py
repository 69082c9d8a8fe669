"""Webhooks and channels. The host admin may name another `workspace`."""

from collections.abc import AsyncIterator, Iterable

from missionlog.client.blocking import call
from missionlog.client.transport import Transport, path
from missionlog.contracts.endpoints import ChannelView, Failure, Retried, WebhookMade, WebhookView


class OutboundCalls(Transport):
    @call
    async def add_webhook(
        self,
        url: str,
        *,
        types: Iterable[str] = (),
        mission_id: str | None = None,
        allow_private: bool = False,
        workspace: str | None = None,
        key: str | None = None,
    ) -> WebhookMade:
        """The answer is the only place where the signing secret is shown."""
        body = {"url": url, "types": list(types), "mission_id": mission_id, "allow_private": allow_private}
        return await self.post(WebhookMade, "/webhooks", body, key, workspace=workspace)

    @call
    def webhooks(self, workspace: str | None = None) -> AsyncIterator[WebhookView]:
        return self.each(WebhookView, "/webhooks", workspace=workspace)

    @call
    async def webhook(self, webhook_id: str, workspace: str | None = None) -> WebhookView:
        return await self.get(WebhookView, path("webhooks", webhook_id), workspace=workspace)

    @call
    async def remove_webhook(self, webhook_id: str, workspace: str | None = None) -> None:
        await self.send("DELETE", path("webhooks", webhook_id), query={"workspace": workspace})

    @call
    def webhook_failures(self, webhook_id: str, workspace: str | None = None) -> AsyncIterator[Failure]:
        return self.each(Failure, path("webhooks", webhook_id, "failures"), workspace=workspace)

    @call
    async def retry_webhook(self, webhook_id: str, workspace: str | None = None) -> int:
        return (await self.post(Retried, path("webhooks", webhook_id, "retry"), workspace=workspace)).deliveries

    @call
    async def save_channel(
        self, name: str, url: str, workspace: str | None = None, key: str | None = None
    ) -> ChannelView:
        return await self.post(ChannelView, "/channels", {"name": name, "url": url}, key, workspace=workspace)

    @call
    def channels(self, workspace: str | None = None) -> AsyncIterator[ChannelView]:
        return self.each(ChannelView, "/channels", workspace=workspace)

    @call
    async def remove_channel(self, name: str, workspace: str | None = None) -> None:
        await self.send("DELETE", path("channels", name), query={"workspace": workspace})

    @call
    def channel_failures(self, name: str, workspace: str | None = None) -> AsyncIterator[Failure]:
        return self.each(Failure, path("channels", name, "failures"), workspace=workspace)

    @call
    async def retry_channel(self, name: str, workspace: str | None = None) -> int:
        return (await self.post(Retried, path("channels", name, "retry"), workspace=workspace)).deliveries
