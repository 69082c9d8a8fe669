"""Does a task's job: opens its environment, and has an agent work in it."""

from missionlog.agents.agent import Agent
from missionlog.agents.environment.host import Host
from missionlog.agents.job import Job
from missionlog.agents.research import Experiments
from missionlog.domain.mission.outcomes import Outcome


class TaskExecutor:
    def __init__(self, host: Host, agent: Agent) -> None:
        self._host, self._agent = host, agent

    async def __call__(self, job: Job) -> Outcome:
        agent = Experiments(self._host.config.home, self._agent) if job.mission.spec.research else self._agent
        async with self._host.environment(job) as environment:
            return await agent(job, environment)
