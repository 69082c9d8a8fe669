"""The engine of a command that finds no server. Each kind loads no more than it needs."""

import asyncio
import logging
from logging.handlers import RotatingFileHandler
from typing import TYPE_CHECKING, Any

from missionlog.app.core import Core
from missionlog.app.settings import ROLES, Role, Settings
from missionlog.domain.shared.access import HOST_WORKSPACE
from missionlog.projections.views import mission_list

if TYPE_CHECKING:
    from missionlog.app.listening import OnThread

# Events reach Kafka through a server, as a passing command would leave the relay half way.
_WORKING_ROLES: frozenset[Role] = ROLES - {"relay"}


def own_engine(works: bool, only_reads: bool) -> "OnThread[Any]":
    from missionlog.api.app import create_app
    from missionlog.app.listening import OnThread
    from missionlog.app.services import services_of

    settings = _set_up()
    if only_reads:
        core = Core(settings)
        return OnThread(core, create_app(services_of(core), for_one_command=True))

    from missionlog.app.engine import Engine  # it brings the agents, the sandbox and the files with it
    from missionlog.app.server import Background

    return Background(Engine(settings, _WORKING_ROLES if works else ["api"], own_missions_only=True))


def list_missions(filters: dict[str, Any], limit: int) -> list[dict[str, Any]]:
    """What `GET /missions` would give. Starting a server to ask it would take a third of the command's time."""
    wanted = mission_list.MissionFilter(**filters)

    async def read() -> list[dict[str, Any]]:
        async with Core(_set_up()) as core:
            await core.projector.catch_up()
            page = await mission_list.page(core.database, HOST_WORKSPACE, wanted, None, limit)
        return [row.model_dump(mode="json") for row in page.items]

    return asyncio.run(read())


def _set_up() -> Settings:
    settings = Settings()
    settings.make_home()
    log = RotatingFileHandler(settings.home / "engine.log", maxBytes=2**22, backupCount=1, delay=True)
    logging.basicConfig(handlers=[log], format="%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s")
    logging.raiseExceptions = False  # or on a full disk, each line that is not written prints a long traceback
    return settings
