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
from missionlog.domain.mission.outcomes import Failed, Outcome, Unreadable
from missionlog.domain.mission.rules.due import CLASSIFY, MODEL_EVALUATION, MODEL_PLAN, MODEL_TASK, SUMMARY, Lane

Role = Callable[[Any, Gateway], Awaitable[Outcome]]


def model_executors(config: ModelConfig, host: Host) -> dict[Lane, Executor]:
    gateway = Gateway(config)
    roles: dict[Lane, Role] = {
        MODEL_PLAN: plan,
        MODEL_TASK: partial(work, host=host),
        MODEL_EVALUATION: evaluate,
        SUMMARY: summarise,
        CLASSIFY: classify,
    }
    return {lane: partial(_execute, role, gateway) for lane, role in roles.items()}


async def _execute(role: Role, gateway: Gateway, job: Any) -> Outcome:
    try:
        return await role(job, gateway)
    except Stop as stop:
        return stop.outcome
    except NoAnswer as fault:
        return Unreadable(error=str(fault))
    except Overflow as overflow:
        taken = f"which MISSIONLOG_CONTEXT_TOKENS gives as {gateway.config.context_tokens:,}"
        return Failed(error=f"the prompt does not fit in the model's context, {taken}: {overflow}", retry=False)
