"""The log to Kafka: every event at least once, and each stream's in order."""

import asyncio
import logging
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial

import sqlalchemy as sql

from missionlog.consumers.kafka.broker import Broker, on_own_thread
from missionlog.consumers.kafka.last_records import Published, is_lost, last_published
from missionlog.consumers.kafka.producer import LOOK_UP_S, Producer
from missionlog.store.errors import Unavailable
from missionlog.store.log.database import Database
from missionlog.store.log.follower import Follower
from missionlog.store.log.repository import Repository
from missionlog.store.log.stored import LoggedEvent
from missionlog.store.log.streams import STORE_STREAM
from missionlog.store.restores.notice import announce
from missionlog.store.tables.leadership import Leadership
from missionlog.store.tables.schema import cursors

EVENTS_A_BATCH = 2000
# A request costs every consumer far more than a record does, so a busy log is sent in fewer, fuller batches.
BATCH_EVERY_S = 0.02
SAVE_EVERY_S = 0.25  # what was sent since then is sent again after a crash

log = logging.getLogger(__name__)


class Relay:
    def __init__(self, broker: Broker, database: Database, follower: Follower) -> None:
        self._broker, self._database, self._follower = broker, database, follower
        self._name = f"relay-{broker.prefix}"
        self.leadership = Leadership(database, self._name)
        self._acknowledged = 0

    async def run(self) -> None:
        await self.leadership.run(self._lead)

    async def stored_position(self) -> int:
        """Every event up to here is on its topic."""
        found = await self._database.query(sql.select(cursors.c.position).where(cursors.c.name == self._name))
        return found[0].position if found else 0

    async def _lead(self) -> None:
        self._acknowledged = saved = await self.stored_position()
        log.info("this relay leads, from position %d", saved)
        relaying = asyncio.create_task(on_own_thread(partial(self._relay, asyncio.get_running_loop(), saved), "relay"))
        try:
            while not relaying.done():
                await asyncio.wait([relaying], timeout=SAVE_EVERY_S)
                if saved < self._acknowledged:
                    saved = await self._save()
            relaying.result()
        finally:
            relaying.cancel()
            await asyncio.gather(relaying, return_exceptions=True)
            with suppress(Unavailable):
                await self._save()

    async def _save(self) -> int:
        position = self._acknowledged
        insert = self._database.insert(cursors).values(name=self._name, position=position)
        forwards = insert.on_conflict_do_update(
            index_elements=["name"], set_={"position": position}, where=cursors.c.position < position
        )
        await self._database.execute_alone(forwards)
        return position

    def _relay(self, loop: asyncio.AbstractEventLoop, position: int, stop: threading.Event) -> None:
        with closing(Producer(self._broker)) as producer:
            published = last_published(self._broker)
            asyncio.run_coroutine_threadsafe(self._announce_if_lost(published, position), loop).result()
            while not stop.is_set():
                if events := asyncio.run_coroutine_threadsafe(self._after(position), loop).result():
                    began = time.monotonic()
                    producer.publish(events, stop.is_set)
                    self._acknowledged = position = events[-1].id
                    stop.wait(began + BATCH_EVERY_S - time.monotonic())

    async def _announce_if_lost(self, published: Sequence[Published], position: int) -> None:
        """The broker remembers what a snapshot of the whole machine has made the store and its directory forget."""
        repository = Repository(self._database)
        if (await repository.get(STORE_STREAM)).generation > position:
            return  # a notice is about to be sent
        for event in published:
            if await is_lost(repository, event):
                log.warning("Kafka has the event %s and the log does not, so the store was restored", event.id)
                await self._database.run(announce, self._database, datetime.now(UTC))
                return

    async def _after(self, position: int) -> Sequence[LoggedEvent]:
        try:
            async with asyncio.timeout(LOOK_UP_S):
                await self._follower.beyond(position)
        except TimeoutError:
            return []
        return (await self._database.read(position, EVENTS_A_BATCH)).events
