"""A member of a consumer group. Each record only wakes its mission, so no job ever holds up a partition.

On each assignment the member goes to the end of its partitions, and then takes up from the database all that their
missions are owed. In that order, an event is either in what it takes up, or still to come on the topic.
"""

import asyncio
import logging
import re
import threading
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing
from functools import partial

import msgspec

from missionlog.consumers.jobs.wakeups import Wakeups
from missionlog.consumers.kafka.broker import Broker, on_own_thread
from missionlog.consumers.kafka.membership import KINDS, Membership, PartitionShare
from missionlog.domain.shared.fields import NAME
from missionlog.projections.maintenance.projector import Projector
from missionlog.store.errors import Unavailable
from missionlog.store.log.streams import STORE_STREAM

RETRY_S = 0.5
_EVENT_ID = re.compile(rf"((?:{'|'.join(KINDS)})/{NAME[1:-1]}/{NAME[1:-1]})/([0-9]{{1,15}})(@[0-9]+)?")

log = logging.getLogger(__name__)


class _Envelope(msgspec.Struct):
    id: str


_envelope = msgspec.json.Decoder(_Envelope).decode


def group_name(prefix: str, roles: Collection[str], volume: str) -> str:
    """Processes share partitions only if they can do the same jobs. Any other kind of process hears everything."""
    return f"{prefix}.{'-'.join(sorted(roles))}.{volume}"


class Member:
    def __init__(self, broker: Broker, group: str, wakeups: Wakeups, projector: Projector) -> None:
        self._broker, self.group, self._wakeups, self._projector = broker, group, wakeups, projector
        self._heard: dict[str, int] = {}
        self._to_recover: PartitionShare | None = None
        self._news = asyncio.Event()
        self.partitions = self.assignments = self.ignored = 0
        self._unread = self._read = self._acted_on = 0  # in records

    @property
    def lag(self) -> int:
        return self._unread + self._read - self._acted_on

    async def listen(self) -> None:
        try:
            await on_own_thread(partial(self._poll, asyncio.get_running_loop()), "consumer")
        finally:
            self.partitions = self._unread = 0

    async def wake(self) -> None:
        """Apart from `listen`, so that a slow or absent database causes no rebalance."""
        while True:
            await self._news.wait()
            self._news.clear()
            heard, self._heard, read = self._heard, {}, self._read
            share, self._to_recover = self._to_recover, None
            try:
                if share:
                    await self._wakeups.recover(self._projector, share.holds)
                await self._wakeups.wake(heard)
                self._acted_on = read
            except Exception as error:
                self._to_recover = self._to_recover or share
                self._hear(heard)
                if not isinstance(error, Unavailable):
                    raise
                await asyncio.sleep(RETRY_S)

    def _hear(self, versions: Mapping[str, int], records: int = 0) -> None:
        self._read += records
        for stream, version in versions.items():
            self._heard[stream] = max(version, self._heard.get(stream, 0))
        self._news.set()

    def _assigned(self, share: PartitionShare) -> None:
        self._to_recover, self.partitions = share, len(share.partitions)
        log.info("the group %s gave this process %d partitions", self.group, self.partitions)
        self.assignments += 1
        self._news.set()

    # On the consumer's thread

    def _poll(self, loop: asyncio.AbstractEventLoop, stop: threading.Event) -> None:
        with closing(Membership(self._broker, self.group)) as membership:
            membership.subscribe()
            while not stop.is_set():
                records = membership.poll()
                if versions := self._versions(records):
                    loop.call_soon_threadsafe(self._hear, versions, len(records))
                if share := membership.new_share():
                    loop.call_soon_threadsafe(self._assigned, share)
                self._unread = membership.unread

    def _versions(self, records: Iterable[bytes | None]) -> dict[str, int]:
        """Nothing in a record is believed but which stream to look at, so a forged one does no harm either."""
        versions: dict[str, int] = {}
        for record in records:
            try:
                named = _EVENT_ID.fullmatch(_envelope(record or b"").id)
            except (ValueError, msgspec.DecodeError, RecursionError):
                named = None
            if named:
                versions[named[1]] = max(int(named[2]), versions.get(named[1], 0))
            elif STORE_STREAM.encode() not in (record or b""):  # the notice of a restore is on every topic
                self.ignored += 1
        return versions
