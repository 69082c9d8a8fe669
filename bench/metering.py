"""What credits cost: the reference mission, every step reporting usage, in an unmetered and a metered workspace."""

import statistics
import time
from decimal import Decimal
from functools import partial

import uvloop

from bench import standins
from bench.engines import engine_on
from bench.serving import new_store, print_figures
from missionlog.app.server import quiet_garbage_collector
from missionlog.commands.handlers.workspaces import HOST_ADMIN
from missionlog.commands.messages.workspaces import GrantCredits
from missionlog.commands.runtime.requests import Request
from missionlog.domain.mission.outcomes import Summary, Usage
from missionlog.domain.mission.rules.due import SUMMARY
from missionlog.store.log.streams import account_stream

MISSIONS = 1500
ROUNDS = 5


async def summarise(job):
    return Summary(text="All is done.")


async def with_usage(step, job):
    job.last_usage = Usage(input_tokens=1000, output_tokens=100)
    return await step(job)


EXECUTORS = {lane: partial(with_usage, step) for lane, step in {**standins.EXECUTORS, SUMMARY: summarise}.items()}


async def missions_per_s(metered):
    with new_store() as store:
        async with engine_on(store, 512, EXECUTORS) as engine:
            if metered:
                await engine.workspaces.grant_credits(Request(HOST_ADMIN), GrantCredits(Decimal(10**9)))
            await standins.fill(engine, 128)
            began = time.perf_counter()
            await standins.fill(engine, MISSIONS)
            seconds = time.perf_counter() - began
            account = (await engine.repository.get(account_stream("default"))).state
            if metered and (account.reserved or not account.charged):
                raise RuntimeError(f"The missions were not billed and settled: {account}")
    return MISSIONS / seconds


if __name__ == "__main__":
    quiet_garbage_collector()
    rounds = [[uvloop.run(missions_per_s(metered)) for metered in (False, True)] for _ in range(ROUNDS)]
    free, metered = map(statistics.median, zip(*rounds, strict=True))
    print_figures({"unmetered_per_s": free, "metered_per_s": metered, "cost_percent": 100 * (1 - metered / free)})
