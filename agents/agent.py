"""Whoever does a task. `app/executors.py` lists the agents."""

from collections.abc import Awaitable
from typing import Protocol

from missionlog.agents.environment.base import Environment
from missionlog.agents.job import Job
from missionlog.domain.mission.outcomes import Outcome


class Agent(Protocol):
    """Takes a brief, and gives a result.

    The brief is `job.task` and `job.context()`. The result is `Done` or `Failed`, or an outcome that sets the task
    aside, such as `Wait`; the agent is then called again later, and goes on from what it has recorded on the job.
    """

    def __call__(self, job: Job, environment: Environment, /) -> Awaitable[Outcome]: ...
