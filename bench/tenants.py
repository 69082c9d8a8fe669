"""Fifty workspaces on PostgreSQL and Kafka, with two worker processes, while one of them floods.

It measures the others' wait to start, from the request to the task's claim: with no flood, under a flood that may take
every slot, and under one with a limit on slots. It fails if that wait passes twice the idle figure plus one step,
if the log shows a limit to have been passed, or if an erased canary is left in a table or a file.
"""

import argparse
import asyncio
import math
import random
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing
from datetime import datetime
from decimal import Decimal
from functools import partial
from pathlib import Path

import orjson
import psycopg
import uvloop

from bench.serving import Http, Refused, Served, new_store, print_figures
from missionlog.agents.environment import sandbox
from missionlog.client import ApiError, Client
from missionlog.domain.billing.ceiling import PlannedCall
from missionlog.domain.mission.outcomes import Done, Result, Summary, Usage
from missionlog.domain.mission.rules.due import MODEL_TASK, SUMMARY
from tests.support.cluster import metrics, patiently
from tests.support.kafka import Kafka

STEP_S = 0.5
WORKER_SLOTS = 16  # in each process
MISSIONS_A_SECOND = 10  # of all the others together
FLOOD_CONNECTIONS = 8
FLOOD_PAUSE_S = 0.02  # on each connection, or the flooding client alone would take one of two cores
LIMITS = {"active_missions": 40, "requests_per_second": 50, "stored_bytes": 50_000_000}
FLOOD_SLOTS = 8
FLOOD_CREDITS = 20
ONE_TASK = {"goal": "One step", "tasks": [{"key": "a"}]}
WIDE = {"goal": "Flood", "tasks": [{"key": f"t{number}"} for number in range(8)]}
CANARY = "canary-7f3a9c"
LEASE_ENDS = ("TaskCompleted", "TaskFailed", "TaskBlocked", "JobReleased", "SummaryWritten")


async def _work(step_s, job):
    """It passes the same gate for money as a model's call, and takes as long as one step."""
    allowed = await job.allow_call(PlannedCall(job.mission.profile.model, most_input_tokens=1000, max_tokens=100))
    if not isinstance(allowed, int):
        return allowed
    await asyncio.sleep(step_s)
    job.last_usage = Usage(input_tokens=1000, output_tokens=allowed)
    return Done(result=Result(summary="Done"))


async def _sum_up(job):
    return Summary(text="Done")


def steps(step_s):
    return {MODEL_TASK: partial(_work, step_s), SUMMARY: _sum_up}


class Log:
    """The stored events, read with nothing of missionlog's."""

    def __init__(self, url):
        self._url = url

    def events(self, prefix, after=0):
        query = (
            "SELECT originator_id, topic, state FROM missionlog_events "
            "WHERE originator_id LIKE %s AND notification_id > %s ORDER BY notification_id"
        )
        with psycopg.connect(self._url) as connection:
            rows = connection.execute(query, [f"{prefix}%", after]).fetchall()
        return [(stream, name, orjson.loads(state)) for stream, name, state in rows]

    def head(self):
        with psycopg.connect(self._url) as connection:
            return connection.execute("SELECT max(notification_id) FROM missionlog_events").fetchone()[0]

    def peak(self, prefix, after, begins, ends):
        level = most = 0
        for _, name, _ in self.events(prefix, after):
            level += (name in begins) - (name in ends)
            most = max(most, level)
        return most

    def tables_with(self, text):
        with psycopg.connect(self._url) as connection:
            tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
            query = "SELECT 1 FROM {} AS t WHERE strpos(t::text, %s) > 0 OR strpos(t::text, %s) > 0"
            forms = [text, text.encode().hex()]  # a row's text has its bytes in hex
            return [name for (name,) in tables if connection.execute(query.format(name), forms).fetchone()]


async def waits(log, others, seconds):
    """Missions arrive at random, and none waits for the answer to the one before."""
    sent_at, after, chance = {}, log.head(), random.Random(1)

    async def start(http):
        began = time.time()
        sent_at[(await http.send("POST", "/missions", ONE_TASK))["id"]] = began

    async with asyncio.TaskGroup() as starts:
        for number in range(round(seconds * MISSIONS_A_SECOND)):
            starts.create_task(start(others[number % len(others)]))
            await asyncio.sleep(chance.expovariate(MISSIONS_A_SECOND))
    for http in others:
        await http.until_none_is_active()
    claimed_at = {}
    for stream, name, event in await asyncio.to_thread(log.events, "mission/quiet", after):
        if name == "TaskStarted":
            claimed_at.setdefault(stream.rpartition("/")[2], datetime.fromisoformat(event["time"]).timestamp())
    return sorted(claimed_at[mission] - at for mission, at in sent_at.items())


def p95(ordered):
    return ordered[math.ceil(0.95 * len(ordered)) - 1]


async def flood(http, answers):
    """It heeds no Retry-After."""

    async def on_one_connection():
        while True:
            try:
                await http.send("POST", "/missions", WIDE)
                answers["started"] += 1
            except Refused as refusal:
                answers[refusal.problem["limit"]] += 1
            await asyncio.sleep(FLOOD_PAUSE_S)

    await asyncio.gather(*(on_one_connection() for _ in range(FLOOD_CONNECTIONS)))


async def under_a_flood(host, log, others, seconds, name, limits):
    """The figures, and what was passed. Each flood has a workspace of its own, which is deleted after it."""
    host.save_workspace(name, limits=limits)
    limit = host.workspace(name).effective_limits
    answers, began = Counter(), time.time()
    with closing(Http(host.url, host.make_token("operator", workspace=name).token)) as http:
        flooding = asyncio.create_task(flood(http, answers))
        await asyncio.sleep(2)
        waited = await waits(log, others, seconds)
        if flooding.done():
            flooding.result()
        flooding.cancel()
    clock_seconds, prefix = int(time.time()) - int(began) + 1, f"mission/{name}/"
    admitted = answers.total() - answers["requests_per_second"]
    used = {
        "slots": log.peak(prefix, 0, ("TaskStarted", "JobStarted"), LEASE_ENDS),
        "active_missions": log.peak(prefix, 0, ("MissionStarted",), ("MissionEnded",)),
        "requests_per_second": admitted / clock_seconds,
        "credits_per_day": sum(
            Decimal(it["data"]["credits"]) for _, kind, it in log.events(prefix) if kind == "UsageCharged"
        ),
    }
    passed = [f"{name}: {key}" for key, amount in used.items() if amount > (getattr(limit, key) or math.inf)]
    figures = {"p95_s": p95(waited), "offered_per_s": answers.total() / clock_seconds, **used}
    host.delete_workspace(name)
    await asyncio.to_thread(
        patiently, lambda: any(kind == "WorkspaceErased" for _, kind, _ in log.events(f"workspace/{name}"))
    )
    return {f"{name}_{key}": float(value) for key, value in figures.items()}, passed


def bytes_after_uploading(host):
    with Client(host.url, host.make_token("operator", workspace="uploader").token) as tenant:
        for _ in range(20):
            try:
                tenant.upload(random.randbytes(LIMITS["stored_bytes"] // 12))
            except ApiError as refusal:
                if refusal.status != 429:
                    raise
    return host.workspace("uploader").usage.stored_bytes


def places_with_a_canary(host, log, home):
    """After a mission that held one in its goal, its upload, its output and a file that it wrote has been erased."""

    def places():
        files = [path for path in Path(home).rglob("*") if path.is_file() and CANARY.encode() in path.read_bytes()]
        return [*log.tables_with(CANARY), *map(str, files)]

    host.save_workspace("leaver", allow_run=True)
    with Client(host.url, host.make_token("admin", workspace="leaver").token) as tenant:
        task = {"key": "a"} if sandbox.unavailable() else {"key": "a", "run": "tee copy < given"}
        upload = tenant.upload(CANARY.encode())
        mission = tenant.wait(tenant.start({"goal": CANARY, "files": {"given": upload.id}, "tasks": [task]}).id)
        if mission.status != "completed" or not places():
            raise RuntimeError(f"The canary's mission ended as {mission.status}, or left no canary to erase.")
        tenant.erase(mission.id, "The bench asked")
    deadline = time.monotonic() + 10  # other processes clear their own files as they hear of it
    while (left := places()) and time.monotonic() < deadline:
        time.sleep(0.5)
    return left


async def measure(host, log, options):
    tokens = [host.make_token("operator", workspace=f"quiet{number}").token for number in range(options.workspaces - 1)]
    with ExitStack() as stack:
        others = [stack.enter_context(closing(Http(host.url, token))) for token in tokens]
        await waits(log, others, len(others) / MISSIONS_A_SECOND)  # to warm up
        idle_s = p95(await waits(log, others, options.seconds))
        figures, faults = {"idle_p95_s": idle_s, "allowed_p95_s": 2 * idle_s + STEP_S}, []
        floods = {
            "flood": {},
            "limited_flood": {"slots": FLOOD_SLOTS, "credits_per_day": FLOOD_CREDITS * options.seconds // 5},
        }
        for name, limits in floods.items():
            measured, passed = await under_a_flood(host, log, others, options.seconds, name, limits)
            figures |= measured
            faults += [f"a limit was passed in {each}" for each in passed]
            if figures[f"{name}_p95_s"] > figures["allowed_p95_s"]:
                faults.append(f"the others waited too long in {name}")
    return figures, faults


def have_equal_shares(workers):
    first, second = (metrics(worker).get("consumer_partitions") for worker in workers)
    return first and first == second


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workspaces", type=int, default=50)
    parser.add_argument("--seconds", type=int, default=20, help="of each of the three measurements")
    options = parser.parse_args()
    with new_store() as store, Kafka() as kafka, ExitStack() as stack:
        settings = {**store, "kafka": kafka.bootstrap, "kafka_prefix": f"bench-{time.time_ns()}", "sweep_s": 0}
        settings |= {"worker_slots": WORKER_SLOTS, **{f"workspace_{name}": limit for name, limit in LIMITS.items()}}
        roles = (("api", "projections", "relay", "planner"), ("worker",), ("worker",))
        api, *workers = [stack.enter_context(Served(settings, each, STEP_S, steps)) for each in roles]
        patiently(lambda: have_equal_shares(workers))
        host, log = stack.enter_context(api.client()), Log(store["database_url"])
        figures, faults = uvloop.run(measure(host, log, options))
        figures["stored_bytes"] = bytes_after_uploading(host)
        if figures["stored_bytes"] > LIMITS["stored_bytes"]:
            faults.append("the limit on stored bytes was passed")
        faults += [f"the canary is in {place}" for place in places_with_a_canary(host, log, store["home"])]
    print_figures(figures)
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
