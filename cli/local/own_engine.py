"""The engine of a command that finds no server."""

import logging
from logging.handlers import RotatingFileHandler

from missionlog.app.engine import Engine
from missionlog.app.server import Background
from missionlog.app.settings import ROLES, Role, Settings

# Events reach Kafka through a server, as a passing command would leave the relay half way.
_WORKING_ROLES: frozenset[Role] = ROLES - {"relay"}


def own_engine(works: bool) -> Background:
    settings = Settings()
    settings.make_home()
    log = RotatingFileHandler(settings.home / "engine.log", maxBytes=2**22, backupCount=1, delay=True)
    logging.basicConfig(handlers=[log], format="%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s")
    return Background(Engine(settings, _WORKING_ROLES if works else ["api"], own_missions_only=True))
