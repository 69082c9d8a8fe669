"""A job's context, with what it shows of artifacts and files read from their blobs."""

from missionlog.domain.mission import context
from missionlog.domain.mission.context_types import Context
from missionlog.domain.mission.outcomes import Artifact
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.work import Lease
from missionlog.projections.queries.told_changes import told_changes
from missionlog.store.log.repository import Repository


async def briefing(repository: Repository, stream: str, mission: Mission, lease: Lease) -> Context:
    hashes = [artifact.sha256 for artifact in context.artifacts_shown(mission, lease) if artifact.sha256]
    is_command = lease.task and mission.graph.tasks[lease.task].worker == "shell"
    instructions = None if is_command else mission.start.project_instructions
    blobs = await repository.database.blobs(stream, [*hashes, instructions] if instructions else hashes)

    def content_of(artifact: Artifact) -> str | None:
        content = blobs.get(artifact.sha256 or "")
        return None if content is None else artifact.written(content)

    told = context.job_context(mission, lease, content_of)
    if instructions in blobs:
        told["project_instructions"] = blobs[instructions].decode(errors="replace")
    if lease.kind == "evaluation":
        told["changes"], told["changes_omitted"] = await told_changes(repository, mission)
    return told
