"""The jobs that a model does."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from missionlog.agents.environment.base import Environment
from missionlog.agents.environment.host import Host
from missionlog.agents.job import Classification, Executor, Job
from missionlog.agents.providers.errors import Overflow, Stop
from missionlog.agents.providers.gateway import Gateway
from missionlog.agents.roles.ask import NoAnswer
from missionlog.agents.roles.classifier import classify
from missionlog.agents.roles.evaluator import evaluate
from missionlog.agents.roles.fetches import with_fetched
from missionlog.agents.roles.planner import plan
from missionlog.agents.roles.summariser import summarise
from missionlog.agents.roles.worker import work
from missionlog.domain.mission.outcomes import Done, Failed, Outcome, Unreadable
from missionlog.domain.mission.rules.due import CLASSIFY, MODEL_EVALUATION, MODEL_PLAN, SUMMARY, Lane
from missionlog.domain.mission.spec import ModelRole

Role = Callable[[Any, Gateway], Awaitable[Outcome]]


class ModelAgent:
    """The built-in loop: a model with tools."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    async def __call__(self, job: Job, environment: Environment) -> Outcome:
        outcome = await _execute("worker", partial(work, environment=environment), self._gateway, job)
        return await with_fetched(job, outcome) if isinstance(outcome, Done) else outcome


def model_executors(gateway: Gateway, host: Host) -> dict[Lane, Executor]:
    """For the jobs that are not tasks."""
    roles: dict[Lane, tuple[ModelRole, Role]] = {
        MODEL_PLAN: ("planner", partial(plan, host=host)),
        MODEL_EVALUATION: ("evaluator", partial(evaluate, host=host)),
        SUMMARY: ("summariser", summarise),
        CLASSIFY: ("classifier", classify),
    }
    return {lane: partial(_execute, name, role, gateway) for lane, (name, role) in roles.items()}


async def _execute(name: ModelRole, role: Role, gateway: Gateway, job: Any) -> Outcome:
    profile = job.request.profile if isinstance(job, Classification) else job.mission.profile
    try:
        gateway = await gateway.for_job(job)
        gateway = await gateway.for_role(profile, name)
        return await role(job, gateway)
    except Stop as stop:
        return stop.outcome
    except NoAnswer as fault:
        return Unreadable(error=str(fault))
    except Overflow as overflow:
        taken = f"which is taken to be {gateway.config.window_tokens:,} (see MISSIONLOG_CONTEXT_TOKENS)"
        return Failed(error=f"the prompt does not fit in the model's context, {taken}: {overflow}", retry=False)
