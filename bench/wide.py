"""Shapes and routes other than the reference mission's, small and large, through the Python client.

Prints milliseconds for each, on SQLite or on PostgreSQL.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from itertools import islice

import uvloop

from bench import standins
from bench.engines import engine_on, slots
from bench.serving import TOKEN, Served, new_store, print_figures
from missionlog.app.engine import Engine
from missionlog.app.server import Background
from missionlog.app.settings import Settings
from missionlog.client import Client
from missionlog.contracts.models import CloudEvent
from missionlog.domain.conversation import chat
from missionlog.domain.shared.errors import Invalid
from tests.support.messages import MessagesServer, by_turn, call, finish
from tests.support.servers import EXTERNAL

EVENTS_A_MISSION = 25
SHAPES = {
    "chain": lambda number: [number - 1],
    "fan": lambda number: [],
    "diamonds": lambda number: [number - 1, number - 2] if number % 3 == 0 else [number - number % 3],
}


def timed(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - began) * 1000


def graph(needs, size):
    return [{"key": str(n), "depends_on": [str(need) for need in needs(n) if need >= 0]} for n in range(size)]


def run_graph(client, tasks):
    mission = client.start({"goal": "A shape", "tasks": tasks, "max_parallel": 64})
    while next(client.missions("active"), None):
        time.sleep(0.005)
    return mission


def shapes(client):
    return {
        f"{name}_{size}": timed(run_graph, client, graph(needs, size))
        for name, needs in SHAPES.items()
        for size in (100, 5000)
    }


def routes(client, size):
    """On a mission that has this many finished tasks, and one that waits."""
    tasks = [*graph(SHAPES["fan"], size), {"key": "last", "wait_for": "go"}]
    name = client.start({"goal": "Routes", "tasks": tasks, "max_parallel": 64}).id
    client.wait(
        name, lambda mission: all(task.status != "pending" and task.status != "running" for task in mission.tasks)
    )
    calls = {
        "get": lambda: client.mission(name),
        "get_at": lambda: client.mission(name, at=size),
        "steer": lambda: client.steer(name, "Go on"),
        "tasks": lambda: list(client.tasks(name)),
        "feed": lambda: list(client.feed(name)),
        "events": lambda: list(client.events(name)),
        "export": lambda: client.send("GET", f"/missions/{name}/export"),
        "fork": lambda: client.cancel(client.fork(name).id),
        "command_show": lambda: command(client, "show", name),
        "command_feed": lambda: command(client, "feed", name),
        "command_replay": lambda: command(client, "replay", name),
    }
    figures = {
        f"{route}_{size}_tasks": statistics.median(timed(work) for _ in range(3)) for route, work in calls.items()
    }
    client.cancel(name)
    return figures


def command(client, *arguments):
    env = {**os.environ, "MISSIONLOG_URL": client.url, "MISSIONLOG_TOKEN": TOKEN}
    subprocess.run([sys.executable, "-m", "missionlog.cli", *arguments], env=env, capture_output=True, check=True)


def across_missions(client):
    calls = {
        "list": lambda: list(islice(client.missions(), 50)),
        "list_by_rare_word": lambda: list(client.missions(q="routes")),
        "list_by_rare_status": lambda: list(client.missions(status="cancelled")),
        "stats": client.stats,
        "approvals": lambda: list(client.approvals()),
        "inbox": lambda: list(client.notifications()),
        "events_by_rare_type": lambda: list(client.each(CloudEvent, "/events", type="MissionSteered")),
        "events_by_rare_actor": lambda: list(client.each(CloudEvent, "/events", actor="nobody")),
        "command_ls": lambda: command(client, "ls"),
    }
    return {name: statistics.median(timed(work) for _ in range(3)) for name, work in calls.items()}


def long_session(store):
    """A model worker against the tests' scripted server, whose own time is included."""
    steps = [call("report_progress", percent=turn / 5) for turn in range(499)]
    with MessagesServer(worker=by_turn(*steps, finish())) as api:
        engine = Engine(Settings(**store, api_key=api.key, base_url=api.url))
        with Background(engine) as server, Client(server.url, server.token) as client:
            name = client.start({"goal": "Talk", "tasks": [{"key": "a"}], "rubric": "It is done"}).id
            took = timed(client.wait, name)
            if len(api.of("worker")) != 500:
                raise RuntimeError(f"The session had {len(api.of('worker'))} turns.")
            return {"500_turns": took, "transcript_500_turns": timed(lambda: list(client.transcript(name)))}


async def store_events(store, count):
    async with engine_on(store) as engine:
        await standins.fill(engine, count // EVENTS_A_MISSION)


def twenty_iterations(client):
    name = client.start({**standins.SPEC, **EXTERNAL}).id
    for iteration in range(20):
        answers = {"plan": {"tasks": [{"key": "a"}]}, "task": {"metrics": {"n": iteration}}}
        for kind, answer in {**answers, "evaluation": {"verdict": "needs_revision"}}.items():
            client.complete(client.claim(kind, mission_id=name)[0], answer)


def large_results(client):
    name = client.start({"goal": "Large", "tasks": graph(SHAPES["chain"], 10), **EXTERNAL}).id
    for number in range(10):
        text = str(number) * 2**19
        client.complete(
            client.claim("task", mission_id=name)[0], {"summary": text, "artifacts": [{"name": "a", "content": text}]}
        )
    list(client.artifacts(name))


def many_workspaces(client):
    for number in range(200):
        with Client(client.url, client.make_token("operator", workspace=f"tenant{number}").token) as tenant:
            tenant.wait(tenant.start(standins.SPEC).id)


def control_commands(client):
    client.say("control", "/goal Wait\n", "outside")
    texts = ["/goal status", "/goal pause", "/goal resume"] * 300
    cuts = statistics.quantiles([timed(client.say, "control", text) for text in texts], n=100)
    client.say("control", "/goal clear")
    return {"chat_control_p50": cuts[49], "chat_control_p99": cuts[98]}


def parsing():
    """The slowest of several awkward texts at each size. Linear time shows as a ratio of 16."""

    def parse(text):
        with suppress(Invalid):
            chat.parse(text)

    pieces = ["x", " ", "\n", "*", "#", "- a\n", "Rubric", "*rubric* ", "Budget:", "1,", "--cascade "]
    return {
        f"parse_{kib}_kib": max(
            min(timed(parse, start + piece * (kib * 1000 // len(piece)) + end) for _ in range(3))
            for piece in pieces
            for start, end in (
                ("/mission a", "b\nRubric: c"),
                ("/mission a\nRubric: b", "c"),
                ("/mission cancel ", "c"),
            )
        )
        for kib in (16, 256)
    }


def measure(on_postgres, stored):
    with new_store(on_postgres) as store:
        uvloop.run(store_events(store, stored))
        with Served({**store, **slots(64)}) as server, server.client() as client:
            client.save_agent({"name": "outside", "defaults": {"worker": "external"}})
            figures = control_commands(client) | shapes(client) | routes(client, 10) | routes(client, 5000)
            figures |= across_missions(client)
            figures["20_iterations_over_http"] = timed(twenty_iterations, client)
            figures["ten_results_of_1_mb"] = timed(large_results, client)
            figures["a_mission_in_each_of_200_workspaces"] = timed(many_workspaces, client)
        return figures | long_session(store) | parsing()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", choices=["sqlite", "postgres"])
    parser.add_argument("--stored", type=int, default=1_000_000, help="events in the store (default: %(default)s)")
    options = parser.parse_args()
    print_figures(measure(options.database == "postgres", options.stored))
