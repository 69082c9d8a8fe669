"""The engine of a command that finds no server."""

import logging
from logging.handlers import RotatingFileHandler
from typing import Any

from missionlog.api.app import create_app
from missionlog.app.core import Core
from missionlog.app.listening import OnThread
from missionlog.app.settings import ROLES, Role, Settings

# Events reach Kafka through a server, as a passing command would leave the relay half way.
_WORKING_ROLES: frozenset[Role] = ROLES - {"relay"}


def own_engine(works: bool, only_reads: bool) -> OnThread[Any]:
    settings = Settings()
    settings.make_home()
    log = RotatingFileHandler(settings.home / "engine.log", maxBytes=2**22, backupCount=1, delay=True)
    logging.basicConfig(handlers=[log], format="%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s")
    if only_reads:
        core = Core(settings)
        return OnThread(core, create_app(core.services(), lazily=True))

    from missionlog.app.engine import Engine  # it brings the agents, the sandbox and the files with it
    from missionlog.app.server import Background

    return Background(Engine(settings, _WORKING_ROLES if works else ["api"], own_missions_only=True))
