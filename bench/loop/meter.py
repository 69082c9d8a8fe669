"""Measures an engine on the agent loop. Every engine goes through this file."""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import psutil
import psycopg
import uvloop

from bench.harness import quiet_garbage_collector
from bench.loop import workload

STORED = "select coalesce(sum(pg_total_relation_size(relid)), 0) from pg_stat_user_tables"


def argument_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sessions", type=int)
    parser.add_argument("turns", type=int)
    parser.add_argument("--database", metavar="URL", required=True, help="an empty PostgreSQL database")
    parser.add_argument("--together", action="store_true", help="no session gets a reply until all have begun")
    return parser


@contextmanager
def model_url(options):
    together = options.sessions if options.together else 0
    command = [sys.executable, "-m", "bench.loop.model_server", "--together", str(together)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


class Meter:
    """Make it after the warm-up. `pid` is the engine's, and the processes that it has waited for count with it."""

    def __init__(self, options, model, pid=None):
        self._options, self._model, self._engine = options, model, psutil.Process(pid)
        self._before = self._read()

    def _read(self):
        wall, cpu = time.perf_counter(), sum(self._engine.cpu_times()[:4])
        with psycopg.connect(self._options.database) as connection, urllib.request.urlopen(self._model) as counts:
            return {"wall": wall, "cpu": cpu, "stored": int(connection.execute(STORED).fetchone()[0])} | json.load(
                counts
            )

    def report(self):
        used = {name: value - self._before[name] for name, value in self._read().items()}
        turns = self._options.sessions * self._options.turns
        if (used["turns"], used["endings"]) != (turns, self._options.sessions):
            raise RuntimeError(
                f"Expected {turns} turns in {self._options.sessions} sessions, and the model saw {used}."
            )
        peak_kib = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{self._engine.pid}/status").read_text())[1]
        figures = {
            "turns_per_cpu_s": turns / used["cpu"],
            "turns_per_s": turns / used["wall"],
            "stored_kb_per_turn": used["stored"] / turns / 1000,
            "peak_mb": int(peak_kib) * 1024 / 1e6,
        }
        print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


def run_in_this_process(description, open_agent):
    """`open_agent(database, model, folder)` is a context manager that gives `session(turns)`."""
    options = argument_parser(description).parse_args()

    async def measure(model, folder):
        async with open_agent(options.database, model, folder) as session:
            await asyncio.gather(*(session(workload.WARM_UP_TURNS) for _ in range(workload.WARM_UP_SESSIONS)))
            quiet_garbage_collector()
            meter = Meter(options, model)
            await asyncio.gather(*(session(options.turns) for _ in range(options.sessions)))
            meter.report()

    with model_url(options) as model, workload.files_to_read() as folder:
        uvloop.run(measure(model, folder))
