"""Whole missions, with each role in a process of its own."""

import os
import signal
from collections import Counter

from tests.support.cluster import EVERY_ROLE, metrics, patiently
from tests.support.messages import Gate, finish
from tests.support.servers import PATIENCE_S, eventually

MISSIONS = 24
SPEC = {"goal": "Report", "rubric": "It is done", "sandbox": False, "evaluate_on": "idle", "eval_interval_s": 0}


def settled(cluster):
    return sum(event["type"] == "MissionSettled" for events in cluster.log().values() for event in events)


def assert_all_satisfied_once(cluster, api, count):
    patiently(lambda: settled(cluster) == count, 3 * PATIENCE_S)
    assert Counter(row.status for row in api.client.missions()) == {"satisfied": count}
    for events in cluster.log().values():
        accepted = Counter(event["type"] for event in events)
        assert accepted["TasksPlanned"] == accepted["TaskCompleted"] == accepted["MissionEnded"] == 1
    cluster.assert_topic_equals_log(api)


def test_missions_finish_and_the_topic_equals_the_log_in_calm_and_through_crashes(make_cluster, own_kafka, model):
    cluster = make_cluster(lease_s=10)
    api, relay, *_ = cluster.start(*EVERY_ROLE)
    for _ in range(MISSIONS):  # the groups may not have formed yet
        api.client.start(SPEC)
    assert_all_satisfied_once(cluster, api, MISSIONS)
    figures = [metrics(each) for role in ("planner", "worker", "evaluator") for each in cluster.living(role)]
    assert all(each["tokens_total:output"] and not each["swept_total"] for each in figures)
    charged = sum(value for each in figures for name, value in each.items() if name.startswith("tokens_total"))
    assert charged == model.tokens

    gate, quarter = Gate(), MISSIONS // 4
    model.scripts["worker"] = finish().held(gate)
    for _ in range(quarter):
        api.client.start(SPEC)
    victim = cluster.living("worker")[0]
    patiently(lambda: metrics(victim)["slots_busy:worker"])
    victim.kill()
    gate.release()
    for _ in range(quarter):
        api.client.start(SPEC)
    relay.kill()
    cluster.start("relay")
    for _ in range(quarter):
        api.client.start(SPEC)

    own_kafka.stop(immediate=True)
    for _ in range(quarter):
        last = api.client.start(SPEC)
    assert api.client.pause(last.id).status == api.client.mission(last.id).status == "paused"
    api.client.resume(last.id)
    assert sum(api.client.stats().by_status.values()) == 2 * MISSIONS
    assert metrics(api)["relay_lag_events"] >= quarter
    cluster.start("worker")
    own_kafka.start()
    assert_all_satisfied_once(cluster, api, 2 * MISSIONS)


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_sigterm_hands_a_job_to_the_other_worker_and_a_cancel_stops_it_while_the_broker_is_down(
    make_cluster, own_kafka, tmp_path
):
    cluster = make_cluster(lease_s=3600)  # so that only a hand-back can free the job
    api, *workers = cluster.start("api,relay", "worker", "worker")
    cluster.wait_for_groups("worker")
    pids = tmp_path / "pids"
    pids.touch()
    task = {"key": "long", "run": "echo $$ >> pids; exec sleep 600", "max_attempts": 1}
    mission = api.client.start({"goal": "Wait", "tasks": [task], "workdir": str(tmp_path), "sandbox": False})
    [first] = eventually(lambda: pids.read_text().split())
    [holder] = [worker for worker in workers if metrics(worker)["slots_busy:worker"]]

    assert holder.stop().code == 0
    [second] = eventually(lambda: pids.read_text().split()[1:])
    assert not is_running(int(first))

    own_kafka.stop(immediate=True)
    api.client.cancel(mission.id, cascade=True)
    eventually(lambda: not is_running(int(second)))
    assert api.client.wait(mission.id, timeout_s=PATIENCE_S).status == "cancelled"
    assert [each.stop().code for each in (api, *cluster.living("worker"))] == [0, 0]


def test_a_frozen_relay_is_replaced_and_does_no_harm_when_it_thaws(make_cluster):
    cluster = make_cluster()
    api, *relays = cluster.start("api", "relay", "relay")
    waiting = {**SPEC, "planner": "external"}
    api.client.start(waiting)
    cluster.assert_topic_equals_log(api)
    leader, standby = sorted(relays, key=lambda relay: -metrics(relay)["relay_leader"])
    assert (metrics(leader)["relay_leader"], metrics(standby)["relay_leader"]) == (1, 0)

    mission = api.client.start(waiting)
    leader.signal(signal.SIGSTOP)
    api.client.pause(mission.id)
    cluster.assert_topic_equals_log(api)

    leader.signal(signal.SIGCONT)
    api.client.resume(mission.id)
    patiently(lambda: not metrics(leader)["relay_leader"])
    cluster.assert_topic_equals_log(api)
    assert metrics(standby)["relay_leader"]
