"""The jobs that a model does."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from missionlog.agents.host import Host
from missionlog.agents.job import Executor
from missionlog.agents.model.ask import NoAnswer
from missionlog.agents.model.classifier import classify
from missionlog.agents.model.config import ModelConfig
from missionlog.agents.model.errors import Overflow, Stop
from missionlog.agents.model.evaluator import evaluate
from missionlog.agents.model.gateway import Gateway
from missionlog.agents.model.planner import plan
from missionlog.agents.model.summariser import summarise
from missionlog.agents.model.worker import work
from missionlog.domain.due import CLASSIFY, MODEL_EVALUATION, MODEL_PLAN, MODEL_TASK, SUMMARY, Lane
from missionlog.domain.outcomes import Failed, Outcome, Unreadable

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
