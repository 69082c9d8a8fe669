"""The reference mission on DBOS, as an async workflow on PostgreSQL."""

import argparse
import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from dbos import DBOS

from bench import harness, reference

BEST_IN_FLIGHT = 16
# Its database calls run on threads, and more than this only contend for the interpreter's lock.
THREADS = 8


@DBOS.step()
async def step() -> str:
    return reference.run_step()


async def run_stage(width: int) -> list[str]:
    if width == 1:
        return [await step()]
    return await asyncio.gather(*(step() for _ in range(width)))


# The workflows check their results and return nothing, which spares DBOS a second copy of them.
@DBOS.workflow()
async def mission() -> None:
    results = []
    for stage in reference.STAGES:
        results += await run_stage(len(stage))
    reference.check_results(results, reference.STEPS_PER_MISSION)


@DBOS.workflow()
async def fan(width: int) -> None:
    reference.check_results(await run_stage(width), width)


@asynccontextmanager
async def open_engine(options: argparse.Namespace) -> AsyncIterator[harness.Engine]:
    DBOS(
        config={
            "name": "bench",
            "system_database_url": options.database,
            "max_executor_threads": THREADS,
            "enable_otlp": False,
            "log_level": "ERROR",
        }
    )
    DBOS.launch()
    try:
        yield harness.Engine(run_mission=mission, run_fan=fan, steps_run=reference.steps_run)
    finally:
        DBOS.destroy()


if __name__ == "__main__":
    harness.run_on_postgres(open_engine, __doc__, BEST_IN_FLIGHT)
