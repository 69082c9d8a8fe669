"""Times an engine. Every engine goes through this file, so all are tuned and measured alike."""

import argparse
import asyncio
import gc
import json
import statistics
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

import psutil
import uvloop

from bench.reference import STEPS_PER_MISSION

WARM_UP_MISSIONS = 20
WARM_UP_FAN = 50
DEFAULT_COUNTS = {"throughput": 300, "latency": 50, "fan": 1000}


@dataclass(frozen=True)
class Engine:
    run_mission: Callable[[], Awaitable[None]]
    # Runs one mission of this many parallel steps.
    run_fan: Callable[[int], Awaitable[None]]
    # Awaited before each clock stops, for work that trails a mission, such as its views.
    settle: Callable[[], Awaitable[None]] | None = None
    # The running total of steps. When given, a run with too few or too many fails.
    steps_run: Callable[[], int] | None = None


OpenEngine = Callable[[argparse.Namespace], AbstractAsyncContextManager[Engine]]


def argument_parser(description: str | None, in_flight: int) -> argparse.ArgumentParser:
    """The arguments that all engines share. An engine may add its own."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("workload", choices=DEFAULT_COUNTS)
    parser.add_argument("--database", metavar="URL", help="an empty PostgreSQL database")
    parser.add_argument("--count", type=_positive, help="missions to run, or steps in the fan")
    parser.add_argument(
        "--in-flight",
        type=_positive,
        default=in_flight,
        help="missions at once, for throughput (default: %(default)s)",
    )
    return parser


def run(open_engine: OpenEngine, options: argparse.Namespace) -> None:
    """Measures one workload and prints its figures as one JSON object."""
    options.count = options.count or DEFAULT_COUNTS[options.workload]
    figures = uvloop.run(_measure(open_engine, options))
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


def run_on_postgres(open_engine: OpenEngine, description: str | None, in_flight: int) -> None:
    """The whole program of a peer that cannot do without a database, and has no arguments of its own."""
    parser = argument_parser(description, in_flight)
    options = parser.parse_args()
    if not options.database:
        parser.error("--database is required")
    run(open_engine, options)


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


async def _measure(open_engine: OpenEngine, options: argparse.Namespace) -> dict[str, float]:
    async with open_engine(options) as engine:
        match options.workload:
            case "throughput":
                return await _throughput(engine, options.count, options.in_flight)
            case "latency":
                return await _latency(engine, options.count)
            case _:
                return await _fan(engine, options.count)


async def _throughput(engine: Engine, count: int, in_flight: int) -> dict[str, float]:
    # Warm up at full width, so that pools and threads have grown before the clock starts.
    await _time_missions(engine, max(WARM_UP_MISSIONS, in_flight), in_flight)
    quiet_garbage_collector()
    seconds = await _time_missions(engine, count, in_flight)
    return {"missions_per_s": count / seconds, "rss_mb": _resident_megabytes()}


async def _latency(engine: Engine, count: int) -> dict[str, float]:
    await _time_missions(engine, WARM_UP_MISSIONS, in_flight=1)
    quiet_garbage_collector()
    seconds = [await _time(engine, engine.run_mission, STEPS_PER_MISSION) for _ in range(count)]
    return {"median_ms": statistics.median(seconds) * 1000}


async def _fan(engine: Engine, width: int) -> dict[str, float]:
    await _time(engine, lambda: engine.run_fan(WARM_UP_FAN), WARM_UP_FAN)
    quiet_garbage_collector()
    return {"ms": await _time(engine, lambda: engine.run_fan(width), width) * 1000}


async def _time_missions(engine: Engine, count: int, in_flight: int) -> float:
    unstarted = iter(range(count))

    async def run_one_after_another() -> None:
        for _ in unstarted:
            await engine.run_mission()

    async def run_all() -> None:
        async with asyncio.TaskGroup() as lanes:
            for _ in range(in_flight):
                lanes.create_task(run_one_after_another())

    return await _time(engine, run_all, count * STEPS_PER_MISSION)


async def _time(engine: Engine, work: Callable[[], Awaitable[None]], expected_steps: int) -> float:
    steps_before = engine.steps_run() if engine.steps_run else 0
    started = time.perf_counter()
    await work()
    if engine.settle:
        await engine.settle()
    seconds = time.perf_counter() - started
    if engine.steps_run and (steps := engine.steps_run() - steps_before) != expected_steps:
        raise RuntimeError(f"Expected {expected_steps} steps to run, and {steps} did.")
    return seconds


def quiet_garbage_collector() -> None:
    # What start-up allocated lives for good, and rescanning it would tax the engine with most imports.
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000)


def _resident_megabytes() -> float:
    """This process and those it started, so an engine's own server counts and PostgreSQL does not."""
    this_process = psutil.Process()
    processes = [this_process, *this_process.children(recursive=True)]
    return sum(process.memory_info().rss for process in processes) / 1e6
