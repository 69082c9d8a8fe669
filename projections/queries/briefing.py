"""A job's context, with the artifacts that it shows read from their blobs."""

from missionlog.domain.mission import context
from missionlog.domain.mission.context_types import Context
from missionlog.domain.mission.outcomes import Artifact
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.work import Lease
from missionlog.store.log.database import Database


async def briefing(database: Database, stream: str, mission: Mission, lease: Lease) -> Context:
    hashes = [artifact.sha256 for artifact in context.artifacts_shown(mission, lease) if artifact.sha256]
    blobs = await database.blobs(stream, hashes)

    def content_of(artifact: Artifact) -> str | None:
        content = blobs.get(artifact.sha256 or "")
        return None if content is None else artifact.written(content)

    return context.job_context(mission, lease, content_of)
