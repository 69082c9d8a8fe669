"""What the routes are given of a core. It stands apart so that a core can be used without loading FastAPI."""

from missionlog.api.calls import Services
from missionlog.app.core import Core


def services_of(core: Core) -> Services:
    return Services(
        home=core.settings.home,
        database=core.database,
        repository=core.repository,
        follower=core.follower,
        writer=core.writer,
        projector=core.projector,
        missions=core.missions,
        workspaces=core.workspaces,
        quotas=core.missions.quotas,
        closing=core.closing,
    )
