"""Missions on real processes while their parts fail. The seed fixes the faults and their order, but not the timing."""

import random
import resource
import secrets
import shutil
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from itertools import count, islice
from pathlib import Path

from missionlog.agents.environment import sandbox
from missionlog.client import ApiError, Client
from missionlog.client.missions import is_at_rest
from missionlog.client.transport import Unreachable
from tests.support import messages
from tests.support.cluster import EVERY_ROLE, SESSION_S, Cluster, metrics, patiently
from tests.support.disks import SmallDisk
from tests.support.messages_limits import RateLimit
from tests.support.ports import free_port
from tests.support.postgres import Postgres
from tests.support.promises import PROMISES, Evidence
from tests.support.proxies import CommitCutter
from tests.support.servers import PATIENCE_S

LEASE_S = 4
FREEZE_S = SESSION_S + 1  # outlasts a lease, a leader's term and a place in a group
CUTS = 6
LASTS_S = (1, 3)  # a fault of the provider or the disk, after a job has met it
FULL_DISK_BYTES = 16 * 1024  # less than a store has, and more than a process logs
SHARE_OF_BAD_REPLIES = 0.08
SPEC = {"rubric": "It is done", "sandbox": False, "evaluate_on": "idle", "eval_interval_s": 0}
BAD_REPLIES = {
    "429": messages.error(429, retry_after=1),
    "529": messages.error(529, retry_after=2),
    "cut stream": messages.text("Let me").cut(),
    "nonsense": messages.text("}{ \0 purple monkey"),
}


class Storm:
    """Starts the processes, each given as its roles, with an unreliable model. A subclass says what else fails."""

    def __init__(self, cluster, model, seed, processes):
        self._cluster, self._seed, self._random = cluster, seed, random.Random(seed)
        self._api_port, self._thaws, self._gate = free_port(), [], None
        self._injected = Counter()
        with ThreadPoolExecutor() as threads:
            list(threads.map(self._start, processes))
        [api] = cluster.living("api")
        self._client = cluster.enter_context(Client(api.url, api.token))
        self._client.grant_credits("1000000")
        model.scripts["planner"] = messages.plan("first", messages.task("second", depends_on=["first"]))
        model.scripts["worker"] = messages.by_turn(
            messages.call("write_file", path="notes.txt", content="So far, so good."),
            lambda request: messages.finish().held(self._gate),
        )
        for role, script in model.scripts.items():
            model.scripts[role] = partial(self._unreliably, random.Random(f"{seed} {role}"), script)

    def _faults(self, number):
        """The faults of this round, by name. Each is a context manager, inside which missions are started."""
        raise NotImplementedError

    def run(self, missions, faults):
        """Raises unless every promise was kept. Gives the figures, and the evidence."""
        acknowledged = {}
        with ThreadPoolExecutor(4) as people:
            for share, (name, fault) in enumerate(islice(self._in_random_order(), faults)):
                with fault():
                    commands = people.map(self._start_and_steer, range(share, missions, faults))
                    time.sleep(self._random.uniform(0.05, 0.6))
                self._injected[name] += 1
                acknowledged.update(commands)
        assert len(acknowledged) == missions, "two starts were given one mission"
        for thaw in self._thaws:
            thaw.join()
        for mission in acknowledged:  # each 429 holds every call back for a second, so a large run takes many minutes
            _until_answered(self._client.wait, mission, is_at_rest, PATIENCE_S * max(3, missions // 150))
        patiently(lambda: not any(self._client.mission(row.id).jobs_running for row in self._client.missions("active")))
        evidence = Evidence.gather(self._cluster, self._client, acknowledged)
        for promise in PROMISES:
            promise(evidence)
        return {"seed": self._seed, **evidence.figures(), "faults": dict(self._injected)}, evidence

    def _in_random_order(self):
        """Every kind once, and then again."""
        for number in count():
            faults = list(self._faults(number).items())
            yield from self._random.sample(faults, len(faults))

    def _start_and_steer(self, number):
        spec, advice = {"goal": f"Mission {number}", **SPEC}, f"Advice for mission {number}."
        mission = _until_answered(self._client.start, spec, key=f"start-{number}")
        try:
            _until_answered(self._client.send, "POST", f"/missions/{mission.id}/steer", {"text": advice}, key=advice)
        except ApiError as refusal:
            assert refusal.status == 409  # it has ended already
            return mission.id, []
        return mission.id, [advice]

    def _unreliably(self, chance, script, request):
        if chance.random() >= SHARE_OF_BAD_REPLIES:
            return script
        name = chance.choice(list(BAD_REPLIES))
        self._injected[f"model: {name}"] += 1
        return BAD_REPLIES[name]

    def _start(self, roles, **options):
        self._cluster.start(roles, port=self._api_port if "api" in roles else 0, **options)

    def _kill(self, process):
        process.kill()
        self._start(next(roles for roles, started in self._cluster.processes.items() if process in started))

    def _freeze(self, process):
        process.signal(signal.SIGSTOP)
        self._thaws.append(threading.Timer(FREEZE_S, process.signal, [signal.SIGCONT]))
        self._thaws[-1].start()

    @contextmanager
    def _to_a_busy_worker(self, harm):
        """The model holds its replies back meanwhile, so that the worker is sure to be in the middle of a task."""
        gate = self._gate = messages.Gate()
        yield
        gate.arrived.wait(PATIENCE_S)
        workers = self._cluster.living("worker")
        harm(patiently(lambda: [each for each in workers if metrics(each)["slots_busy:worker"]])[0])
        self._gate = None
        gate.release()

    @contextmanager
    def _to_one(self, role, harm):
        yield
        harm(self._random.choice(self._cluster.living(role)))


class ClusterStorm(Storm):
    def __init__(self, cluster, model, seed, postgres, cutter, disk):
        self._model, self._postgres, self._cutter, self._disk = model, postgres, cutter, disk
        super().__init__(cluster, model, seed, EVERY_ROLE)

    def _start(self, roles):
        super()._start(roles, through=self._disk.through if roles == "worker" else ())

    def _faults(self, number):
        others = sorted(set(EVERY_ROLE) - {"worker"})
        is_crash = number % 2 == 0
        stopped = "crashed" if is_crash else "restarted"
        return {
            "busy worker killed": partial(self._to_a_busy_worker, self._kill),
            "busy worker frozen": partial(self._to_a_busy_worker, self._freeze),
            "other process killed": partial(self._to_one, self._random.choice(others), self._kill),
            "other process frozen": partial(self._to_one, self._random.choice(others), self._freeze),
            f"PostgreSQL {stopped}": partial(self._restart, self._postgres, is_crash),
            f"broker {stopped}": partial(self._restart, self._cluster.kafka, is_crash),
            f"{CUTS} commits cut": self._cut_commits,
            "provider's rate limit": partial(self._to_the_provider, "rate_limit", RateLimit(per_s=2)),
            "provider down": partial(self._to_the_provider, "outage", messages.error(503)),
            "workers' disk full": self._fill_workers_disk,
        }

    @contextmanager
    def _to_the_provider(self, setting, fault):
        before = self._model.turned_away
        setattr(self._model, setting, fault)
        yield
        patiently(lambda: self._model.turned_away > before)
        time.sleep(self._random.uniform(*LASTS_S))
        setattr(self._model, setting, None)

    @contextmanager
    def _fill_workers_disk(self):
        before = self._delays_by_the_host()
        self._disk.fill()
        yield
        patiently(lambda: self._delays_by_the_host() > before)
        time.sleep(self._random.uniform(*LASTS_S))
        self._disk.free()

    def _delays_by_the_host(self):
        events = [event for stored in self._cluster.log().values() for event in stored]
        return sum(event["type"] == "MissionDelayed" and event["data"]["cause"] == "host" for event in events)

    @contextmanager
    def _restart(self, service, is_crash):
        yield
        service.restart(immediate=is_crash)

    @contextmanager
    def _cut_commits(self):
        self._cutter.owed += CUTS
        yield
        patiently(lambda: self._cutter.cut == self._cutter.owed)


class SQLiteStorm(Storm):
    """Two processes that were started at once on a new data directory."""

    def __init__(self, cluster, model, seed):
        super().__init__(cluster, model, seed, ["api,projections,planner,worker", "worker,evaluator"])

    def _faults(self, number):
        return {
            "busy worker killed": partial(self._to_a_busy_worker, self._kill),
            "API killed": partial(self._to_one, "api", self._kill),
            "disk full": self._fill_disk,
        }

    @contextmanager
    def _fill_disk(self):
        """The kernel refuses these processes any write past the start of a file, until a command has met that."""
        yield
        limit = resource.getrlimit(resource.RLIMIT_FSIZE)
        self._limit_files((FULL_DISK_BYTES, limit[1]))
        refused = self._client.http.post("/missions", json={"goal": "No room", **SPEC})
        assert refused.status_code == 503, refused.text
        time.sleep(self._random.uniform(0.3, 1))
        self._limit_files(limit)

    def _limit_files(self, limit):
        for each in self._cluster.living("worker"):
            resource.prlimit(each.process.pid, resource.RLIMIT_FSIZE, limit)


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


def run_on_cluster(kafka, home, *, missions, faults, seed):
    with Postgres() as postgres, closing(CommitCutter(postgres.port)) as cutter, messages.MessagesServer() as model:
        url = postgres.new_database().replace(f":{postgres.port}/", f":{cutter.port}/")
        Path(home).mkdir(parents=True, exist_ok=True)
        # The workers have a data directory of their own, so the token cannot be shared through it.
        settings = {"lease_s": LEASE_S, "token": secrets.token_hex(32)}
        with closing(SmallDisk(home)) as disk, Cluster(url, kafka, home, model.env, **settings) as cluster:
            return ClusterStorm(cluster, model, seed, postgres, cutter, disk).run(missions, faults)


def run_on_sqlite(home, *, missions, faults, seed):
    with (
        messages.MessagesServer() as model,
        Cluster(None, None, home, model.env, lease_s=LEASE_S, sweep_s=0) as cluster,
    ):
        return SQLiteStorm(cluster, model, seed).run(missions, faults)


def missing_small_disk():
    return sandbox.unavailable() or (None if shutil.which("nsenter") else "Install util-linux, for nsenter.")


def missing_file_limits():
    return None if hasattr(resource, "prlimit") else "Filling another process's disk needs Linux."
