"""An agent's profile, as one reader may see it."""

from missionlog.domain.mission.spec import Profile
from missionlog.domain.shared.access import Actor
from missionlog.domain.workspace import server_arguments
from missionlog.store.log.database import Database
from missionlog.store.log.streams import workspace_stream


async def show(database: Database, workspace: str, profile: Profile, reader: Actor) -> Profile:
    if not reader.is_host_admin:
        return server_arguments.hidden(profile)
    blobs = await database.blobs(workspace_stream(workspace), server_arguments.hashes(profile))
    return server_arguments.restored(profile, blobs)
