"""The web tools that a worker is offered."""

from missionlog.agents.job import Job
from missionlog.agents.providers.config import ModelConfig
from missionlog.agents.providers.provider import Block
from missionlog.agents.providers.web import definitions
from missionlog.domain.mission.rules import web

USES_A_REPLY = 5  # of each tool
USES_UNDER_A_CEILING = 1  # each call must set aside what all of its uses could cost


def web_tools_of(job: Job, config: ModelConfig) -> list[Block]:
    """A mission that asks for them always gets them, as a proxy or a cloud platform may not say that it has them."""
    mission = job.mission
    if not (config.facts.has_web or mission.spec.web):
        return []
    return definitions(
        web.tools_of(mission, job.task), USES_UNDER_A_CEILING if mission.reserves_calls else USES_A_REPLY
    )
