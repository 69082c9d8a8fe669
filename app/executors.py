"""Who does which job in this process."""

import asyncio
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from missionlog.agents.checks.checker import Checker
from missionlog.agents.environment.host import Host
from missionlog.agents.job import Executor
from missionlog.agents.providers.config import ModelConfig
from missionlog.agents.research import Baseline, Experiments
from missionlog.agents.shell import ShellWorker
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

MODEL_LANES = (MODEL_PLAN, MODEL_TASK, MODEL_EVALUATION, SUMMARY, CLASSIFY)


def executors(settings: Settings, host: Host) -> dict[Lane, Executor]:
    model = _ModelOnDemand(settings, host)
    return {
        **{lane: model.executor(lane) for lane in MODEL_LANES},
        MODEL_TASK: Experiments(host, model.executor(MODEL_TASK)),
        Lane("task", "shell"): Experiments(host, ShellWorker(host)),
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

    def __init__(self, settings: Settings, host: Host) -> None:
        self._host = host
        self._config = model_config(settings)
        self._executors: Mapping[Lane, Executor] = {}

    def executor(self, lane: Lane) -> Executor:
        async def run(job: Any) -> Outcome:
            if not self._executors:
                module = await asyncio.to_thread(import_module, "missionlog.agents.roles.executors")
                self._executors = self._executors or module.model_executors(self._config, self._host)
            return await self._executors[lane](job)

        return run
