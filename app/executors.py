"""Who does which job in this process."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from importlib import import_module
from typing import Any

from missionlog.agents.agent import Agent
from missionlog.agents.checks.checker import Checker
from missionlog.agents.environment.host import Host
from missionlog.agents.job import Executor
from missionlog.agents.providers.config import ModelConfig
from missionlog.agents.research import Baseline
from missionlog.agents.shell import ShellAgent
from missionlog.agents.tasks import TaskExecutor
from missionlog.app.settings import Settings
from missionlog.domain.mission.outcomes import Outcome
from missionlog.domain.mission.rules.due import (
    BASELINE,
    CHECKS,
    CLASSIFY,
    MODEL_EVALUATION,
    MODEL_PLAN,
    MODEL_TASK,
    SUMMARY,
    Lane,
)
from missionlog.domain.mission.spec import Worker


def executors(config: ModelConfig, host: Host) -> dict[Lane, Executor]:
    model = _ModelOnDemand(config)
    agents: dict[Worker, Agent] = {"model": model.role(MODEL_TASK), "shell": ShellAgent(host)}
    return {
        **{Lane("task", worker): TaskExecutor(host, agent) for worker, agent in agents.items()},
        **{lane: model.role(lane) for lane in (MODEL_PLAN, MODEL_EVALUATION, SUMMARY, CLASSIFY)},
        CHECKS: Checker(host),
        BASELINE: Baseline(host),
    }


def model_config(settings: Settings) -> ModelConfig:
    return ModelConfig(
        api_key=settings.api_key.get_secret_value() if settings.api_key else None,
        base_url=settings.base_url,
        max_tokens=settings.max_tokens,
        context_tokens=settings.context_tokens,
    )


class _ModelOnDemand:
    """The SDK is slow to import, and a mission of shell tasks never needs it."""

    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        self._roles: Mapping[Lane, Callable[..., Awaitable[Outcome]]] = {}

    def role(self, lane: Lane) -> Callable[..., Awaitable[Outcome]]:
        async def run(*arguments: Any) -> Outcome:
            if not self._roles:
                module = await asyncio.to_thread(import_module, "missionlog.agents.roles.executors")
                self._roles = self._roles or module.model_roles(self._config)
            return await self._roles[lane](*arguments)

        return run
