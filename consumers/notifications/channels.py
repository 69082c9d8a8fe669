"""Telling people through Apprise.

Apprise makes its own connections, and some of its services read files or write to the host's own log or desktop.
So what a tenant may name is limited to services whose address is fixed in Apprise, with no options.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from missionlog.consumers.notifications.sending import ATTEMPT_S, Send
from missionlog.domain.mission import feed
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Conflict, Forbidden, Invalid, Refusal
from missionlog.store.log import codec
from missionlog.store.log.repository import Repository
from missionlog.store.log.stored import LoggedEvent
from missionlog.store.tables.deliveries import Undelivered
from missionlog.store.tables.endpoints import Endpoint

if TYPE_CHECKING:
    from apprise import Apprise

TENANT_SCHEMES = ("discord", "gchat", "pagerduty", "pbul", "pover", "slack", "tgram")

# Apart from the event loop's few, so that channels which hang keep no other work waiting.
_threads = ThreadPoolExecutor(64, "missionlog-channel")


def scheme_of(url: str) -> str:
    return url.partition("://")[0].lower()


async def check(url: str, trusted: bool) -> None:
    await asyncio.get_running_loop().run_in_executor(_threads, _load, url, trusted)


def _load(url: str, trusted: bool) -> "Apprise":
    if not trusted and (scheme_of(url) not in TENANT_SCHEMES or "?" in url):
        schemes = ", ".join(f"{scheme}://" for scheme in TENANT_SCHEMES)
        raise Forbidden(f"only the host admin may add this URL; others may add {schemes}, with no `?options`")
    try:
        import apprise
    except ImportError:
        raise Conflict("channels need Apprise on the server: install missionlog with its `notify` extra") from None
    logging.getLogger("apprise").propagate = False  # its lines quote parts of the URL
    asset = (
        apprise.AppriseAsset() if trusted else apprise.AppriseAsset(allow_path="", allow_url="", http_redirects=False)
    )
    # Not `Apprise.add(url)`, which would read a list of URLs out of the text.
    service = apprise.Apprise.instantiate(url, asset)
    if service is None:
        raise Invalid("url: Apprise cannot use it; https://appriseit.com/services/ gives the form for each service")
    return apprise.Apprise(service, asset)


def _tell(channel: Endpoint, mission: Mission, notice: feed.Notice) -> None:
    try:
        service = _load(channel.url, channel.trusted)
    except Refusal as refusal:
        raise Undelivered(str(refusal)) from None
    body, level = f"{notice.text}\nMission {mission.id}", "warning" if notice.priority == "high" else "info"
    if not service.notify(body, mission.title, level, body_format="text", timeout=ATTEMPT_S):
        raise Undelivered(f"{scheme_of(channel.url)}:// could not be reached, or did not take the message")


@asynccontextmanager
async def sender(channel: Endpoint, repository: Repository) -> AsyncIterator[Send]:
    async def send(stored: LoggedEvent) -> None:
        record = codec.decode(stored)
        if (notice := feed.notice(record.event)) and (mission := (await repository.get(record.stream)).state):
            await asyncio.get_running_loop().run_in_executor(_threads, _tell, channel, mission, notice)

    yield send
