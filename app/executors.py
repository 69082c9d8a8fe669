"""Who does which job in this process."""

from missionlog.agents.agent import Agent
from missionlog.agents.checks.baseline import BaselineTaker
from missionlog.agents.checks.checker import Checker
from missionlog.agents.environment.host import Host
from missionlog.agents.job import Executor
from missionlog.agents.providers.config import ModelConfig
from missionlog.agents.providers.gateway import Gateway
from missionlog.agents.roles.executors import ModelAgent, model_executors
from missionlog.agents.shell import ShellAgent
from missionlog.agents.tasks import TaskExecutor
from missionlog.app.settings import Settings
from missionlog.domain.mission.rules.due import BASELINE, CHECKS, Lane
from missionlog.domain.mission.spec import Worker


def executors(config: ModelConfig, host: Host) -> dict[Lane, Executor]:
    gateway = Gateway(config)
    agents: dict[Worker, Agent] = {"model": ModelAgent(gateway, host), "shell": ShellAgent(host)}
    return {
        **{Lane("task", worker): TaskExecutor(host, agent) for worker, agent in agents.items()},
        **model_executors(gateway, host),
        CHECKS: Checker(host),
        BASELINE: BaselineTaker(host),
    }


def model_config(settings: Settings) -> ModelConfig:
    key = settings.provider_key
    return ModelConfig(
        provider=settings.provider,
        api_key=key.get_secret_value() if key else None,
        key_is_token=bool(settings.auth_token and not settings.api_key),
        signs_in=settings.signs_in,
        base_url=settings.base_url,
        max_tokens=settings.max_tokens,
        context_tokens=settings.context_tokens,
    )
