"""External planners, workers and evaluators, over HTTP."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from missionlog.store.log import cache
from tests.support.servers import EXTERNAL, PATIENCE_S, eventually, refusal

MISSION = {"goal": "Write the report", "rubric": "The report exists", "evaluate_on": "idle", **EXTERNAL}
SATISFIED = {"verdict": "satisfied", "criteria": [{"id": "c1", "met": True, "evidence": ["a"]}]}


def batch(server, *keys, **fields):
    return server.client.start({"goal": "Work", "tasks": [{"key": key} for key in keys], **EXTERNAL, **fields})


def test_a_mission_goes_from_goal_to_verdict(start_server, database_url):
    server = start_server(database_url=database_url)
    client, mission = server.client, server.client.start(MISSION)
    client.complete(server.claim("plan"), {"tasks": [{"key": "a"}, {"key": "b", "depends_on": ["a"]}]})
    made = {"summary": "A is done", "artifacts": [{"name": "a.md", "content": "# A"}]}
    client.complete(server.claim("task"), made, {"input_tokens": 100, "output_tokens": 20})
    second = server.claim("task")
    assert second.context["dependencies"]["a"]["artifacts"][0]["content"] == "# A"
    assert second.context["done"] == [{"key": "a", "summary": "A is done"}]
    client.complete(second)
    client.complete(server.claim("evaluation"), {"verdict": "needs_revision", "guidance": "Add sources"})
    assert client.mission(mission.id).status == "needs_revision"
    plan = server.claim("plan")
    assert plan.context["guidance"] == "Add sources"
    client.complete(plan, {"complete": True, "reply": "The sources are there"})
    client.complete(server.claim("evaluation"), SATISFIED)

    ended = client.mission(mission.id)
    assert (ended.status, ended.iteration, ended.tokens_used) == ("satisfied", 2, 120)
    assert (ended.result.artifacts, ended.result.summary) == ({"text": 1}, "a: A is done")
    assert [row.id for row in client.missions("history")] == [mission.id]
    assert list(client.missions("active")) == []
    assert [artifact.content for artifact in client.artifacts(mission.id)] == ["# A"]
    assert [int(event.sequence) for event in client.events(mission.id)] == list(range(1, ended.version + 1))


def test_a_worker_whose_lease_ran_out_is_refused_but_its_usage_counts(server):
    mission = batch(server, "a")
    late = server.claim("task", lease_s=30)
    server.clock.skip(31)
    second = server.claim("task")
    assert refusal(server.client.complete, late, {"summary": "late"}, {"input_tokens": 7}).status == 409
    server.client.complete(second, {"summary": "on time"})
    ended = server.client.mission(mission.id)
    assert (ended.tasks[0].result.summary, ended.tasks[0].attempts, ended.tokens_used) == ("on time", 2, 7)


def test_heartbeats_keep_a_lease_without_growing_the_log(server):
    mission = batch(server, "a")
    job = server.claim("task", lease_s=300)
    version = server.client.mission(mission.id).version
    for _ in range(4):
        server.clock.skip(200)
        assert not server.client.heartbeat(job).interrupt
    sentinel = batch(server, "b")
    server.claim("task", sentinel, lease_s=1)
    server.clock.skip(2)
    server.wait(sentinel, lambda view: view.tasks[0].status == "pending")  # the timers have run
    assert server.client.mission(mission.id).version == version
    server.client.complete(job)


def test_repeating_an_identical_complete_changes_nothing(server):
    mission = batch(server, "a")
    job = server.claim("task")
    for _ in range(2):
        server.client.complete(job, {"summary": "done"}, {"output_tokens": 5})
    assert refusal(server.client.complete, job, {"summary": "another"}).status == 409
    assert server.client.mission(mission.id).tokens_used == 5
    assert server.event_names(mission).count("TaskCompleted") == 1


def test_a_retried_claim_gives_the_same_job_and_lease(server):
    batch(server, "a", "b")
    first, again = (server.client.send("POST", "/jobs/claim", {"kinds": ["task"]}, key="k").json() for _ in range(2))
    assert first == again
    assert server.claim("task").task.key == "b"


def test_no_lease_or_token_reaches_the_log(server):
    made = server.client.make_token("worker")
    batch(server, "a")
    worker = server.connect(made.token)
    [job] = worker.claim("task")
    worker.complete(job)
    stored = b"".join(event.state for event in server.call(server.engine.database.read(0, 1000)).events)
    assert b"TaskCompleted" in stored
    assert not any(secret.encode() in stored for secret in (job.lease, made.token[-32:], server.token))


def test_a_bad_result_changes_nothing_and_can_be_sent_again(server):
    batch(server, "a")
    job = server.claim("task")
    assert "result.sumary: unknown field" in str(refusal(server.client.complete, job, {"sumary": "x"}))
    server.client.complete(job, {"summary": "x"})


def test_an_unreadable_verdict_frees_the_job_and_three_pause_the_mission(server):
    mission = server.client.start({**MISSION, "eval_interval_s": 3600})
    server.client.complete(server.claim("plan"), {"complete": True})
    for _ in range(3):
        assert refusal(server.client.complete, server.claim("evaluation"), {"verdict": "great"}).status == 422
    paused = server.client.mission(mission.id)
    assert (paused.pause_reason, paused.iteration) == ("evaluator_unreadable", 1)


def test_a_workers_plan_cannot_hold_a_command_that_the_mission_was_not_given(server):
    mission, planner = server.client.start(MISSION), server.client_with("worker")
    [job] = planner.claim("plan")
    assert refusal(planner.complete, job, {"tasks": [{"key": "a", "run": "true"}]}).status == 403
    assert server.client.mission(mission.id).tasks == []
    assert "host admin" in planner.claim("plan")[0].context["nudge"]


def test_a_checkpoint_comes_back_with_the_next_attempt(server):
    batch(server, "a")
    job = server.claim("task")
    server.client.heartbeat(job, progress=40, checkpoint={"page": 3})
    server.client.fail(job, "out of memory")
    again = server.claim("task")
    assert (again.id, again.checkpoint, again.context["last_error"]) == (job.id, {"page": 3}, "out of memory")


def test_a_heartbeat_brings_directives_and_then_the_word_to_stop(server):
    mission = batch(server, "a")
    job = server.claim("task")
    server.client.redirect(mission.id, "a", "Use the new data")
    server.client.steer(mission.id, "Be brief")
    assert server.client.heartbeat(job).directives == ["Use the new data", "Be brief"]
    server.client.cancel(mission.id, cascade=True)
    assert server.client.heartbeat(job).interrupt
    assert refusal(server.client.complete, job, {}, {"input_tokens": 3}).status == 409
    ended = server.client.mission(mission.id)
    assert (ended.tasks[0].status, ended.tokens_used, ended.settled) == ("cancelled", 3, True)


def test_jobs_go_by_priority_and_only_to_their_own_queue(server):
    low, critical = batch(server, "a", priority="low"), batch(server, "a", priority="critical")
    on_gpu = batch(server, "a", queue="gpu")
    assert [job.mission_id for job in server.client.claim("task", limit=5)] == [critical.id, low.id]
    assert [job.mission_id for job in server.client.claim("task", queue="gpu")] == [on_gpu.id]


def test_racing_claims_on_two_servers_give_each_task_to_one_worker(start_server, database_url):
    servers = [start_server(database_url=database_url) for _ in range(2)]
    mission = batch(servers[0], *map(str, range(40)), max_parallel=40)

    def drain(client):
        keys = []
        while not client.mission(mission.id).settled:
            for job in client.claim("task", limit=2, wait_s=0.1):
                keys.append(job.task.key)
                client.complete(job)
        return keys

    with ThreadPoolExecutor(4) as pool:
        keys = [key for some in pool.map(drain, [server.client for server in servers] * 2) for key in some]
    assert sorted(keys, key=int) == [str(number) for number in range(40)]


def test_an_approval_outlives_a_restart_and_is_decided_once(server):
    mission, client = batch(server, "a", nudge_after_s=10), server.client
    approval_id = client.ask_approval(server.claim("task"), "send_mail", {"to": "ops"}, checkpoint="draft")
    server.clock.skip(86_400)
    server.restart()
    [waiting] = client.approvals(status="pending")
    assert (waiting.id, waiting.payload, waiting.task) == (approval_id, {"to": "ops"}, "a")
    assert client.claim("task") == []
    client.approve(approval_id)
    assert refusal(client.deny, approval_id).status == 409
    job = server.claim("task")
    assert (job.checkpoint, job.context["attempt"], job.context["approvals"][0]["status"]) == ("draft", 1, "approved")
    assert not {"PlannerNudged", "StallWarned"} & set(server.event_names(mission))


def test_an_old_approval_cannot_be_approved_after_a_cancel(server):
    mission = batch(server, "a")
    approval_id = server.client.ask_approval(server.claim("task"), "deploy", {})
    server.client.cancel(mission.id)
    assert refusal(server.client.approve, approval_id).status == 409
    assert server.client.claim("task") == []
    assert [approval.status for approval in server.client.approvals(mission.id)] == ["void"]


def test_an_approval_or_signal_that_comes_the_instant_it_is_asked_for_wakes_each_task_once(server):
    tasks = [{"key": f"t{number}", "wait_for": f"go{number}"} for number in range(100)]
    client = server.client
    mission = client.start({"goal": "Work", "tasks": tasks, "max_parallel": 100, **EXTERNAL})

    def signalled(number):
        client.signal(mission.id, f"go{number}")
        return server.claim("task")

    with ThreadPoolExecutor(4) as pool:
        fresh = list(pool.map(signalled, range(100)))
        list(pool.map(lambda job: client.approve(client.ask_approval(job, "act", job.task.key)), fresh))
    woken = client.claim("task", limit=1000)
    assert sorted(job.task.key for job in woken) == sorted(task["key"] for task in tasks)
    assert server.event_names(mission).count("TaskStarted") == 200


def test_a_wait_survives_a_restart_and_wakes_once(server):
    start_at = server.clock().replace(year=server.clock().year + 1, day=1)
    mission = server.client.start({"goal": "Work", "tasks": [{"key": "a", "not_before": start_at}], **EXTERNAL})
    assert mission.tasks[0].status == "blocked"
    server.restart()
    assert server.client.claim("task") == []
    server.clock.skip(400 * 86_400)
    server.client.complete(server.claim("task"))
    assert server.event_names(mission).count("TaskWoken") == 1


def test_repeating_an_identical_fail_counts_its_usage_once(server):
    mission = batch(server, "a")
    job = server.claim("task")
    for _ in range(2):
        server.client.fail(job, "no", usage={"input_tokens": 10})
    assert server.client.mission(mission.id).tokens_used == 10


def test_a_long_poll_sleeps_while_only_jobs_that_it_cannot_take_are_due(server):
    mission, batches = batch(server, "a"), []
    server.engine.writer.listeners.append(batches.append)
    assert server.client.claim("evaluation", mission_id=mission.id, wait_s=0.3) == []
    assert server.client.claim("task", mission_id=mission.id, queue="other", wait_s=0.3) == []
    assert len(batches) < 20


def test_claims_reach_more_missions_than_the_cache_holds(start_server, monkeypatch):
    monkeypatch.setattr(cache, "CACHE_BYTES", 32_000)
    server = start_server()
    waiting = {batch(server, "a").id for _ in range(80)}
    while waiting:
        for job in server.client.claim("task", limit=1000, wait_s=PATIENCE_S) or pytest.fail("a job was lost"):
            waiting.remove(job.mission_id)


def test_a_queue_is_forgotten_when_its_last_mission_has_ended(server):
    spec = {"goal": "Go", "tasks": [{"key": "a"}], "queue": "own", **EXTERNAL}
    cancelled, _ = server.client.start(spec), server.client.start(spec)
    server.client.cancel(cancelled.id)
    server.client.complete(server.claim("task", queue="own"))
    eventually(lambda: not server.engine.external_queues._queues)


def test_a_claim_that_was_waiting_when_its_token_was_revoked_is_given_nothing(server):
    made = server.client.make_token("worker")
    with ThreadPoolExecutor() as pool:
        claim = pool.submit(refusal, server.connect(made.token).claim, "task", wait_s=PATIENCE_S)
        eventually(lambda: server.engine.external_queues._polls)
        server.client.revoke_token(made.id)
        mission = server.client.start({"goal": "Go", "tasks": [{"key": "a"}], **EXTERNAL})
        assert claim.result().status == 401
    assert server.client.mission(mission.id).tasks[0].attempts == 0
