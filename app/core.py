"""The part of an engine that keeps and reads the log. A command that only reads loads no more than this."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Self

from missionlog.app import tenancy
from missionlog.app.prices import load_prices
from missionlog.app.settings import Settings
from missionlog.commands.handlers.missions import Inspector, Missions, Models, StartingPoint
from missionlog.commands.handlers.workspaces import Workspaces
from missionlog.commands.runtime.writer import Clock, Writer
from missionlog.domain.mission.spec import MissionSpec
from missionlog.domain.shared.errors import Conflict
from missionlog.projections.maintenance import projector
from missionlog.store.errors import Unavailable
from missionlog.store.log.database import Database
from missionlog.store.log.follower import Follower
from missionlog.store.log.repository import Repository
from missionlog.store.log.snapshots import Snapshots
from missionlog.store.restores.watch import RestoreWatch
from missionlog.store.tables import endpoints

Loop = Callable[[], Awaitable[object]]
utc_now = partial(datetime.now, UTC)

log = logging.getLogger(__name__)


async def _look_at_nothing(spec: MissionSpec, path: Path | None) -> StartingPoint:
    raise Conflict("this engine was started only to read")


class Core:
    """Making one opens the database. `async with` runs its loops."""

    def __init__(self, settings: Settings, clock: Clock = utc_now, inspector: Inspector = _look_at_nothing) -> None:
        self.settings = settings
        models = Models(settings.model, settings.small_model, load_prices(settings.prices, settings.provider))
        self.token = settings.host_token()
        settings.make_home()
        self.database = Database(settings.database)
        self.database.keyring = tenancy.keyring_of(settings)
        projector.set_up(self.database)
        self.database.create_tables(endpoints.metadata)
        self.restores = RestoreWatch(self.database, settings.home, clock)
        self.repository = Repository(self.database, Snapshots(self.database, settings.kept_secret("snapshot-secret")))
        self.follower = Follower(self.database)
        self.writer = Writer(self.database, self.repository, self.follower, clock)
        self.writer.default_limits = settings.default_limits
        self.projector = projector.Projector(self.database, self.repository)
        self.missions = Missions(self.writer, models, inspector)
        self.workspaces = Workspaces(self.writer, self.token, tenancy.issuer_of(settings))
        self.closing = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []

    def _loops(self) -> list[Loop]:
        return [self.writer.run, self.follower.run, partial(self.restores.run, self.follower)]

    async def __aenter__(self) -> Self:
        self._tasks = [asyncio.create_task(keep_running(loop)) for loop in self._loops()]
        return self

    async def why_not_ready(self) -> str | None:
        return None

    def begin_closing(self) -> None:
        self.closing.set()

    async def _stop(self, *others: asyncio.Task[Any]) -> None:
        tasks, self._tasks = [*self._tasks, *others], []
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def __aexit__(self, *_: object) -> None:
        await self._stop()
        await asyncio.to_thread(self.database.close)


async def keep_running(loop: Loop) -> None:
    """Each loop picks up from stored state, so the answer to any fault is to start it again."""
    while True:
        try:
            await loop()
            return
        except Unavailable as error:
            log.warning("%s", error)
        except Exception:
            log.exception("%s broke, and starts again", loop)
        await asyncio.sleep(0.5)
