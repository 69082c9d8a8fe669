"""The job that measures a mission's files before any work."""

from missionlog.agents import research
from missionlog.agents.environment.host import Host
from missionlog.agents.job import Job
from missionlog.domain.mission.outcomes import Baselines, Outcome


class BaselineTaker:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def __call__(self, job: Job) -> Outcome:
        if job.mission.spec.research:
            return await research.Baseline(self._host)(job)
        return Baselines(checks=())
