"""Missions on a real cluster while its parts fail. The seed fixes the faults and their order, though not the timing."""

import asyncio
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import islice

from missionlog.client import ApiError, Client
from missionlog.client.missions import is_at_rest
from missionlog.client.transport import Unreachable
from missionlog.projections.soundness import StoreCheck
from missionlog.store.database import Database
from tests.support import messages
from tests.support.cluster import EVERY_ROLE, SESSION_S, Cluster, patiently
from tests.support.ports import free_port
from tests.support.postgres import Postgres
from tests.support.proxies import CommitCutter
from tests.support.servers import PATIENCE_S

LEASE_S = 4
FREEZE_S = SESSION_S + 1  # outlasts a lease, a leader's term and a place in a group
SHARE_OF_BAD_REPLIES = 0.08
SPEC = {"rubric": "It is done", "sandbox": False, "evaluate_on": "idle", "eval_interval_s": 0}
BAD_REPLIES = {
    "429": messages.error(429, retry_after=1),
    "529": messages.error(529),
    "cut stream": messages.text("Let me").cut(),
    "nonsense": messages.text("}{ \0 purple monkey"),
}


class Storm:
    def __init__(self, cluster, postgres, cutter, model, seed):
        self._cluster, self._postgres, self._cutter = cluster, postgres, cutter
        self._random, self._api_port, self._thaws = random.Random(seed), free_port(), []
        self.injected = Counter()
        [api] = cluster.start("api", port=self._api_port)
        cluster.start(*(role for role in EVERY_ROLE if role != "api"))
        self.client = cluster.enter_context(Client(api.url, api.token))
        model.scripts["planner"] = messages.plan("first", messages.task("second", depends_on=["first"]))
        for role, script in model.scripts.items():
            model.scripts[role] = partial(self._unreliably, random.Random(f"{seed} {role}"), script)

    def _unreliably(self, chance, script, request):
        if chance.random() >= SHARE_OF_BAD_REPLIES:
            return script
        name = chance.choice(list(BAD_REPLIES))
        self.injected[f"model: {name}"] += 1
        return BAD_REPLIES[name]

    def _faults(self):
        """Every kind once, in a random order, and then again."""
        roles = sorted(set(EVERY_ROLE))
        while True:
            faults = {
                "worker killed": partial(self._kill, "worker"),
                "worker frozen": partial(self._freeze, "worker"),
                "process killed": partial(self._kill, self._random.choice(roles)),
                "process frozen": partial(self._freeze, self._random.choice(roles)),
                "PostgreSQL crashed": partial(self._postgres.restart, immediate=True),
                "broker crashed": partial(self._cluster.kafka.restart, kill=True),
                "commits cut": self._cut_commits,
            }
            yield from self._random.sample(list(faults.items()), len(faults))

    def _kill(self, role):
        self._random.choice(self._cluster.living(role)).kill()
        self._cluster.start(role, port=self._api_port if role == "api" else 0)

    def _freeze(self, role):
        process = self._random.choice(self._cluster.living(role))
        process.signal(signal.SIGSTOP)
        self._thaws.append(threading.Timer(FREEZE_S, process.signal, [signal.SIGCONT]))
        self._thaws[-1].start()

    def _cut_commits(self):
        self._cutter.owed += 6

    def blow(self, missions, faults):
        """Each fault falls among a share of the missions. Gives what the API acknowledged."""
        acknowledged = []
        with ThreadPoolExecutor(4) as people:
            for share, (name, fault) in enumerate(islice(self._faults(), faults)):
                commands = people.map(self._start_and_steer, range(share, missions, faults))
                time.sleep(self._random.uniform(0.05, 0.6))
                fault()
                self.injected[name] += 1
                acknowledged += commands
        for thaw in self._thaws:
            thaw.join()
        return acknowledged

    def _start_and_steer(self, number):
        spec, advice = {"goal": f"Mission {number}", **SPEC}, f"Advice for mission {number}."
        mission = _until_answered(self.client.start, spec, key=f"start-{number}")
        try:
            _until_answered(self.client.send, "POST", f"/missions/{mission.id}/steer", {"text": advice}, key=advice)
        except ApiError as refusal:
            assert refusal.status == 409  # it has ended already
            return mission.id, None
        return mission.id, advice


def _until_answered(call, *arguments, **keywords):
    def answer():
        try:
            return call(*arguments, **keywords)
        except Unreachable:
            return None
        except ApiError as error:
            if error.status != 503:
                raise
            return None

    return patiently(answer)


async def _faults_in_store(url):
    """In the hash chains, the blobs, and the views against a fresh replay."""
    with closing(Database(url)) as database:
        return [fault async for fault in StoreCheck(database).faults()]


def _check(cluster, client, acknowledged):
    """Raises unless every promise was kept. Gives the figures."""
    ended = {}
    for mission_id, _ in acknowledged:
        mission = ended[mission_id] = _until_answered(client.wait, mission_id, is_at_rest, 3 * PATIENCE_S)
        assert mission.settled or mission.pause_reason, mission
    duplicates = cluster.assert_topic_equals_log(cluster.living("api")[0])

    log = cluster.log()
    assert sorted(log) == sorted(mission_id for mission_id, _ in acknowledged), "a start was lost or made twice"
    for mission_id, advice in acknowledged:
        events = log[mission_id]
        steered = [event["data"]["text"] for event in events if event["type"] == "MissionSteered"]
        assert steered == ([advice] if advice else []), (mission_id, steered)
        accepted = Counter(
            (event["type"], event["data"].get("task"))
            for event in events
            if event["type"] in ("TaskCompleted", "MissionEnded", "MissionSettled")
        )
        assert set(accepted.values()) <= {1}, (mission_id, accepted)
    assert {row.id: row.status for row in client.missions()} == {name: each.status for name, each in ended.items()}
    assert not (unsound := asyncio.run(_faults_in_store(cluster.database_url))), unsound[:3]
    assert not list(client.parked())
    assert not (errors := cluster.logged_errors()), errors[:3]
    return {
        "missions": dict(Counter(mission.status for mission in ended.values())),
        "events": sum(map(len, log.values())),
        "duplicates_on_topic": duplicates,
    }


def run(kafka, home, *, missions, faults, seed):
    with Postgres() as postgres, closing(CommitCutter(postgres.port)) as cutter, messages.MessagesServer() as model:
        url = postgres.new_database().replace(f":{postgres.port}/", f":{cutter.port}/")
        with Cluster(url, kafka, home, model.env, lease_s=LEASE_S) as cluster:
            storm = Storm(cluster, postgres, cutter, model, seed)
            figures = _check(cluster, storm.client, storm.blow(missions, faults))
            return {"seed": seed, **figures, "faults": dict(storm.injected), "connections_cut": cutter.cut}
