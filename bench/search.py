"""Searching a million events on PostgreSQL, against one page of the list: `python -m bench.search [--quick]`."""

import sys
from itertools import islice
from statistics import median

import uvloop

from bench import standins
from bench.engines import engine_on
from bench.serving import Served, new_store, print_figures
from bench.wide.stopwatch import timed
from missionlog.domain.shared.access import Actor
from missionlog.store.log import search_index

EVENTS_A_MISSION = 25


async def fill(store, events):
    """The rare actor's mission is halfway through the log."""
    async with engine_on(store) as engine:
        await standins.fill(engine, events // EVENTS_A_MISSION // 2)
        await standins.Starter(engine).run(actor=Actor("rare", "default", "operator"))
        await standins.fill(engine, events // EVENTS_A_MISSION // 2)
        await search_index.catch_up(engine.database)  # the last few seconds' worth


def main():
    with new_store() as store:
        uvloop.run(fill(store, 100_000 if "--quick" in sys.argv else 1_000_000))
        with Served(store) as server, server.client() as client:
            if not list(client.search(actor="rare")):
                raise RuntimeError("The search found nothing.")
            calls = {
                "page_ms": lambda: list(islice(client.missions(), 50)),
                "actor_ms": lambda: list(client.search(actor="rare")),
                "type_ms": lambda: list(client.search("MissionSteered")),
            }
            print_figures({name: median(timed(work) for _ in range(9)) for name, work in calls.items()})


if __name__ == "__main__":
    main()
