"""Missions of other shapes than the reference's, and what must not grow as a mission gets older."""

import statistics
import time
from contextlib import suppress

from bench import standins
from bench.engines import slots
from bench.serving import Served, new_store
from bench.wide.stopwatch import timed
from missionlog.app.engine import Engine
from missionlog.app.server import Background
from missionlog.app.settings import Settings
from missionlog.client import Client
from missionlog.domain.conversation import chat
from missionlog.domain.shared.errors import Invalid
from tests.support.guests import scripted
from tests.support.messages import MessagesServer, by_turn, call, finish
from tests.support.servers import EXTERNAL

SHAPES = {
    "chain": lambda number: [number - 1],
    "fan": lambda number: [],
    "diamonds": lambda number: [number - 1, number - 2] if number % 3 == 0 else [number - number % 3],
}


def graph(needs, size):
    return [{"key": str(n), "depends_on": [str(need) for need in needs(n) if need >= 0]} for n in range(size)]


def run_graph(client, tasks):
    mission = client.start({"goal": "A shape", "tasks": tasks, "max_parallel": 64})
    while next(client.missions("active"), None):
        time.sleep(0.005)
    return mission


def graphs(client):
    return {
        f"{name}_{size}": timed(run_graph, client, graph(needs, size))
        for name, needs in SHAPES.items()
        for size in (100, 5000)
    }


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


def guest_calls(store):
    """A scripted guest in its sandbox, whose every model call passes the gateway."""
    with MessagesServer() as api:
        engine = Engine(Settings(**store, api_key=api.key, base_url=api.url))
        with Background(engine) as server, Client(server.url, server.token) as client:

            def work(calls):
                client.save_agent({"name": "guest", "acp": scripted(f"for _ in range({calls}): model()\nsay('Done')")})
                name = client.start({"goal": "Talk", "tasks": [{"key": "a"}], "agent": "guest"}).id
                if (status := client.wait(name).status) != "completed" or len(api.of("guest")) < calls:
                    raise RuntimeError(f"The guest's mission is {status}, after {len(api.of('guest'))} calls.")

            work(1)
            return {f"guest_of_{calls}_calls": timed(work, calls) for calls in (1, 200)}


def iterations(client):
    """Over HTTP, each with a plan of three tasks, their results and a verdict. Medians of twenty."""
    name = client.start({**standins.SPEC, **EXTERNAL, "max_iterations": 1000}).id

    def iterate(number):
        def answer(kind, result):
            for job in client.claim(kind, mission_id=name, limit=3, wait_s=10):
                client.complete(job, result)

        answer("plan", {"tasks": [{"key": f"{key}{number}", "prompt": f"Do {key} {number}"} for key in "abc"]})
        answer("task", {**standins.result(), "metrics": {"n": number}})
        answer("evaluation", {"verdict": "needs_revision", "explanation": f"Part {number} is missing"})

    times = [timed(iterate, number) for number in range(360)]
    client.cancel(name)
    return {f"iteration_{number}": statistics.median(times[number - 10 : number + 10]) for number in (20, 350)}


def steering_answers(client):
    name = client.start({**standins.SPEC, **EXTERNAL}).id
    sizes = []

    def steer(number):
        sizes.append(len(client.send("POST", f"/missions/{name}/steer", {"text": f"{number:0200}"}).content))

    times = [timed(steer, number) for number in range(1000)]
    client.cancel(name)
    if sizes[-1] > sizes[0] + 100:
        raise RuntimeError(f"A steering answer grew from {sizes[0]} bytes to {sizes[-1]}.")
    return {f"steer_{number}": statistics.median(times[number - 10 : number + 10]) for number in (20, 990)}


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


def measure(on_postgres):
    with new_store(on_postgres) as store, Served({**store, **slots(64)}) as server, server.client() as client:
        client.save_agent({"name": "outside", "defaults": {"worker": "external"}})
        figures = control_commands(client) | graphs(client) | iterations(client) | steering_answers(client)
        figures["ten_results_of_1_mb"] = timed(large_results, client)
        figures["a_mission_in_each_of_200_workspaces"] = timed(many_workspaces, client)
    for part in (long_session, guest_calls):
        with new_store(on_postgres) as store:
            figures |= part(store)
    return figures | parsing()
