"""The jobs that a model does."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from missionlog.agents import guests
from missionlog.agents.environment.base import Environment
from missionlog.agents.environment.host import Host
from missionlog.agents.job import Classification, Executor, Job
from missionlog.agents.providers.errors import Overflow, Stop
from missionlog.agents.providers.gateway import Gateway
from missionlog.agents.roles.ask import Answer, NoAnswer, ask
from missionlog.agents.roles.chat import Chat
from missionlog.agents.roles.classifier import classify
from missionlog.agents.roles.evaluator import evaluate
from missionlog.agents.roles.eyes import Eyes
from missionlog.agents.roles.fetches import with_fetched
from missionlog.agents.roles.planner import plan
from missionlog.agents.roles.records import Records
from missionlog.agents.roles.summariser import summarise
from missionlog.agents.roles.worker import work
from missionlog.domain.mission.outcomes import Done, Failed, Outcome, Unreadable
from missionlog.domain.mission.rules.due import CLASSIFY, MODEL_EVALUATION, MODEL_PLAN, SUMMARY, Lane
from missionlog.domain.mission.spec import ModelRole

Role = Callable[[Any, Gateway], Awaitable[Outcome]]


class ModelAgent:
    """The built-in loop, which is a model with tools, or the guest that the mission's profile names in its place."""

    def __init__(self, gateway: Gateway, host: Host) -> None:
        self._gateway, self._host = gateway, host

    async def __call__(self, job: Job, environment: Environment) -> Outcome:
        if job.mission.profile.guest_for("worker"):
            await guests.load()
            from missionlog.agents.guests import worker

            role = partial(worker.work, host=self._host, environment=environment)
            return await _execute("worker", role, self._gateway, job)
        outcome = await _execute("worker", partial(work, environment=environment), self._gateway, job)
        return await with_fetched(job, outcome) if isinstance(outcome, Done) else outcome


def model_executors(gateway: Gateway, host: Host) -> dict[Lane, Executor]:
    """For the jobs that are not tasks."""
    asker = partial(_ask_whoever_has_the_role, host)
    roles: dict[Lane, tuple[ModelRole, Role]] = {
        MODEL_PLAN: ("planner", partial(plan, host=host, ask=asker)),
        MODEL_EVALUATION: ("evaluator", partial(evaluate, host=host, ask=asker)),
        SUMMARY: ("summariser", partial(summarise, host=host)),
        CLASSIFY: ("classifier", partial(classify, host=host)),
    }
    return {lane: partial(_execute, name, role, gateway) for lane, (name, role) in roles.items()}


async def _ask_whoever_has_the_role(
    host: Host, chat: Chat, role: ModelRole, question: str, records: Records, shape: type[Answer], eyes: Eyes
) -> Answer:
    if chat.job.mission.profile.guest_for(role):
        await guests.load()
        from missionlog.agents.guests import asking

        return await asking.ask(host, chat, role, question, records, shape)
    return await ask(chat, role, question, records, shape, eyes)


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
