"""Webhooks and channels. The host admin may name another `workspace`."""

from collections.abc import Iterable, Iterator

from missionlog.client.transport import Transport, path
from missionlog.contracts.endpoints import ChannelView, Failure, Retried, WebhookMade, WebhookView


class OutboundCalls(Transport):
    def add_webhook(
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
        return self.post(WebhookMade, "/webhooks", body, key, workspace=workspace)

    def webhooks(self, workspace: str | None = None) -> Iterator[WebhookView]:
        return self.each(WebhookView, "/webhooks", workspace=workspace)

    def webhook(self, webhook_id: str, workspace: str | None = None) -> WebhookView:
        return self.get(WebhookView, path("webhooks", webhook_id), workspace=workspace)

    def remove_webhook(self, webhook_id: str, workspace: str | None = None) -> None:
        self.send("DELETE", path("webhooks", webhook_id), query={"workspace": workspace})

    def webhook_failures(self, webhook_id: str, workspace: str | None = None) -> Iterator[Failure]:
        return self.each(Failure, path("webhooks", webhook_id, "failures"), workspace=workspace)

    def retry_webhook(self, webhook_id: str, workspace: str | None = None) -> int:
        return self.post(Retried, path("webhooks", webhook_id, "retry"), workspace=workspace).deliveries

    def save_channel(self, name: str, url: str, workspace: str | None = None, key: str | None = None) -> ChannelView:
        return self.post(ChannelView, "/channels", {"name": name, "url": url}, key, workspace=workspace)

    def channels(self, workspace: str | None = None) -> Iterator[ChannelView]:
        return self.each(ChannelView, "/channels", workspace=workspace)

    def remove_channel(self, name: str, workspace: str | None = None) -> None:
        self.send("DELETE", path("channels", name), query={"workspace": workspace})

    def channel_failures(self, name: str, workspace: str | None = None) -> Iterator[Failure]:
        return self.each(Failure, path("channels", name, "failures"), workspace=workspace)

    def retry_channel(self, name: str, workspace: str | None = None) -> int:
        return self.post(Retried, path("channels", name, "retry"), workspace=workspace).deliveries
