"""Turns the log into deliveries for webhooks and channels, and sends them.

No process leads. Each endpoint has a position, which moves in the transaction that queues its deliveries, and one
sender at a time. So a command that runs for a moment can send its own mission's last notice before it exits.
"""

import asyncio
import logging
import secrets
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from missionlog.commands.runtime.writer import Clock
from missionlog.consumers.notifications import channels, webhooks
from missionlog.consumers.notifications.sending import Send
from missionlog.domain.mission import feed
from missionlog.store.errors import Unavailable, Undecodable
from missionlog.store.keyring import KEY_IS_MISSING
from missionlog.store.log import codec
from missionlog.store.log.cloudevent import PUBLIC_KINDS
from missionlog.store.log.database import Database
from missionlog.store.log.follower import Follower
from missionlog.store.log.repository import Repository
from missionlog.store.log.stored import LoggedEvent
from missionlog.store.log.streams import kind_of, mission_stream, restore_stream, workspace_of
from missionlog.store.tables import deliveries, endpoints
from missionlog.store.tables.deliveries import Undelivered
from missionlog.store.tables.endpoints import Endpoint

EVENTS_A_READ = 1000
DELIVERIES_A_READ = 100
PAUSE_S = 0.1
POLL_S = 1.0
LAST_CALL_S = 5
_NOTICE_NAMES = frozenset(event.__name__ for event in feed.NOTICE_EVENTS)

log = logging.getLogger(__name__)


class Notifier:
    def __init__(self, database: Database, repository: Repository, follower: Follower, clock: Clock) -> None:
        self._database, self._repository, self._follower, self._clock = database, repository, follower, clock
        self._name = secrets.token_hex(8)
        self._senders: dict[str, asyncio.Task[None]] = {}  # a task for each endpoint, so that none waits for another

    async def run(self) -> None:
        try:
            while True:
                head = self._follower.head
                if not await endpoints.any_exist(self._database):
                    await asyncio.sleep(POLL_S)  # and so the events cost nothing, however many there are
                    continue
                is_behind = await self._enqueue(head)
                await self._start_senders()
                if not is_behind:
                    await asyncio.sleep(PAUSE_S)
                    with suppress(TimeoutError):
                        async with asyncio.timeout(POLL_S):
                            await self._follower.beyond(head)
        except asyncio.CancelledError:
            await self._last_call()
            raise

    async def _last_call(self) -> None:
        """What is not sent in this time stays owed, for the next process."""
        with suppress(TimeoutError, Unavailable):
            async with asyncio.timeout(LAST_CALL_S):
                while await self._enqueue(self._follower.head):
                    await self._start_senders()
                for _ in range(2):  # a sender that was about to finish has not seen the newest deliveries
                    await self._start_senders()
                    await asyncio.gather(*self._senders.values())
        for task in self._senders.values():
            task.cancel()
        await asyncio.gather(*self._senders.values(), return_exceptions=True)

    async def _enqueue(self, head: int) -> bool:
        """Move on the endpoints that are furthest behind, at most until they meet others. Says if more is left."""
        # A disabled one stays where it is, so nothing piles up for it, and it misses nothing once it is on again.
        behind = await endpoints.where(self._database, endpoints.table.c.position < head, ~endpoints.is_disabled)
        if not behind:
            return False
        start = min(each.position for each in behind)
        end = min((each.position for each in behind if each.position > start), default=head)
        moving = [each for each in behind if each.position == start]
        wanted = [_NOTICE_NAMES if each.kind == "channel" else each.types for each in moving]
        names = sorted(set().union(*wanted)) if all(wanted) else []
        events, end = await self._database.read(start, EVENTS_A_READ, end, names)
        await deliveries.enqueue(self._database, start, end, await self._owed(moving, events))
        return end < head

    async def _owed(self, moving: list[Endpoint], events: Sequence[LoggedEvent]) -> dict[str, list[LoggedEvent]]:
        public: defaultdict[str, list[LoggedEvent]] = defaultdict(list)
        for stored in events:
            if kind_of(stream := str(stored.originator_id)) in PUBLIC_KINDS:
                public[workspace_of(stream)].append(stored)
        with_channels = {each.workspace for each in moving if each.kind == "channel"}
        notices = await self._notices([stored for workspace in with_channels for stored in public[workspace]])
        return {
            each.id: notices[each.workspace, each.name]
            if each.kind == "channel"
            else [stored for stored in public[each.workspace] if _passes(each, stored)]
            for each in moving
        }

    async def _notices(self, events: list[LoggedEvent]) -> defaultdict[tuple[str, str], list[LoggedEvent]]:
        """By workspace and channel."""
        candidates = [stored for stored in events if stored.topic in _NOTICE_NAMES]
        loaded = await self._repository.at_least({str(e.originator_id): e.originator_version for e in candidates})
        for stream_id, fault in loaded.faults.items():
            log.error("no channel is told about %s: %s", stream_id, fault)
        notices: defaultdict[tuple[str, str], list[LoggedEvent]] = defaultdict(list)
        for stored in candidates:
            stream = loaded.streams.get(str(stored.originator_id))
            mission = stream and stream.state  # None once it is erased
            if mission and (channel := mission.spec.notify) and feed.notice(codec.decode(stored).event):
                notices[mission.workspace, channel].append(stored)
        return notices

    async def _start_senders(self) -> None:
        for endpoint in await deliveries.endpoints_due(self._database, self._clock().timestamp()):
            if endpoint.id not in self._senders:
                self._senders[endpoint.id] = asyncio.create_task(self._serve(endpoint))

    async def _serve(self, endpoint: Endpoint) -> None:
        try:
            try:
                if await deliveries.hold(self._database, endpoint, self._name):
                    is_webhook = endpoint.kind == "webhook"
                    sender = webhooks.sender(endpoint) if is_webhook else channels.sender(endpoint, self._repository)
                    async with sender as send:
                        await self._send_due(endpoint, send)
            finally:
                await deliveries.let_go(self._database, endpoint, self._name)
        except Unavailable as error:
            log.warning("%s", error)
        finally:
            del self._senders[endpoint.id]

    async def _send_due(self, endpoint: Endpoint, send: Send) -> None:
        """A failure ends the round, so that a receiver which is down is not hammered."""
        database = self._database
        while due := await deliveries.due(database, endpoint, self._clock().timestamp(), DELIVERIES_A_READ):
            for delivery in due:
                [stored], _ = await database.read(delivery.position - 1, 1)
                if error := await _attempt(endpoint, send, stored):
                    log.warning("%s %s of %s: %s", endpoint.kind, endpoint.name, endpoint.workspace, error)
                    await deliveries.record_failure(database, endpoint, delivery, error, self._clock().timestamp())
                    return
                await deliveries.record_sent(database, endpoint, delivery)
                if not await deliveries.hold(database, endpoint, self._name, renew=True):
                    return


def _passes(webhook: Endpoint, stored: LoggedEvent) -> bool:
    if webhook.mission_id:
        streams = (mission_stream(webhook.workspace, webhook.mission_id), restore_stream(webhook.workspace))
        if stored.originator_id not in streams:
            return False
    if webhook.types:
        return stored.topic in webhook.types
    return kind_of(str(stored.originator_id)) != "audit"  # a receiver that downloads at each event would never rest


async def _attempt(endpoint: Endpoint, send: Send, stored: LoggedEvent) -> Undelivered | None:
    """Why it failed, if it did."""
    if not endpoint.is_readable:
        return Undelivered(f"its URL cannot be read, as {KEY_IS_MISSING}")
    try:
        await send(stored)
    except Undelivered as error:
        return error
    except Undecodable as error:
        return Undelivered(str(error))
    except Unavailable:
        raise
    except Exception:  # counted like any failure, so that one event cannot block those behind it
        log.exception("the event at position %d could not be sent", stored.id)
        return Undelivered("the server met a fault of its own; its log has the details")
    return None
