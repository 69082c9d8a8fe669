"""The reference mission on missionlog. Only its steps are stand-ins: all else is the product as it ships."""

import asyncio
from functools import partial

from bench.reference import ITERATIONS, run_step
from missionlog.commands.handlers.workspaces import HOST_ADMIN
from missionlog.commands.messages.missions import StartMission
from missionlog.commands.runtime.requests import Request
from missionlog.domain.mission.outcomes import Done, Judgement, Plan, Result
from missionlog.domain.mission.rules.due import MODEL_EVALUATION, MODEL_PLAN, MODEL_TASK
from missionlog.domain.mission.spec import MissionSpec
from missionlog.domain.mission.state.mission import Mission

SPEC = {"goal": "The reference mission", "rubric": "It is done", "evaluate_on": "idle", "eval_interval_s": 0}


def plan_for(iteration):
    tasks = ITERATIONS[iteration - 1].tasks
    return {"tasks": [{"key": key, "depends_on": needs} for key, needs in tasks.items()], "reply": run_step()}


def result():
    return {"summary": run_step()}


def verdict_for(iteration):
    graded = {"id": "c1", "met": iteration == len(ITERATIONS), "evidence": ["A"]}
    return {"verdict": ITERATIONS[iteration - 1].verdict, "explanation": run_step(), "criteria": [graded]}


async def _plan(job):
    return Plan.model_validate(plan_for(job.mission.iteration))


async def _work(job):
    return Done(result=Result.model_validate(result()))


async def _evaluate(job):
    return Judgement.model_validate(verdict_for(job.mission.iteration))


EXECUTORS = {MODEL_PLAN: _plan, MODEL_TASK: _work, MODEL_EVALUATION: _evaluate}


def slowed(step_s):
    """The same steps, each taking this long."""

    async def slow(step, job):
        await asyncio.sleep(step_s)
        return await step(job)

    return {lane: partial(slow, step) for lane, step in EXECUTORS.items()} if step_s else EXECUTORS


def fan_spec(width):
    tasks = [{"key": f"t{number}"} for number in range(width)]
    return {"goal": "A wide fan", "tasks": tasks, "max_parallel": width}


class Starter:
    """Starts missions on a running engine, and waits for their ends without polling."""

    def __init__(self, engine):
        self._engine, self._waiting = engine, {}
        engine.writer.listeners.append(self._note)

    def _note(self, stream):
        mission = stream.state
        if isinstance(mission, Mission) and mission.settled and (ended := self._waiting.pop(mission.id, None)):
            ended.set_result(mission)

    async def run(self, spec=SPEC, actor=HOST_ADMIN):
        mission = await self._engine.missions.start(Request(actor), StartMission(MissionSpec.model_validate(spec)))
        self._waiting[mission.id] = ended = asyncio.get_running_loop().create_future()
        mission = await ended
        if mission.status not in ("satisfied", "completed"):
            raise RuntimeError(f"Mission {mission.id} ended as {mission.status}.")
        return mission


async def fill(engine, count, in_flight=128, spec=SPEC):
    """Run this many missions on an engine that has `EXECUTORS`, and bring its views up to date."""
    starter, unstarted = Starter(engine), iter(range(count))

    async def one_after_another():
        for _ in unstarted:
            await starter.run(spec)

    await asyncio.gather(*(one_after_another() for _ in range(in_flight)))
    await engine.projector.catch_up()
