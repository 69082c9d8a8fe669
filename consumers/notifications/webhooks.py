"""Sending events to a webhook: CloudEvents in structured mode, signed as Standard Webhooks."""

import asyncio
import re
import ssl
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache, partial
from http import HTTPStatus

import httpx2
from standardwebhooks import Webhook

from missionlog.agents.network import addresses, pinned
from missionlog.consumers.notifications.sending import ATTEMPT_S, Send
from missionlog.domain.shared.errors import Invalid
from missionlog.store.log import codec
from missionlog.store.log.cloudevent import to_message
from missionlog.store.log.stored import LoggedEvent
from missionlog.store.tables.deliveries import Undelivered
from missionlog.store.tables.endpoints import Endpoint

CONNECT_S = 5
MAX_RETRY_AFTER_S = 24 * 3600
MAX_ANSWER_BYTES = 64 * 1024
_HOST = re.compile(rb"[\w:-]{1,63}(\.[\w-]{1,63})*\.?")  # a name, or an address of either version
NOT_PUBLIC = f"{pinned.NOT_PUBLIC}; the host admin can set allow_private"


def check(text: str, trusted: bool) -> None:
    try:
        url = httpx2.URL(text)
        is_usable = url.scheme in ("http", "https") and _HOST.fullmatch(url.raw_host) and 0 < (url.port or 1) < 2**16
    except (httpx2.InvalidURL, UnicodeError):
        is_usable = False
    if not is_usable:
        raise Invalid("url: write an address such as https://example.com/hook")
    if url.userinfo:
        raise Invalid("url: leave out the user and password; the receiver knows a delivery by its signature")
    if not trusted and addresses.is_plainly_private(url.raw_host.decode()):
        raise Invalid(f"url: {NOT_PUBLIC}")


@cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


@asynccontextmanager
async def sender(webhook: Endpoint) -> AsyncIterator[Send]:
    # A bare transport follows no redirect and logs no URL.
    async with pinned.PinnedTransport(_tls(), allows_private=webhook.trusted) as transport:
        yield partial(_send, transport, webhook)


async def _send(transport: pinned.PinnedTransport, webhook: Endpoint, stored: LoggedEvent) -> None:
    # With the hash, no new event has a lost one's id, even after a restore that nothing has noticed.
    message_id = f"{webhook.name}_{stored.id}_{codec.hash_of(stored.state)[:16]}"
    body, now = to_message(stored), datetime.now(UTC)
    headers = {
        "Content-Type": "application/cloudevents+json",
        "User-Agent": "missionlog",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(webhook.secret).sign(message_id, now, body.decode()),
    }
    try:
        async with asyncio.timeout(ATTEMPT_S):
            response = await _post(transport, webhook, headers, body)
    except TimeoutError:
        raise Undelivered(f"no answer within {ATTEMPT_S} s") from None
    except pinned.NotPublic:
        raise Undelivered(NOT_PUBLIC) from None
    except httpx2.ProtocolError:
        raise Undelivered("the answer was missing, or was not HTTP") from None
    except (httpx2.TransportError, OSError) as error:
        raise Undelivered(f"the connection failed: {str(error) or type(error).__name__}") from None
    if response.status_code == HTTPStatus.GONE:
        raise Undelivered("the answer was 410, so the webhook is disabled; a retry turns it on again", is_gone=True)
    if not response.is_success:
        remark = ", and redirects are not followed" if response.is_redirect else ""
        asked_s = retry_after_s(response.headers.get("Retry-After", ""), datetime.now(UTC))
        raise Undelivered(f"the answer was {response.status_code}{remark}", retry_after_s=asked_s)


def retry_after_s(header: str, now: datetime) -> float:
    """The header gives seconds or a date. One that cannot be read asks for nothing."""
    try:
        if header.isdecimal():
            seconds = float(header)
        else:
            date = parsedate_to_datetime(header)
            seconds = (date.replace(tzinfo=date.tzinfo or UTC) - now).total_seconds()
    except (ValueError, OverflowError):
        return 0
    return min(max(seconds, 0), MAX_RETRY_AFTER_S)


async def _post(
    transport: pinned.PinnedTransport, webhook: Endpoint, headers: dict[str, str], body: bytes
) -> httpx2.Response:
    extensions = {"timeout": {"connect": CONNECT_S}}
    request = httpx2.Request("POST", webhook.url, headers=headers, content=body, extensions=extensions)
    async with aclosing(await transport.handle_async_request(request)) as response:
        async for _ in response.aiter_raw():  # an answer that is read to its end leaves the connection usable
            if response.num_bytes_downloaded > MAX_ANSWER_BYTES:
                break
    return response
