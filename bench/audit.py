"""Verifying and rebuilding against a bare replay, and their memory as the log grows tenfold."""

import argparse
import asyncio
import json
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from itertools import groupby

from missionlog.app.settings import Settings
from missionlog.projections.maintenance.rebuild import rebuild
from missionlog.projections.maintenance.soundness import StoreCheck
from missionlog.store.log import walk
from missionlog.store.log.database import Database
from missionlog.store.log.repository import fold
from missionlog.store.log.streams import Stream

SIZES, QUICK_SIZES = (100_000, 1_000_000), (3_000, 30_000)


async def replay(database):
    """Read, decode and fold, and keep nothing."""
    stream = Stream("")
    async for page in walk.pages(database):
        for name, events in groupby(page, lambda stored: stored.originator_id):
            stream = fold(stream if stream.id == name else Stream(name), events)
    return []


async def verify(database):
    return [fault async for fault in StoreCheck(database).faults()]


WORK = {"replay": replay, "verify": verify, "rebuild": rebuild}


def measure(name, home, url):
    with closing(Database(Settings(home=home, database_url=url).database)) as database:
        events = asyncio.run(walk.count(database))
        began = time.perf_counter()
        if faults := asyncio.run(WORK[name](database)):
            raise RuntimeError(f"{name} found faults: {faults[:3]}")
        seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"events": events, "events_per_s": round(events / seconds), "peak_mib": round(peak / 2**20, 1)}


async def grow(size, home, url):
    from bench import engines, standins  # so that they are not in the measured processes' memory

    async with engines.engine_on(engines.store_at(home, url)) as engine:
        missions = 50
        while (events := await walk.count(engine.database)) < size:
            await standins.fill(engine, missions)
            each = (await walk.count(engine.database) - events) // missions
            missions = max(1, (size - events) // each - missions + 1)


def in_a_new_process(*arguments):
    """A process's peak memory includes that of the one which started it, so this one stays small."""
    command = [sys.executable, "-m", "bench.audit", *map(str, arguments)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def figures_at(size, home, url):
    store = ("--home", home, *(("--database", url) if url else ()))
    in_a_new_process("--grow", size, *store)
    figures = {name: in_a_new_process("--measure", name, *store) for name in WORK}
    for name in ("verify", "rebuild"):
        figures[name]["of_replay"] = round(figures[name]["events_per_s"] / figures["replay"]["events_per_s"], 2)
    return figures


def compare(sizes):
    from tests.support.postgres import Postgres

    figures = {}
    for kind in ("sqlite", "postgres"):
        with ExitStack() as stack:
            home = stack.enter_context(tempfile.TemporaryDirectory())
            url = stack.enter_context(Postgres()).new_database() if kind == "postgres" else None
            small, large = (figures_at(size, home, url) for size in sizes)
        growth = {name: round(large[name]["peak_mib"] / small[name]["peak_mib"], 2) for name in WORK}
        figures[kind] = {"small": small, "large": large, "memory_growth": growth}
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small logs, to see that it works")
    for step in ("--grow", "--measure", "--home", "--database"):
        parser.add_argument(step, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.grow:
        print(json.dumps(asyncio.run(grow(int(options.grow), options.home, options.database))))
    elif options.measure:
        print(json.dumps(measure(options.measure, options.home, options.database)))
    else:
        print(json.dumps(compare(QUICK_SIZES if options.quick else SIZES)))
