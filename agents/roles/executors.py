"""The jobs that a model does."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from missionlog.agents.environment.host import Host
from missionlog.agents.job import Executor
from missionlog.agents.providers.config import ModelConfig
from missionlog.agents.providers.errors import Overflow, Stop
from missionlog.agents.providers.gateway import Gateway
from missionlog.agents.roles.ask import NoAnswer
from missionlog.agents.roles.classifier import classify
from missionlog.agents.roles.evaluator import evaluate
from missionlog.agents.roles.planner import plan
from missionlog.agents.roles.summariser import summarise
from missionlog.agents.roles.worker import work
from missionlog.agents.tasks import TaskExecutor
from missionlog.domain.mission.outcomes import Failed, Outcome, Unreadable
from missionlog.domain.mission.rules.due import CLASSIFY, MODEL_EVALUATION, MODEL_PLAN, MODEL_TASK, SUMMARY, Lane

Role = Callable[..., Awaitable[Outcome]]  # takes a job, and the worker also an environment


def model_executors(config: ModelConfig, host: Host) -> dict[Lane, Executor]:
    roles = model_roles(config)
    return {**roles, MODEL_TASK: TaskExecutor(host, roles[MODEL_TASK])}


def model_roles(config: ModelConfig) -> dict[Lane, Role]:
    """That of `MODEL_TASK` is an `Agent`: the built-in loop."""
    gateway = Gateway(config)
    roles: dict[Lane, Role] = {
        MODEL_PLAN: plan,
        MODEL_TASK: work,
        MODEL_EVALUATION: evaluate,
        SUMMARY: summarise,
        CLASSIFY: classify,
    }
    return {lane: partial(_execute, role, gateway) for lane, role in roles.items()}


async def _execute(role: Role, gateway: Gateway, job: Any, *more: Any) -> Outcome:
    try:
        return await role(job, gateway, *more)
    except Stop as stop:
        return stop.outcome
    except NoAnswer as fault:
        return Unreadable(error=str(fault))
    except Overflow as overflow:
        taken = f"which MISSIONLOG_CONTEXT_TOKENS gives as {gateway.config.context_tokens:,}"
        return Failed(error=f"the prompt does not fit in the model's context, {taken}: {overflow}", retry=False)
