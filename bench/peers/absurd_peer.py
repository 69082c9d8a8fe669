"""The reference mission on Absurd: one task is one mission, and each of its steps is a checkpoint.

Each lane has a connection, spawns a task and then works one off, so that no time goes to polling.
"""

import argparse
import asyncio
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from absurd_sdk import AsyncAbsurd

from bench import harness, reference

BEST_IN_FLIGHT = 8


async def step() -> str:
    return reference.run_step()


class Lane:
    def __init__(self, database: str) -> None:
        self.client, self._has_worked = AsyncAbsurd(database), False
        self.client.register_task("mission")(self._mission)

    async def _mission(self, params, context) -> None:
        results = []
        for stage in params["stages"]:
            if len(stage) == 1:
                results.append(await context.step(stage[0], step))
            else:
                results += await asyncio.gather(*(context.step(name, step) for name in stage))
        reference.check_results(results, sum(map(len, params["stages"])))
        self._has_worked = True

    async def run(self, stages) -> None:
        await self.client.spawn("mission", {"stages": stages})
        self._has_worked = False
        while not self._has_worked:  # a claim can lose a race with another lane's
            await self.client.work_batch()


@asynccontextmanager
async def open_engine(options: argparse.Namespace) -> AsyncIterator[harness.Engine]:
    setup = [Path(sys.executable).with_name("absurdctl"), "init", "-d", options.database]
    subprocess.run(setup, check=True, stdout=subprocess.DEVNULL)
    idle = [Lane(options.database) for _ in range(options.in_flight if options.workload == "throughput" else 1)]
    await idle[0].client.create_queue()

    async def run(stages) -> None:
        lane = idle.pop()
        await lane.run(stages)
        idle.append(lane)

    yield harness.Engine(
        run_mission=lambda: run(reference.STAGES),
        run_fan=lambda width: run([list(map(str, range(width)))]),
        steps_run=reference.steps_run,
    )
    for lane in idle:
        await lane.client.close()


if __name__ == "__main__":
    harness.run_on_postgres(open_engine, __doc__, BEST_IN_FLIGHT)
