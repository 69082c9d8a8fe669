"""Upgrades a cluster as docs/cluster.md says, with missions under way. It raises unless all end well."""

import argparse
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.cluster import Cluster, patiently
from tests.support.commands import environment, missionlog
from tests.support.kafka import Kafka
from tests.support.postgres import Postgres

ROLES = ("api,projections,notifier", "relay", "planner,evaluator,worker", "worker")


def upgrade_commands():
    page = (Path(__file__).parents[1] / "docs/cluster.md").read_text()
    return re.search(r"## Upgrading.*?```sh\n(.*?)```", page, re.DOTALL)[1]


def mission(gate):
    """Its second task is still running when the cluster is stopped."""
    commands = ["echo one > out.txt", f"until [ -e {gate} ]; do sleep 0.2; done", "echo two >> out.txt"]
    tasks = [{"key": f"t{n}", "run": run, "depends_on": [f"t{n - 1}"] if n else []} for n, run in enumerate(commands)]
    rubric = [{"text": "Both lines are there", "check": {"run": "[ $(wc -l < out.txt) = 2 ]"}}]
    return {"goal": "Outlast an upgrade", "tasks": tasks, "rubric": rubric}


def upgrade(cluster, folder, old_python, missions):
    as_old = ("sh", "-c", 'shift; exec "$0" "$@"', old_python)  # in place of this Python
    old = cluster.start(*ROLES, through=as_old)
    client, gate = old[0].client, folder / "gate"
    client.grant_credits(1000)
    ids = [client.start(mission(gate)).id for _ in range(missions)]

    def second_task_runs(name):
        return client.http.get(f"/missions/{name}").json()["tasks"][1]["status"] == "running"

    patiently(lambda: all(map(second_task_runs, ids)))
    (folder / "before.jsonl").write_bytes(b"".join(client.checkpoint()))
    too_early = missionlog("rebuild", env=cluster.env)

    began = time.monotonic()
    for process in old:
        process.process.terminate()
    assert [process.wait().code for process in old] == [0] * len(old)
    subprocess.run(["sh", "-ec", upgrade_commands()], cwd=folder, env=environment(cluster.env), check=True)
    api, *_ = cluster.start(*ROLES)
    down_s = time.monotonic() - began

    gate.touch()
    for name in ids:
        ended = api.client.wait(name, lambda each: each.settled, 120)
        assert (ended.status, {task.attempts for task in ended.tasks}) == ("satisfied", {1}), ended
    cluster.assert_topic_equals_log(api)
    assert not list(api.client.search("StoreRestored")) and not cluster.logged_errors()
    assert missionlog("verify", "--store", "--checkpoint", folder / "before.jsonl", env=cluster.env).code == 0
    return {"missions": missions, "down_s": round(down_s, 1), "refused_beside_the_old": too_early.code != 0}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old_python", help="the Python of an environment that has the earlier version")
    parser.add_argument("--missions", type=int, default=20)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Postgres() as postgres,
        Kafka() as kafka,
        Cluster(postgres.new_database(), kafka, Path(scratch, "home"), sweep_s=5) as cluster,
    ):
        print(json.dumps(upgrade(cluster, Path(scratch), options.old_python, options.missions)))
